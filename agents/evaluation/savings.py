"""What an agent saves: how many times more the control needs, to win as often on the same deals."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy

from ..core.statistics import compare_methods
from ..planning.guided.agent import MAX_WIDTH
from .results import Results, joined, wins_by_seed

WIDTHS = tuple(2**power for power in range(MAX_WIDTH.bit_length()))
STANDARD_ENV = "GapsPuzzle-13-v0"

Ladder = Mapping[int, Results]  # the control's games at each width, from the narrowest


def is_enough(ladder: Ladder, by_seed: Sequence[Results]) -> bool:
    """Whether a wider beam could change nothing in this method's savings."""
    if not ladder:
        return False
    best = max(rung.win_rate for rung in ladder.values())
    return max(ladder) == WIDTHS[-1] or best == 1 or best > _rates_to_match(ladder, by_seed)[2]


def savings(ladder: Ladder, by_seed: Sequence[Results]) -> dict[str, Any]:
    """In boards and in CPU time. None stands for no limit, or for a cost that was not counted."""
    rungs = _improving(ladder)
    own = joined(by_seed)
    rates = _rates_to_match(ladder, by_seed)
    reached = [rung.win_rate for rung in rungs.values()]
    places = _log_odds(reached, len(by_seed[0].games))
    wanted = _log_odds(rates, len(by_seed[0].games))

    def needed(costs: Sequence[float]) -> np.ndarray:
        """Log-odds of a win rise almost in a straight line with the logarithm of the cost."""
        return np.exp(np.interp(wanted, places, np.log(costs)))

    # The deals sway the mean costs too. The work that was counted stands in for the time.
    nearest = min(rungs.values(), key=lambda rung: abs(rung.win_rate - own.win_rate))
    doubt = 1.96 * math.hypot(_relative_error(by_seed), _relative_error([nearest]))
    saves: dict[str, Any] = dict.fromkeys(_costs(own))
    intervals: dict[str, Any] = dict.fromkeys(saves)
    for name, cost in _costs(own).items():
        of_control = [_costs(rung)[name] for rung in rungs.values()]
        if cost and all(of_control):
            times, least, most = (needed(of_control) / cost).tolist()
            below = math.exp(math.hypot(math.log(times / least), doubt))
            above = math.exp(math.hypot(math.log(most / times), doubt))
            saves[name] = times
            intervals[name] = [
                times / below if rates[1] > reached[0] else 0.0,
                times * above if rates[2] < reached[-1] else None,
            ]
    bound = "lower" if rates[0] > reached[-1] else "upper" if rates[0] < reached[0] else None
    return saves | {"intervals": intervals, "bound": bound, "width": float(needed(list(rungs))[0])}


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


def _costs(results: Results) -> dict[str, float]:
    return {
        "boards": results.counters.get("boards", 0.0),
        "cpu_seconds": results.cpu_seconds / len(results.games),
    }


def _relative_error(by_seed: Sequence[Results]) -> float:
    """Of the mean work of a game. A batch's boards are shared evenly, but not our evaluations."""
    whole = joined(by_seed)
    errors = [
        scipy.stats.sem(counts.reshape(len(by_seed), -1).mean(0)) / counts.mean()
        for name, counts in whole.counts.items()
        if name in ("boards", "evaluations", "nodes") and counts.mean() > 0
    ]
    return float(max(errors, default=0))
