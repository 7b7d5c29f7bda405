"""The native vector env: one compiled call steps all the games."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from .batching.batch import Batch, info_of
from .checks import InputError, check_int
from .engine.episodes import Outputs
from .game import Game
from .options import STEP_LIMIT, EnvOptions
from .spaces import BatchedActions
from .specs import PortableSpec, first_seed
from .viewer import METADATA, Viewer

Info = dict[str, Any]
_PRESENCE_KEYS = [f"_{key}" for key in info_of(Outputs._make(Outputs._fields))]


class GapsVectorEnv(PortableSpec, VectorEnv):
    """Many games of Gaps, which one compiled call steps. `gym.make_vec` makes it.

    It equals `SyncVectorEnv` over single envs, but shares out an ordered set of deals. Its
    `action_space.sample(mask=...)` takes the masks as one array, or as a tuple of rows.

    Args:
        num_envs: How many games, up to 1,048,576. By default 1.
        autoreset_mode: When a finished game is replaced: `"NextStep"`, which is the default,
            `"SameStep"` or `"Disabled"`, or that `AutoresetMode`.
        max_episode_steps: A game is truncated after so many steps, by default 1,000. None is
            no limit.
        threads: How many threads share a step, by default 1. They change only the speed.
        render_mode: `"ansi"`, `"rgb_array"` or `"human"`. By default nothing is drawn.
        **keywords: Any field of `Rules`, such as `ranks=7`, or of `EnvOptions`, such as
            `observation="cards"` or `reward="sparse"`. The defaults are those of `Gaps-v1`.
    """

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = STEP_LIMIT,
        threads: int = 1,
        render_mode: str | None = None,
        **keywords: Any,
    ) -> None:
        self.closed = True  # until there is something to close: Gymnasium 1.2 closes on deletion
        self.autoreset_mode = _check_autoreset_mode(autoreset_mode)
        self.metadata = METADATA | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = render_mode
        self._viewer = Viewer(render_mode)
        self._batch = Batch(
            num_envs,
            EnvOptions.from_keywords({"stop_loops": True} | keywords),
            step_limit=max_episode_steps,
            autoreset=self.autoreset_mode is AutoresetMode.NEXT_STEP,
            count_forced=False,  # the single env's `TimeLimit` counts steps
            threads=threads,
        )
        self.num_envs = self._batch.size
        self.rules = self._batch.options.rules
        self.single_observation_space = self._batch.observation_space
        self.single_action_space = Discrete(self._batch.num_actions)
        self.action_space = BatchedActions(np.full(self.num_envs, self._batch.num_actions))
        self._presences = np.ones((len(_PRESENCE_KEYS), self.num_envs), np.bool_)
        self.closed = False

    @cached_property
    def observation_space(self) -> Space[Any]:  # type: ignore[override]
        """The `Box` of all envs. It is made on first use, as its bounds outweigh the games."""
        return batch_space(self.single_observation_space, self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        """Start a game in each env.

        Args:
            seed: Env `i` gets `seed + i`, or entry `i` of a list. By default the streams of deals
                go on.
            options: `"deal"`, `"board"` and `"redeals_left"` as in `GapsEnv.reset`, each one value
                or a list with one for each env. `"reset_mask"`, a `bool (num_envs,)`, resets only
                those envs. By default every env gets the next game of its stream.

        Returns:
            The observations, such as `uint8 (num_envs, 19, 4, ranks)`, and `info`. That has the
            keys of `GapsEnv`'s, as arrays with a row for each env.
        """
        resets = np.ones(self.num_envs, np.bool_)
        if isinstance(options, Mapping) and "reset_mask" in options:
            options = dict(options)
            resets = self._check_reset_mask(options.pop("reset_mask"))
        is_first_unseeded = seed is None and not self._batch.started
        seeds = self._seed_of_each(first_seed(self) if is_first_unseeded else seed)
        users_seed = None if seeds is None or is_first_unseeded else seeds[0]
        self._batch.reset(np.flatnonzero(resets), seeds, options, users_seed)
        if users_seed is not None:
            super().reset(seed=users_seed)
        out = self._batch.report()
        if self.render_mode == "human":
            self.render()
        return self._batch.observations(out), _info_of_some(out, resets)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Play an action in each env. All are checked before any is played.

        Args:
            actions: Integers of shape `(num_envs,)`, as an array or a list.

        Returns:
            The observations, the rewards as `float64 (num_envs,)`, `terminated` and `truncated` as
            `bool (num_envs,)`, and `info`. The observations and `info` are as in `reset`.
        """
        out = self._batch.step(actions)
        info: Info = info_of(out)
        info.update(zip(_PRESENCE_KEYS, self._presences.copy(), strict=False))
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            info |= self._restart_ended(out)
        if self.render_mode == "human":
            self.render()
        return self._batch.observations(out), out.rewards, out.terminated, out.truncated, info

    def _restart_ended(self, out: Outputs) -> Info:
        """Put the next games in `out`, and return what it said of the ones that ended."""
        ended = out.terminated | out.truncated
        chosen = np.flatnonzero(ended)
        if not len(chosen):
            return {}
        final_obs = np.full(self.num_envs, None, object)
        for index, observation in zip(chosen, self._batch.observations(out)[chosen], strict=True):
            final_obs[index] = observation
        final_info = _info_of_some(out, ended)
        self._batch.restart(chosen, out)
        return {
            "final_obs": final_obs,
            "_final_obs": ended,
            "final_info": final_info,
            "_final_info": ended.copy(),
        }

    def action_masks(self) -> np.ndarray:
        """The masks of all envs, as `int8 (num_envs, actions)`."""
        return self._batch.masks()

    def cards(self) -> np.ndarray:
        """The boards of all envs, as `cards` observations: `uint8 (num_envs, 4 * ranks + 1)`."""
        self._batch.require_started()
        return self._batch.cards()

    def state_dict(self) -> dict[str, Any]:
        """The games in progress and their streams of deals, as arrays with a row for each env."""
        self._batch.require_started()
        return self._batch.snapshot()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restore the games in progress and their streams of deals.

        Args:
            state: What `state_dict` returned, of as many envs with the same keywords.
        """
        self._batch.restore(state)

    def game(self, index: int) -> Game:
        """Copy one env's game as it stands, without its history.

        Args:
            index: Which env, from 0.

        Returns:
            The game, with its real shuffles. Plan on its `copy()`, which knows none of them.
        """
        return self._batch.game(check_int("index", index, 0, self.num_envs - 1))

    def render(self) -> Any:
        """A frame for each env. The `human` mode shows the first env."""
        shown = 1 if self.render_mode in ("human", None) else self.num_envs
        frames = tuple(
            self._viewer.render(self.game(index), self.metadata["render_fps"])
            for index in range(shown)
        )
        return None if frames[0] is None else frames

    def close_extras(self, **kwargs: Any) -> None:
        """Close the window, if there is one. Gymnasium's `close` calls this.

        Args:
            **kwargs: Ignored.
        """
        self._viewer.close()

    def _seed_of_each(self, seed: Any) -> Sequence[int | None] | None:
        if seed is None:
            return None
        if not isinstance(seed, Sequence | np.ndarray) or isinstance(seed, str):
            first = check_int("seed", seed, 0)
            return range(first, first + self.num_envs)
        if len(seed) != self.num_envs:
            raise InputError(f"seed lists {len(seed)} seeds for {self.num_envs} envs")
        return [None if entry is None else check_int("seed", entry, 0) for entry in seed]

    def _check_reset_mask(self, mask: Any) -> np.ndarray:
        mask = np.asarray(mask)
        if mask.dtype != np.bool_ or mask.shape != (self.num_envs,) or not mask.any():
            raise InputError(
                f"reset_mask must be {self.num_envs} booleans, at least one of them True"
            )
        return mask


def _info_of_some(out: Outputs, included: np.ndarray) -> Info:
    """Gymnasium's form: zeros for the other envs, and `_key` to say which have each key."""
    info = {}
    rows = np.flatnonzero(included)
    for key, values in info_of(out).items():
        info[key] = np.zeros(values.shape, values.dtype)
        info[key][rows] = values[rows]
        info[f"_{key}"] = included.copy()
    return info


def _check_autoreset_mode(mode: Any) -> AutoresetMode:
    for known in AutoresetMode:
        if mode in (known, known.value, known.name):
            return known
    listed = ", ".join(repr(known.value) for known in AutoresetMode)
    raise InputError(f"autoreset_mode must be an AutoresetMode or one of {listed}, not {mode!r}")
