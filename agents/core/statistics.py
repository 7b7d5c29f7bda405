"""Intervals and tests."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy  # loads its parts on first use, which spares most workers a second or two


def wilson_interval(wins: float, games: int, confidence: float = 0.95) -> tuple[float, float]:
    """`wins` may be a mean over seeds, which SciPy's own does not take."""
    rate, z = wins / games, float(scipy.special.ndtri(0.5 + 0.5 * confidence))
    scale = 2 * (games + z**2)
    middle = (2 * games * rate + z**2) / scale
    reach = z / scale * math.sqrt(4 * games * rate * (1 - rate) + z**2)
    return middle - reach if wins > 0 else 0.0, middle + reach if wins < games else 1.0


def paired_comparison(first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    """Compare two agents' wins on the same deals: a 95% interval, and McNemar's exact test."""
    only_first, only_second = int((first & ~second).sum()), int((~first & second).sum())
    differing = only_first + only_second
    p = float(scipy.stats.binomtest(only_first, differing).pvalue) if differing else 1.0
    return compare_methods(first[None], second[None]) | {
        "difference": (only_first - only_second) / len(first),
        "only_first_won": only_first,
        "only_second_won": only_second,
        "mcnemar_p": p,
    }


def spread(rates: Sequence[float]) -> dict[str, float]:
    """How win rates vary between training seeds."""
    return {
        "mean": float(np.mean(rates)),
        "std": float(np.std(rates, ddof=1)),
        "min": min(rates),
        "max": max(rates),
    }


def method_interval(won: np.ndarray) -> tuple[float, float]:
    """The 95% interval of a method's win rate, from its wins `(training seeds, deals)`.

    It is Wilson's for the deals, widened on each side by Student's for the seeds.
    """
    rate, (low, high), seeds = float(won.mean()), _of_deals(won), _of_seeds(won)
    if seeds:
        low, high = rate - math.hypot(rate - low, seeds), rate + math.hypot(high - rate, seeds)
    return max(low, 0.0), min(high, 1.0)


def compare_methods(first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    """The difference of two methods on the same deals, each given as `(training seeds, deals)`.

    The interval is Newcombe's (1998, method 10), which combines the two Wilson intervals and so
    stays sound near 0% and 100%. Each method's seeds widen it, as in `method_interval`.
    """
    games = first.shape[1]
    first_by_deal, second_by_deal = first.mean(0), second.mean(0)
    wins = float(first_by_deal.sum()), float(second_by_deal.sum())
    cross = games * float(first_by_deal @ second_by_deal) - wins[0] * wins[1]
    cross = max(cross - games / 2, 0) if cross > 0 else cross
    margins = math.prod(count * (games - count) for count in wins)
    correlation = cross / math.sqrt(margins) if margins else 0
    of_seeds = _of_seeds(first) ** 2 + _of_seeds(second) ** 2

    def combined(a: float, b: float) -> float:
        return math.sqrt(max(0, a * a - 2 * correlation * a * b + b * b) + of_seeds)

    rate, other_rate = (count / games for count in wins)
    (low, high), (other_low, other_high) = _of_deals(first), _of_deals(second)
    difference = (wins[0] - wins[1]) / games
    return {
        "difference": float(first.mean() - second.mean()),
        "interval": [
            max(difference - combined(rate - low, other_high - other_rate), -1.0),
            min(difference + combined(high - rate, other_rate - other_low), 1.0),
        ],
    }


def _of_deals(won: np.ndarray) -> tuple[float, float]:
    return wilson_interval(int(won.sum()) / len(won), won.shape[1])


def _of_seeds(won: np.ndarray) -> float:
    """Half the width of Student's interval for the mean of the seeds' win rates."""
    seeds, games = won.shape
    if seeds == 1:
        return 0.0
    error = won.sum(1).std(ddof=1) / games / math.sqrt(seeds)
    return float(scipy.special.stdtrit(seeds - 1, 0.975) * error)
