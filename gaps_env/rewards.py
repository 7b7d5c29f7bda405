"""Rewards of the user's own."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from .checks import InputError
from .rules import Rules

RewardName = Literal["locked", "potential", "sparse"]
REWARD_NAMES = get_args(RewardName)


class Step(NamedTuple):
    """What a reward function is given. The arrays have a row for each game that stepped."""

    cards: np.ndarray
    """`uint8 (games, 4 * ranks + 1)`: the `cards` observations before the step."""
    actions: np.ndarray
    """`int64 (games,)`: ordinary actions, also where the env takes the slots of `features`."""
    next_cards: np.ndarray
    """`uint8 (games, 4 * ranks + 1)`: the boards that the step led to, and never the next deals."""
    terminated: np.ndarray
    """`bool (games,)`"""
    won: np.ndarray
    """`bool (games,)`"""
    rules: Rules
    """The same for all."""
    rewards: np.ndarray
    """`float64 (games,)`: those of the reward `locked`."""


RewardFunction = Callable[[Step], Any]
Reward = RewardName | RewardFunction


def engine_reward(reward: Reward) -> int:
    """The engine's number for a reward. For a function it computes `locked`."""
    return REWARD_NAMES.index("locked" if callable(reward) else reward)


def pay(function: RewardFunction, step: Step, rows: np.ndarray) -> None:
    """Replace these rows of `step.rewards` by what the function makes of a copy of them."""
    if not len(rows):
        return
    answer = function(
        Step._make(column if isinstance(column, Rules) else column[rows] for column in step)
    )
    try:
        rewards = np.asarray(answer)
    except (ValueError, RuntimeError, TypeError):  # ragged lists, or tensors that are not plain
        rewards = np.array(None)
    if rewards.dtype.kind not in "biuf":
        problem = f"a {type(answer).__name__} that is no array of numbers"
    elif rewards.shape != rows.shape:
        problem = f"the shape {rewards.shape}"
    elif not np.isfinite(rewards).all():
        problem = "NaN or infinity"
    else:
        step.rewards[rows] = rewards
        return
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    raise InputError(
        f"the reward {name} must return one finite number for each of the {len(rows)} games that "
        f"stepped, but it returned {problem}"
    )
