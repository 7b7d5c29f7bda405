"""What an agent saves: how many times more the control needs, to win as often on the same deals."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import scipy

from ..core.statistics import compare_methods
from ..planning.guided.agent import MAX_WIDTH
from .report import Intervals, Range, Saves
from .results import Results, joined, wins_by_seed

WIDTHS = tuple(2**power for power in range(MAX_WIDTH.bit_length()))

Ladder = Mapping[int, Results]  # the control's games at each width, from the narrowest


def is_enough(ladder: Ladder, by_seed: Sequence[Results]) -> bool:
    """Whether a wider beam could change nothing in this method's savings."""
    if not ladder:
        return False
    best = max(rung.win_rate for rung in ladder.values())
    return max(ladder) == WIDTHS[-1] or best == 1 or best > _rates_to_match(ladder, by_seed)[2]


def savings(ladder: Ladder, by_seed: Sequence[Results]) -> Saves:
    """The control's width at a method's win rate, and its CPU time over the method's."""
    rungs = _improving(ladder)
    own = joined(by_seed)
    games = len(by_seed[0].games)
    rates = rate, lowest, highest = _rates_to_match(ladder, by_seed)
    reached = [rung.win_rate for rung in rungs.values()]

    def needed(costs: Sequence[float], noise: float) -> tuple[float, Range]:
        """The control's cost at equal wins, and its interval, which `noise` widens."""
        # The log-odds of a win rise almost in a straight line with the logarithm of the cost.
        middle, low, high = np.interp(
            _log_odds(rates, games), _log_odds(reached, games), np.log(costs)
        )
        least = math.exp(middle - math.hypot(middle - low, noise))
        most = math.exp(middle + math.hypot(high - middle, noise))
        interval = least if lowest > reached[0] else 0.0, most if highest < reached[-1] else None
        return math.exp(middle), interval

    width, width_interval = needed(list(rungs), 0)
    saves = Saves(None, width, Intervals(width=width_interval), None)
    if not reached[0] <= rate <= reached[-1]:
        saves.bound = "lower" if rate > reached[-1] else "upper"
    if own.cpu_seconds and all(rung.cpu_seconds for rung in rungs.values()):
        # The deals sway the mean times too. The work that was counted stands in for the time.
        nearest = min(rungs.values(), key=lambda rung: abs(rung.win_rate - rate))
        noise = 1.96 * math.hypot(_relative_error(by_seed), _relative_error([nearest]))
        times = [len(by_seed) * rung.cpu_seconds / own.cpu_seconds for rung in rungs.values()]
        saves.cpu_seconds, saves.intervals.cpu_seconds = needed(times, noise)
    return saves


def _improving(ladder: Ladder) -> dict[int, Results]:
    """The widths that win more than every narrower one."""
    rungs: dict[int, Results] = {}
    for width, rung in ladder.items():
        if all(rung.wins > narrower.wins for narrower in rungs.values()):
            rungs[width] = rung
    return rungs


def _rates_to_match(ladder: Ladder, by_seed: Sequence[Results]) -> tuple[float, float, float]:
    """The method's win rate, and the lowest and highest of the control's that could be its equal.

    Those come from the paired differences with the widths on either side.
    """
    rate = joined(by_seed).win_rate
    rungs = list(_improving(ladder).values())
    place = sum(rung.win_rate < rate for rung in rungs)
    ends = [
        rung.win_rate + end
        for rung in rungs[max(place - 1, 0) : place + 1]
        for end in compare_methods(wins_by_seed(by_seed), wins_by_seed([rung]))["interval"]
    ]
    return rate, max(min(ends), 0), min(max(ends), 1)


def _log_odds(rates: Sequence[float], games: int) -> np.ndarray:
    """Half a win and half a loss are added, which keeps 0% and 100% finite."""
    return scipy.special.logit((games * np.array(rates) + 0.5) / (games + 1))


def _relative_error(by_seed: Sequence[Results]) -> float:
    """Of the mean work of a game. A batch's boards are shared evenly, but not our evaluations."""
    whole = joined(by_seed)
    errors = [
        scipy.stats.sem(counts.reshape(len(by_seed), -1).mean(0)) / counts.mean()
        for name, counts in whole.counts.items()
        if name in ("boards", "evaluations", "nodes") and counts.mean() > 0
    ]
    return float(max(errors, default=0))
