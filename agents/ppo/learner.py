"""PPO as the learner of a run."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import FloatSchedule, set_random_seed

from gaps_env.deals import hash_words

from ..networks.devices import torch_threads
from ..networks.storage import Stored
from ..settings import Settings
from .model import make_model, network_of
from .policy import GapsPolicy
from .vec_env import GapsVecEnv


class PpoLearner:
    def __init__(self, settings: Settings, network: type[torch.nn.Module]) -> None:
        self.settings, self.model = settings, make_model(settings, network)
        self.network, self.env = network_of(self.model), cast(GapsVecEnv, self.model.env)
        self._policy = cast(GapsPolicy, self.model.policy)
        self._policy.lowers_precision = True
        self.model.set_logger(Logger(None, []))
        self.model._last_obs = self.env.reset()
        self.model._last_episode_starts = np.ones(settings.envs, np.bool_)

    @property
    def steps(self) -> int:
        return self.model.num_timesteps

    @property
    def recent_win_rate(self) -> float:
        return float(np.mean(self.model.ep_success_buffer or [0]))

    def update(self, share_done: float) -> dict[str, float]:
        settings, model = self.settings, self.model
        # With a seed for each update, a checkpoint needs no generator's state.
        set_random_seed(hash_words("update", settings.seed, self.steps) >> 32)
        model.lr_schedule = FloatSchedule(settings.learning_rate * (1 - share_done))
        with torch_threads(settings.threads // self._policy.threads):
            model.learn(settings.rollout_size, log_interval=10**9, reset_num_timesteps=False)
        scalars = dict(model.logger.name_to_value)
        if model.ep_info_buffer:
            scalars["rollout/success_rate"] = self.recent_win_rate
            scalars["rollout/ep_rew_mean"] = np.mean([game["r"] for game in model.ep_info_buffer])
            scalars["rollout/ep_len_mean"] = np.mean([game["l"] for game in model.ep_info_buffer])
        return scalars

    def state(self) -> tuple[dict[str, Any], dict[str, Mapping[str, torch.Tensor]]]:
        optimizer = self._policy.optimizer.state_dict()["state"]
        games = self.env.batch.snapshot() | {"returns": self.env.returns}
        return {"updates": self.model._n_updates}, {
            "optimizer": {f"{i}.{k}": v for i, own in optimizer.items() for k, v in own.items()},
            "games": {name: torch.from_numpy(array) for name, array in games.items()},
        }

    def restore(self, checkpoint: Stored) -> None:
        model, optimizer = self.model, self._policy.optimizer.state_dict()
        for key, tensor in checkpoint.part("optimizer").items():
            index, name = key.split(".")
            optimizer["state"].setdefault(int(index), {})[name] = tensor
        self._policy.optimizer.load_state_dict(optimizer)
        games = {name: tensor.numpy() for name, tensor in checkpoint.part("games").items()}
        self.env.returns[:] = games.pop("returns")
        self.env.batch.restore(games)
        model.num_timesteps, model._n_updates = (
            checkpoint.facts["steps"],
            checkpoint.facts["updates"],
        )
        model._last_obs = self.env.batch.report().observations
