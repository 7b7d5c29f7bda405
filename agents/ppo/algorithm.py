"""`MaskablePPO`, with a rollout loop that stays in arrays."""

from typing import Any, Self

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv

from gaps_env.checks import InputError
from gaps_env.options import EnvOptions

from ..settings import Settings
from .vec_env import GapsVecEnv


class GapsPPO(MaskablePPO):
    """The update is sb3-contrib's own, and so are rollouts on any env but a bare `GapsVecEnv`."""

    settings: Settings

    @classmethod
    def load(cls, path: Any, env: Any = None, *arguments: Any, **keywords: Any) -> Self:
        model = super().load(path, env, *arguments, **keywords)
        if env is not None and hasattr(model, "settings"):
            require_same_rules(model.settings, env)
        return model

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        if hasattr(self, "settings"):
            require_same_rules(self.settings, env)
            if (getattr(env, "num_envs", 1), env.observation_space) != (
                self.n_envs,
                self.observation_space,
            ):
                raise InputError(
                    f"the model was built for {self.n_envs} envs with observations of the shape "
                    f"{self.observation_space.shape}; load_model(source, env) builds one that fits"
                )
        super().set_env(env, force_reset)

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: Any,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        if not isinstance(env, GapsVecEnv) or not use_masking:
            return super().collect_rollouts(
                env, callback, rollout_buffer, n_rollout_steps, use_masking
            )
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        callback.on_rollout_start()
        action_masks = env.action_masks()
        for n_steps in range(n_rollout_steps):  # noqa: B007  Callbacks read SB3's local names.
            with torch.no_grad():
                obs_tensor = torch.as_tensor(self._last_obs, device=self.device)
                chosen, values, log_probs = self.policy(obs_tensor, action_masks=action_masks)
            actions = chosen.cpu().numpy()
            out, endings = env.step_arrays(actions)
            new_obs, rewards = env.batch.observations(out), out.rewards
            dones = out.terminated | out.truncated
            ended_infos = env.infos_of(endings)
            infos: list[dict[str, Any]] = [{} for _ in range(env.num_envs)]
            for index, info in zip(endings.envs, ended_infos, strict=True):
                infos[index] = info
            self.num_timesteps += env.num_envs
            callback.update_locals(locals())
            if not callback.on_step():
                return False
            self._update_info_buffer(ended_infos, np.ones(len(ended_infos), np.bool_))
            if endings.timed_out.any():  # a time-out is no ending, so its future still counts
                cut_short = self._values(endings.observations[endings.timed_out])
                rewards[endings.envs[endings.timed_out]] += self.gamma * cut_short.cpu().numpy()
            rollout_buffer.add(
                self._last_obs,
                actions,
                rewards,
                self._last_episode_starts,
                values,
                log_probs,
                action_masks=action_masks,
            )
            self._last_obs, self._last_episode_starts, action_masks = new_obs, dones, out.masks
        rollout_buffer.compute_returns_and_advantage(self._values(new_obs), dones)
        callback.on_rollout_end()
        return True

    @torch.no_grad()
    def _values(self, observations: np.ndarray) -> torch.Tensor:
        obs = torch.as_tensor(observations, device=self.device)
        return self.policy.predict_values(obs).flatten()


def options_of_env(env: Any) -> EnvOptions:
    return (
        env.get_attr("options")[0] if isinstance(env, VecEnv) else env.get_wrapper_attr("options")
    )


def require_same_rules(settings: Settings, env: Any) -> None:
    if differences := options_of_env(env).rules.differences(settings.rules):
        raise InputError(
            f"the env has {differences}, which the model was not built for; "
            "load_model(source, env) builds one that fits"
        )
