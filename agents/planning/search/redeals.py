"""Where to get stuck: what a board's runs are worth when its round ends without a win."""

import math
from collections.abc import Sequence

import numpy as np

from gaps_env import Game, Rules
from gaps_env.checks import InputError, check_int

from .beam import WIN_ONLY, Goal
from .tables import shipped_tables
from .value import SCALE

_MISSING = np.indices((13,) * 4, np.int32)
MOST_LOCKED = Goal(-_MISSING.sum(0, np.int32).ravel(), WIN_ONLY.steering)

_STEERING = (0, 10)  # One beam goes as far as it can, and the other looks for an early stop.
# The tables hold a narrow beam's chances. A long search adds this much to their log-odds on an
# open board, by the number of rows that have no run, and so get a gap that takes any 2.
_LONG_SEARCH_GAIN = np.array([0.4, 1.1, 1.4, 2.3, 3.0])
_SECOND_CHANCE = 0.5  # at the least, after a round that was played for its stop


def redeal_chance(runs: Sequence[int], ranks: int = 13) -> float:
    """An estimate of the chance that a beam search wins the round after a redeal.

    The chances were measured on full boards under the standard rules.

    Args:
        runs: The number of locked cards in each of the four rows, as in `Game.runs`.
        ranks: The size of the board, 13 by default. A smaller board counts as a full one that
            misses as many cards.

    Returns:
        A chance from 0.01 to 0.99.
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


class StopGoals:
    """What to look for in a round that is not won, for an agent that searches long in the next."""

    def __init__(self, chances: np.ndarray) -> None:
        chances = chances.astype(np.float64)
        gain = _LONG_SEARCH_GAIN[(_MISSING == 12).sum(0)] * (_MISSING.sum(0) / 48) ** 2
        last_loss = 1 / (1 + np.exp(gain) * chances / (1 - chances))
        two_losses = last_loss * (1 - np.maximum(chances, _SECOND_CHANCE))
        self._by_redeals = [
            [redeal_goal(1 - loss, steering) for steering in _STEERING]
            for loss in (last_loss, two_losses)
        ]

    def of(self, game: Game) -> list[Goal]:
        if game.redeals_left == 0:
            return [MOST_LOCKED]
        goals = self._by_redeals[min(game.redeals_left, 2) - 1]
        return [goal._replace(stop_anywhere=game.rules.redeal_anytime) for goal in goals]
