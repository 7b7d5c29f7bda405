"""Where to get stuck: what a board's runs are worth when its round ends without a win."""

import math
from collections.abc import Sequence

import numpy as np

from gaps_env import Rules
from gaps_env.checks import InputError, check_int

from .beam import WIN_ONLY, Goal
from .tables import shipped_tables
from .value import SCALE

MOST_LOCKED = WIN_ONLY._replace(worth=-np.indices((13,) * 4, np.int32).sum(0, np.int32).ravel())


def redeal_chance(runs: Sequence[int], ranks: int = 13) -> float:
    """An estimate of the chance that a beam search wins the round after a redeal.

    `runs` holds the locked cards of each row, as `Game.runs` does. The chances were measured on
    full boards under the standard rules. A smaller board counts as a full one that misses as much.
    """
    longest = Rules(ranks=ranks).ranks - 1
    if np.shape(runs) != (4,):
        raise InputError("runs must be four numbers: the locked cards of each row")
    missing = tuple(longest - check_int("a run", run, 0, longest) for run in runs)
    return float(shipped_tables().chances[missing])


def chance_of(worth: int) -> float:
    """The chance that a worth of `redeal_goal` stands for."""
    return (1 + math.tanh(worth / SCALE**2 / 2)) / 2


def redeal_goal(chances: np.ndarray, steering: float = 3.0) -> Goal:
    """Look for the runs with the best of these chances, which are indexed by missing cards.

    `steering` weighs their log-odds against the score's own.
    """
    chances = np.clip(chances.ravel().astype(np.float64), 1e-4, 1 - 1e-4)
    log_odds = np.rint(SCALE * np.log(chances / (1 - chances))) * SCALE
    return Goal(log_odds.astype(np.int32), (steering * log_odds).astype(np.int32))
