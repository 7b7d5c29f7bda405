"""Any policy as an agent: an SB3 model, or a function on batches."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from gaps_env import Rules
from gaps_env.checks import InputError, check_bool
from gaps_env.compiled import Observer, observation_space
from gaps_env.ids import options_of

from .interface import RESIGN, BatchedAgent, Setup, Tally, Turns, check_actions


def as_agent(
    policy: Any, env: str, *, deterministic: bool = True, **keywords: Any
) -> "PolicyAgent":
    """An agent that shows `policy` what `gym.make(env, **keywords)` would, and plays its actions.

    `policy` is an SB3 or sb3-contrib model, whose `predict` gets `deterministic`, or a function
    from batches of observations and masks to actions.
    """
    if not (hasattr(policy, "predict") or callable(policy)):
        raise InputError(f"a policy is an SB3 model or a function, not a {type(policy).__name__}")
    return PolicyAgent(policy, env, check_bool("deterministic", deterministic), keywords)


class PolicyAgent(BatchedAgent):
    """`evaluate` plays it in its own `env` and under its own `rules`, unless told otherwise."""

    def __init__(
        self, policy: Any, env: str, deterministic: bool, keywords: dict[str, Any]
    ) -> None:
        self._options = options_of(env, **keywords)
        self.setup = self.env, self.rules = Setup(
            env.removeprefix("gaps_env:"), self._options.rules
        )
        self._policy = policy
        if hasattr(policy, "predict"):
            self._policy = _Model(policy, observation_space(self._options), deterministic)
        self.counters = Tally("evaluations")
        self.reset()

    def prepare(self, rules: Rules) -> None:
        if rules.ranks != self.rules.ranks and self._options.observation != "features":
            raise InputError(
                f"this policy sees boards of ranks={self.rules.ranks}, not {rules.ranks}"
            )

    def reset_batch(self, seeds: Sequence[int]) -> None:
        self.counters.start_batch(len(seeds))
        self._observer = Observer(len(seeds), self._options)
        if isinstance(self._policy, _Model):
            self._policy.forget(len(seeds))

    def act_batch(self, turns: Turns) -> np.ndarray:
        turns = turns.checked()
        self.prepare(turns.rules)
        seen, masks, meanings = self._observer.look(
            turns.games, turns.cards, turns.masks, turns.rules
        )
        choices, rows = masks.argmax(1), np.arange(len(masks))
        asked = rows[masks.sum(1) > 1] if self._options.skip_forced else rows
        if len(asked):
            self.counters.add("evaluations", turns.games[asked])
            games = (turns.games[asked],) if isinstance(self._policy, _Model) else ()
            answer = self._policy(seen[asked], masks[asked], *games)
            choices[asked] = check_actions(answer, len(asked), masks.shape[1])
        actions = meanings[rows, choices.clip(0)]
        if self._options.observation != "features":  # what is masked there must do nothing here
            is_barred = turns.masks[rows, actions] > masks[rows, actions]
            actions[is_barred] = turns.masks[is_barred].argmin(1)
        return np.where(choices == RESIGN, RESIGN, actions)


class _Model:
    """Gives an SB3 model its masks, its normalisation and its memory of each game."""

    def __init__(self, model: Any, space: spaces.Box, deterministic: bool) -> None:
        self._model, self._deterministic = model, deterministic
        self._takes_masks = "action_masks" in inspect.signature(model.predict).parameters
        self._space = wanted = getattr(model, "observation_space", space)
        if isinstance(wanted, spaces.Dict) and wanted.keys() == {"observation", "action_mask"}:
            wanted = wanted["observation"]
        if wanted.shape not in (space.shape, (space.low.size,)):
            if not hasattr(model, "settings"):  # our own models take planes and cards alike
                raise InputError(
                    f"the model takes observations of shape {wanted.shape}, but this env gives "
                    f"{space.shape}; give as_agent the id and keywords that it was trained with"
                )
            wanted = space
        self._shape = wanted.shape

    def forget(self, games: int) -> None:
        self._games, self._memory = games, list[np.ndarray]()

    def __call__(self, observations: np.ndarray, masks: np.ndarray, games: np.ndarray) -> Any:
        seen: Any = observations.reshape(-1, *self._shape)
        if isinstance(self._space, spaces.Dict):
            seen = {"observation": seen, "action_mask": masks}
        if normaliser := getattr(self._model, "get_vec_normalize_env", lambda: None)():
            seen = normaliser.normalize_obs(seen)
        actions, state = self._model.predict(
            seen,
            state=tuple(part[:, games] for part in self._memory) or None,
            deterministic=self._deterministic,
            **({"action_masks": masks} if self._takes_masks else {}),
        )
        if state is not None:  # a recurrent model's is (layers, games, units), and starts at zero
            self._memory = self._memory or [
                np.zeros((len(part), self._games, part.shape[2]), part.dtype) for part in state
            ]
            for kept, part in zip(self._memory, state, strict=True):
                kept[:, games] = part
        return actions
