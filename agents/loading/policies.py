"""Any policy as an agent: an SB3 model, or a function on batches."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gaps_env import Rules
from gaps_env.checks import InputError, check_bool
from gaps_env.compiled import Observer
from gaps_env.ids import options_of
from gaps_env.options import STEP_LIMIT, EnvOptions

from ..core.clocks import Padding
from ..core.interface import RESIGN, SeededAgent, Tally, Turns, check_actions
from ..core.setup import Setup
from .predictor import Predictor

# An evaluation decides these for itself, so that all agents play the same games.
_SET_ASIDE = ("deals", "shuffle_deals", "starts", "max_episode_steps")
_NOT_OF_THE_GAME = (
    "max_episode_steps",
    "render_mode",
    "autoreset_mode",
    "threads",
    "disable_env_checker",
)


def as_agent(
    policy: Any,
    env: str,
    *,
    deterministic: bool = True,
    any_size: bool = False,
    pad_batches: bool = False,
    **keywords: Any,
) -> "PolicyAgent":
    """Make an agent of a policy that reads an env's observations.

    Args:
        policy: A model of Stable-Baselines3 or sb3-contrib, or a function. A function gets a batch
            of observations and their masks, `int8 (n, actions)`, and returns `n` integer actions.
        env: The id of the env whose observations and actions the policy uses.
        deterministic: Whether a model plays its most likely action. If not, it samples.
        any_size: Whether the policy may also play boards of other `ranks` than its env's.
        pad_batches: Give the function only batches whose size is a power of two, and try each new
            size before the clock starts. Set it for a function under `jax.jit`.
        **keywords: Those of `gym.make(env, **keywords)`, such as `observation` or `ranks`. `deals`,
            `shuffle_deals`, `starts` and `max_episode_steps` are ignored with a warning, since the
            evaluation decides them.

    Returns:
        The agent. `evaluate` plays it in that env, unless told otherwise.

    Examples:
        >>> import gaps_agents
        >>> def first_legal(observations, masks):
        ...     return masks.argmax(1)
        >>> agent = gaps_agents.as_agent(first_legal, "Gaps-v1", ranks=7)
        >>> gaps_agents.evaluate(agent, games=10).rules.ranks
        7
    """
    if not (hasattr(policy, "predict") or callable(policy)):
        raise InputError(f"a policy is an SB3 model or a function, not a {type(policy).__name__}")
    options = options_of(env, **{k: v for k, v in keywords.items() if k not in _NOT_OF_THE_GAME})
    if set_aside := [name for name in _SET_ASIDE if keywords.get(name) is not None]:
        warnings.warn(
            f"as_agent sets aside {' and '.join(set_aside)}: an evaluation plays the test deals "
            f"for up to {STEP_LIMIT:,} steps, unless you give it deals= or max_steps=",
            stacklevel=2,
        )
    if hasattr(policy, "predict"):
        policy = Predictor(policy, options, check_bool("deterministic", deterministic))
    elif check_bool("pad_batches", pad_batches):
        policy = partial(Padding(), policy)
    return PolicyAgent(policy, env, options, check_bool("any_size", any_size))


class PolicyAgent(SeededAgent):
    """What `as_agent` returns: a `BatchedAgent` that asks a policy for its actions.

    `evaluate` plays it in the env that it was made for, unless told otherwise.
    """

    def __init__(self, policy: Any, env: str, options: EnvOptions, any_size: bool) -> None:
        self._policy = policy
        self._options = replace(options, starts=None)
        self._any_size = any_size or options.observation == "features"
        self.setup = Setup(env.removeprefix("gaps_env:"), options.rules)
        self.counters = Tally("evaluations")
        super().__init__()

    def prepare(self, rules: Rules) -> None:
        if rules.ranks != self.setup.rules.ranks and not self._any_size:
            raise InputError(
                f"this policy sees boards of ranks={self.setup.rules.ranks}, not {rules.ranks}; "
                "if it takes any size, give as_agent any_size=True"
            )

    def reset_batch(self, seeds: Sequence[int]) -> None:
        super().reset_batch(seeds)
        self.counters.start_batch(len(seeds))
        self._observer = Observer(len(seeds), self._options)
        if isinstance(self._policy, Predictor):
            self._policy.forget(len(seeds))

    def act_batch(self, turns: Turns) -> np.ndarray:
        turns = turns.checked(self._batch_size)
        self.prepare(turns.rules)
        seen, masks, meanings = self._observer.look(
            turns.games, turns.cards, turns.masks, turns.rules
        )
        choices = masks.argmax(1)
        rows = np.arange(len(masks))
        asked = rows[masks.sum(1) > 1] if self._options.skip_forced else rows
        if len(asked):
            self.counters.add("evaluations", turns.games[asked])
            answer = self._ask(seen[asked], masks[asked], turns.take(asked))
            choices[asked] = check_actions(answer, len(asked), masks.shape[1])
        actions = meanings[rows, choices.clip(0)]
        if self._options.observation != "features":  # what is masked there must do nothing here
            is_barred = turns.masks[rows, actions] > masks[rows, actions]
            actions[is_barred] = turns.masks[is_barred].argmin(1)
        return np.where(choices == RESIGN, RESIGN, actions)

    def _ask(self, seen: np.ndarray, masks: np.ndarray, turns: Turns) -> Any:
        if isinstance(self._policy, Predictor):
            return self._policy(seen, masks, turns.games, self.random_fractions(turns))
        return self._policy(seen, masks)
