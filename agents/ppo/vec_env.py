"""A native Stable-Baselines3 `VecEnv` over the batched engine."""

import secrets
import time
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from gaps_env.batching.batch import Batch, Outputs, info_of
from gaps_env.checks import check_bool, check_int
from gaps_env.deals import hash_words
from gaps_env.options import STEP_LIMIT, EnvOptions
from gaps_env.viewer import METADATA, Viewer


class Endings(NamedTuple):
    """The games that a step ended, with an entry for each."""

    envs: np.ndarray
    observations: np.ndarray
    timed_out: np.ndarray
    returns: np.ndarray
    lengths: np.ndarray
    info: dict[str, np.ndarray]


class GapsVecEnv(VecEnv):
    """Takes the keywords of `Gaps-v0`. Only an env whose game just ended has a filled `info`.

    With `skip_forced`, a step goes on through moves that leave no choice, and is paid as one step.
    """

    def __init__(
        self,
        num_envs: int,
        *,
        seed: int | None = None,
        skip_forced: bool = False,
        max_episode_steps: int | None = STEP_LIMIT,
        threads: int = 1,
        render_mode: str | None = None,
        **keywords: Any,
    ) -> None:
        self.batch = Batch(
            num_envs,
            EnvOptions.from_keywords(keywords),
            step_limit=max_episode_steps,
            skip_forced=check_bool("skip_forced", skip_forced),
            threads=threads,
        )
        self.rules = self.batch.options.rules
        self.render_mode = render_mode
        self._viewer = Viewer(render_mode)
        self.num_envs = self.batch.size
        self.returns = np.zeros(self.num_envs)
        self._created = time.monotonic()
        self._actions: Any = None
        super().__init__(
            self.num_envs, self.batch.observation_space, Discrete(self.rules.num_actions)
        )
        self.metadata = dict(METADATA)
        if seed is not None:
            self.seed(seed)

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Hash (seed, env), because with `seed + env` nearby seeds would share their deals."""
        seed = secrets.randbits(63) if seed is None else check_int("seed", seed, 0)
        self._seeds = [hash_words("env", seed, env) for env in range(self.num_envs)]
        return self._seeds

    def reset(self) -> np.ndarray:
        self.batch.reset(np.arange(self.num_envs), self._seeds)
        for env, options in enumerate(self._options):
            if options:
                self.batch.reset(np.array([env]), self._seeds, options)
        self._reset_seeds()
        self._reset_options()
        self.returns[:] = 0
        return self.batch.observations(self.batch.report())

    def step_arrays(self, actions: np.ndarray) -> tuple[Outputs, Endings]:
        """A step without the list of dicts. The outputs already describe the next games."""
        out = self.batch.step(actions)
        self.returns += out.rewards
        ended = np.flatnonzero(out.terminated | out.truncated)
        endings = Endings(
            envs=ended,
            observations=self.batch.observations(out)[ended],
            timed_out=~out.terminated[ended],
            returns=self.returns[ended],
            lengths=self.batch.episodes["steps"][ended],
            info={key: values[ended] for key, values in info_of(out).items()},
        )
        self.returns[ended] = 0
        self.batch.reset(ended)
        self.batch.report(ended, out)
        return out, endings

    def infos_of(self, endings: Endings) -> list[dict[str, Any]]:
        """SB3's `info` for each game that ended."""
        seconds = round(time.monotonic() - self._created, 6)
        columns = {key: v.tolist() if v.ndim == 1 else v for key, v in endings.info.items()}
        columns["terminal_observation"] = endings.observations
        columns["TimeLimit.truncated"] = endings.timed_out.tolist()
        columns["episode"] = [
            {"r": total, "l": length, "t": seconds}
            for total, length in zip(
                endings.returns.tolist(), endings.lengths.tolist(), strict=True
            )
        ]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        out, endings = self.step_arrays(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for env, info in zip(endings.envs, self.infos_of(endings), strict=True):
            infos[env] = info
        dones = out.terminated | out.truncated
        return self.batch.observations(out), out.rewards.astype(np.float32), dones, infos

    def action_masks(self) -> np.ndarray:
        return self.batch.report().masks

    def get_images(self) -> list[np.ndarray | None]:
        return [self._viewer.render(self.batch.game(env)) for env in range(self.num_envs)]

    def close(self) -> None:
        self._viewer.close()
        self.batch.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"cannot set {attr_name!r}: the games share options fixed at creation")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(f"the games offer only 'action_masks', not {method_name!r}")
        return list(self.action_masks()[list(self._get_indices(indices))])

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
