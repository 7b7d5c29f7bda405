"""How often the interval over seeds holds the true win rate, in a simulation. The goal is 93%.

A seed wins a deal with a chance whose log-odds are the sum of a level, the deal's ease and the
seed's skill. The last two are normal, with the standard deviations below. At a rate of 50%, a
spread of 0.3 between seeds is one of 5 points.
"""

import sys

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from gaps_agents.core.statistics import compare_methods, method_interval

DEALS, TRIALS, GOAL = 500, 2000, 0.93
DEAL_SPREAD, SEED_SPREADS = 1.5, (0, 0.3, 0.6)
RATES = (0.002, 0.02, 0.2, 0.5, 0.8, 0.98, 0.998)


def level_for(rate: float, seed_spread: float) -> float:
    points, weights = np.polynomial.hermite_e.hermegauss(80)
    luck = np.hypot(DEAL_SPREAD, seed_spread) * points
    return brentq(lambda level: np.average(expit(level + luck), weights=weights) - rate, -20, 20)


def coverage(rate: float, seeds: int, spread: float, trials: int = TRIALS) -> tuple[float, float]:
    """Of a method's interval, and of that for its lead over one that wins a tenth less often."""
    rng, held = np.random.default_rng(0), np.zeros(2)
    levels = np.array([level_for(rate, spread), level_for(0.9 * rate, spread)])[:, None, None]
    for _ in range(trials):
        odds = levels + rng.normal(0, DEAL_SPREAD, DEALS) + rng.normal(0, spread, (2, seeds, 1))
        first, second = rng.random(odds.shape) < expit(odds)
        (low, high), (least, most) = (
            method_interval(first),
            compare_methods(first, second)["interval"],
        )
        held += low <= rate <= high, least <= 0.1 * rate <= most
    return held[0] / trials, held[1] / trials


if __name__ == "__main__":
    print("| seeds | spread | " + " | ".join(f"{rate:.1%}" for rate in RATES) + " |")
    worst = 1.0
    for seeds in (3, 10):
        for spread in SEED_SPREADS:
            cells = [coverage(rate, seeds, spread) for rate in RATES]
            worst = min(worst, *map(min, cells))
            shown = " | ".join(f"{one:.1%}, {lead:.1%}" for one, lead in cells)
            print(f"| {seeds} | {spread} | {shown} |", flush=True)
    sys.exit(f"the lowest coverage is {worst:.1%}" if worst < GOAL else None)
