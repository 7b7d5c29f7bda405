"""A native Stable-Baselines3 `VecEnv` over the batched engine."""

import secrets
import time
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from gaps_env.checks import check_int
from gaps_env.compiled import Batch, HasStarts, info_of
from gaps_env.deals import hash_words
from gaps_env.ids import options_of
from gaps_env.options import STEP_LIMIT
from gaps_env.viewer import METADATA, Viewer


class GapsVecEnv(HasStarts, VecEnv):
    """A native `VecEnv` of Stable-Baselines3, in which one compiled call steps all the games.

    After a step, only an env whose game ended has anything in its `info`.

    Args:
        num_envs: The number of games that are played at once.
        env: The env's id.
        seed: Seeds the deals. It is hashed with each env's index, so nearby seeds share no games.
        skip_forced: Whether a step goes on through the moves that leave no choice. Those moves
            count towards `max_episode_steps`, and towards an episode's length.
        max_episode_steps: The number of moves after which a game is truncated, or None for no
            limit.
        threads: The number of threads that step the games, which changes only the speed.
        render_mode: `"ansi"`, `"rgb_array"`, `"human"`, or None for no rendering.
        **keywords: Any other keywords of the env, which are the fields of `Rules` and `EnvOptions`.
    """

    def __init__(
        self,
        num_envs: int,
        env: str = "Gaps-v1",
        *,
        seed: int | None = None,
        skip_forced: bool = False,
        max_episode_steps: int | None = STEP_LIMIT,
        threads: int = 1,
        render_mode: str | None = None,
        **keywords: Any,
    ) -> None:
        options = options_of(env, skip_forced=skip_forced, **keywords)
        self._batch = Batch(num_envs, options, step_limit=max_episode_steps, threads=threads)
        self.rules = self.options.rules
        self.render_mode = render_mode
        self._viewer = Viewer(render_mode)
        self.num_envs = self._batch.size
        self.returns = np.zeros(self.num_envs)
        self._created = time.monotonic()
        self._actions: Any = None
        self._users_seed: int | None = None
        self._first_info: dict[str, np.ndarray] = {}
        super().__init__(
            self.num_envs, self._batch.observation_space, Discrete(self._batch.num_actions)
        )
        self.metadata = dict(METADATA)
        if seed is not None:
            self.seed(seed)

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Hash (seed, env), because with `seed + env` nearby seeds would share their deals."""
        self._users_seed = None if seed is None else check_int("seed", seed, 0)
        seed = secrets.randbits(63) if self._users_seed is None else self._users_seed
        self._seeds = [hash_words("env", seed, env) for env in range(self.num_envs)]
        return self._seeds

    def reset(self) -> np.ndarray:
        streams = self._batch.episodes.copy()
        self._batch.reset(np.arange(self.num_envs), self._seeds, None, self._users_seed)
        for env, options in enumerate(self._options):
            if options:
                self._batch.episodes[env] = streams[env]  # so that its stream skips no deal
                self._batch.reset(np.array([env]), self._seeds, options, self._users_seed)
        self._reset_seeds()
        self._reset_options()
        self.returns[:] = 0
        out = self._batch.report()
        self._first_info = info_of(out)
        return self._batch.observations(out)

    @property
    def reset_infos(self) -> list[dict[str, Any]]:
        """The `info` with which each env's game began."""
        return _rows(self._first_info) or [{} for _ in range(self.num_envs)]

    @reset_infos.setter
    def reset_infos(self, blanks: list[dict[str, Any]]) -> None:
        """SB3's constructor sets it. Here it is made when it is asked for, as few ever do."""

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        out = self._batch.step(self._actions)
        self.returns += out.rewards
        dones = out.terminated | out.truncated
        ended = np.flatnonzero(dones)
        columns = {key: values[ended] for key, values in info_of(out).items()}
        columns["terminal_observation"] = self._batch.observations(out)[ended]
        columns["TimeLimit.truncated"] = ~out.terminated[ended]
        seconds = round(time.monotonic() - self._created, 6)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for env, info in zip(ended, _rows(columns), strict=True):
            length = int(self._batch.episodes["steps"][env])
            infos[env] = info | {
                "episode": {"r": self.returns[env].item(), "l": length, "t": seconds}
            }
        self.returns[ended] = 0
        self._batch.restart(ended, out)
        for key, values in self._first_info.items():
            values[ended] = info_of(out)[key][ended]
        return self._batch.observations(out), out.rewards.astype(np.float32), dones, infos

    def action_masks(self) -> np.ndarray:
        return self._batch.masks()

    def get_images(self) -> list[np.ndarray | None]:
        return self.env_method("render")

    def close(self) -> None:
        self._viewer.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if attr_name != "starts" or indices is not None:
            raise AttributeError(
                f"cannot set {attr_name!r}: only starts can, for all games at once"
            )
        self.starts = value

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        envs = list(self._get_indices(indices))
        if method_name == "action_masks":
            return list(self.action_masks()[envs])
        if method_name != "render":
            raise AttributeError(
                f"the games offer 'action_masks' and 'render', not {method_name!r}"
            )
        shown = envs[:1] if self.render_mode == "human" else envs
        fps: Any = self.metadata["render_fps"]
        return [self._viewer.render(self._batch.game(env), fps) for env in shown]

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _rows(columns: dict[str, Any]) -> list[dict[str, Any]]:
    plain = (v.tolist() if getattr(v, "ndim", 0) == 1 else v.copy() for v in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*plain, strict=True)]
