"""Rewards of the user's own."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from .checks import InputError
from .rules import Rules

RewardName = Literal["locked", "potential", "sparse"]
REWARD_NAMES = get_args(RewardName)


class Step(NamedTuple):
    """What a reward function is given. It returns one finite number for each move.

    The arrays have a row for each move of a step, forced ones too. The function may keep them.
    """

    cards: np.ndarray
    """`uint8 (moves, 4 * ranks + 1)`: the `cards` observations before the move."""
    actions: np.ndarray
    """`int64 (moves,)`: ordinary actions, also where the env takes the slots of `features`."""
    next_cards: np.ndarray
    """`uint8 (moves, 4 * ranks + 1)`: the boards that the move led to, and never the next deals."""
    terminated: np.ndarray
    """`bool (moves,)`: whether the game is won or lost after the move."""
    won: np.ndarray
    """`bool (moves,)`: whether it is won."""
    rules: Rules
    """The same for all."""
    rewards: np.ndarray
    """`float64 (moves,)`: those of the reward `locked`."""


RewardFunction = Callable[[Step], Any]
Reward = RewardName | RewardFunction


def engine_reward(reward: Reward) -> int:
    """The engine's number for a reward. For a function it computes `locked`."""
    return REWARD_NAMES.index("locked" if callable(reward) else reward)


def rewards_of(function: Any, step: Step) -> np.ndarray:
    """What the function pays for these moves, checked. It is never called with none."""
    if not len(step.actions):
        return step.rewards
    answer = function(step)
    try:
        rewards = np.asarray(answer)
    except (ValueError, RuntimeError, TypeError):  # It is ragged, or a tensor that is not plain.
        rewards = np.array(None)
    if rewards.dtype.kind not in "biuf":
        problem = f"a {type(answer).__name__} that is no array of numbers"
    elif rewards.shape != step.actions.shape:
        problem = f"the shape {rewards.shape}"
    elif np.count_nonzero(np.isfinite(rewards)) < len(rewards):  # `all` takes longer.
        problem = "NaN or infinity"
    else:
        return rewards
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    raise InputError(
        f"the reward {name} must return one finite number for each of the {len(step.actions)} "
        f"moves, but it returned {problem}"
    )
