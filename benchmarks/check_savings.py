"""How often a saving's interval holds the true saving, in a simulation. The goal is 93%.

A beam wins a deal with a chance whose log-odds rise with the logarithm of its width, and with the
deal's ease. The agent plays like a beam of some width between two of the control's, at a fifth of
that beam's cost. The costs of its games vary as little as a beam's, or as much as a search's.
"""

import math
import sys

import numpy as np
from scipy.special import expit

from gaps_agents import Results
from gaps_agents.evaluation.report import Range
from gaps_agents.evaluation.results import OUTCOME
from gaps_agents.evaluation.savings import WIDTHS, is_enough, savings
from gaps_env import Rules

SAVING, TRIALS, GOAL = 5, 500, 0.93
DEAL_SPREAD, SLOPE, EVEN_WIDTH = 2.5, 1.4, 300  # near those of GapsPuzzle-13-v0
BEAM_SPREAD, SEARCH_SPREAD = 0.5, 1.5  # of the logarithm of a game's cost


def simulated(
    rng: np.random.Generator, ease: np.ndarray, width: float, cost: float, spread: float
) -> Results:
    games = np.zeros(len(ease), OUTCOME)
    games["won"] = rng.random(len(ease)) < expit(ease + SLOPE * math.log(width / EVEN_WIDTH))
    boards = cost * rng.lognormal(-(spread**2) / 2, spread, len(ease))
    return Results(Rules(), games, boards.sum(), counts={"boards": boards})


def coverage(deals: int, width: float, spread: float, trials: int = TRIALS) -> float:
    """Of the saving in time or of the width, whichever is lower."""
    rng = np.random.default_rng(0)
    held = np.zeros(2)
    for _ in range(trials):
        ease = rng.normal(0, DEAL_SPREAD, deals)
        agent = [simulated(rng, ease, width, width / SAVING, spread)]
        ladder: dict[int, Results] = {}
        while not is_enough(ladder, agent):
            rung = WIDTHS[len(ladder)]
            ladder[rung] = simulated(rng, ease, rung, rung, BEAM_SPREAD)
        intervals = savings(ladder, agent).intervals
        held += _holds(intervals.cpu_seconds, SAVING), _holds(intervals.width, width)
    return float(held.min() / trials)


def _holds(interval: Range | None, truth: float) -> bool:
    return interval is not None and interval[0] <= truth <= (interval[1] or math.inf)


if __name__ == "__main__":
    widths = (1.5, 11, 90, 256, 1500, 6000)
    print("| deals | spread | " + " | ".join(f"width {width}" for width in widths) + " |")
    worst = 1.0
    for deals in (200, 2000):
        for spread in (BEAM_SPREAD, SEARCH_SPREAD):
            cells = [coverage(deals, width, spread) for width in widths]
            worst = min(worst, *cells)
            print(f"| {deals} | {spread} | {' | '.join(f'{one:.1%}' for one in cells)} |")
    sys.exit(f"the lowest coverage is {worst:.1%}" if worst < GOAL else None)
