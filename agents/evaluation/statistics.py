"""Intervals and tests."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy  # loads `stats` on first use, which spares most workers a second or two

_RESAMPLES = 4999


def wilson_interval(wins: int, games: int, confidence: float = 0.95) -> tuple[float, float]:
    interval = scipy.stats.binomtest(wins, games).proportion_ci(confidence, method="wilson")
    return float(interval.low), float(interval.high)


def paired_comparison(first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    """Compare two agents' wins on the same deals: a 95% interval, and McNemar's exact test.

    The interval is Newcombe's (1998, method 10), which combines the two Wilson intervals and so
    stays sound near 0% and 100%.
    """
    games = len(first)
    both, only_first = int((first & second).sum()), int((first & ~second).sum())
    neither, only_second = int((~first & ~second).sum()), int((~first & second).sum())
    wins = (both + only_first, both + only_second)
    cross = float(both * neither - only_first * only_second)
    cross = max(cross - games / 2, 0) if cross > 0 else cross
    margins = math.prod(count * (games - count) for count in wins)
    correlation = cross / math.sqrt(margins) if margins else 0

    def combined(one: float, other: float) -> float:
        return math.sqrt(max(0, one * one - 2 * correlation * one * other + other * other))

    rate, other_rate = (count / games for count in wins)
    (low, high), (other_low, other_high) = (wilson_interval(count, games) for count in wins)
    difference, differing = (only_first - only_second) / games, only_first + only_second
    return {
        "difference": difference,
        "interval": [
            difference - combined(rate - low, other_high - other_rate),
            difference + combined(high - rate, other_rate - other_low),
        ],
        "only_first_won": only_first,
        "only_second_won": only_second,
        "mcnemar_p": float(scipy.stats.binomtest(only_first, differing).pvalue)
        if differing
        else 1.0,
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
    """The 95% interval of a method's win rate, from its wins `(training seeds, deals)`."""
    if (won == won[0]).all():  # seeds add nothing, and Wilson's interval holds at 0% and 100% too
        return wilson_interval(int(won[0].sum()), won.shape[1])
    return _bootstrap([won])


def compare_methods(first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    """The difference of two methods on the same deals, each given as `(training seeds, deals)`."""
    if (first == first[0]).all() and (second == second[0]).all():
        interval = paired_comparison(first[0], second[0])["interval"]
    else:
        interval = list(_bootstrap([first, -second.astype(float)]))
    return {"difference": float(first.mean() - second.mean()), "interval": interval}


def _bootstrap(tables: Sequence[np.ndarray]) -> tuple[float, float]:
    """For the sum of the tables' means. Each draws its own seeds, and all share the deals drawn."""
    games = tables[0].shape[1]
    # SciPy resamples nothing shorter than two, and a seed listed twice is still that one seed.
    tables = [table.astype(float).repeat(2 if len(table) == 1 else 1, axis=0) for table in tables]

    def total(deals: np.ndarray, *seeds: np.ndarray) -> float:
        weights = np.bincount(deals, minlength=games) / games
        return sum(
            (table @ weights)[drawn].mean() for table, drawn in zip(tables, seeds, strict=True)
        )

    samples = [np.arange(games), *(np.arange(len(table)) for table in tables)]
    low, high = scipy.stats.bootstrap(
        samples, total, n_resamples=_RESAMPLES, batch=100, method="percentile", rng=0
    ).confidence_interval
    return float(low), float(high)
