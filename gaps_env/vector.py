"""The native vector env: one compiled call steps all the games."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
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
    """Equals `SyncVectorEnv` over single envs, but shares out an ordered set of deals."""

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
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = BatchedActions(np.full(self.num_envs, self._batch.num_actions))
        self._presences = np.ones((len(_PRESENCE_KEYS), self.num_envs), np.bool_)
        self.closed = False

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        """Observations, such as `uint8 (num_envs, 19, 4, ranks)`, and an `info` of arrays."""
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
        """As in Gymnasium. Rewards are `float64 (num_envs,)`, and the ends `bool (num_envs,)`."""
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
        """Go on from such a state, of envs with the same keywords."""
        self._batch.restore(state)

    def game(self, index: int) -> Game:
        """One env's game as it stands. Plan on its `copy()`, which knows no future shuffle."""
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
