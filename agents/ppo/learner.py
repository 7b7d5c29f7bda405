"""PPO as the learner of a run. An SB3 model holds its state, and `update` does the work."""

from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from stable_baselines3.common.logger import Logger

from ..networks.storage import Stored
from ..settings import Settings
from .model import RECENT_GAMES, make_model, network_of
from .update import Games, Recipe, update
from .vec_env import GapsVecEnv

if TYPE_CHECKING:
    from ..training.team import Team


class PpoLearner:
    fewest_rows = 64

    def __init__(self, settings: Settings, network: type[torch.nn.Module]) -> None:
        self.settings, self.model = settings, make_model(settings, network)
        self.network, self.env = network_of(self.model), cast(GapsVecEnv, self.model.env)
        self.optimizer = self.model.policy.optimizer
        self.model.set_logger(Logger(None, []))
        self.model._last_obs = self.env.reset()
        self.model._last_episode_starts = np.ones(settings.envs, np.bool_)
        self.model.ep_info_buffer = deque(maxlen=RECENT_GAMES)
        self.model.ep_success_buffer = deque(maxlen=RECENT_GAMES)
        self._recent = np.empty((0, 3))  # the same games, as a rollout's endings

    @property
    def steps(self) -> int:
        return self.model.num_timesteps

    @property
    def recent_win_rate(self) -> float:
        return float(self._recent[:, 2].mean()) if len(self._recent) else 0.0

    def update(self, team: "Team", share_done: float) -> dict[str, float]:
        model, games = self.model, self._games()
        rate = self.optimizer.param_groups[0]["lr"] = self.settings.learning_rate * (1 - share_done)
        numbers = {name: getattr(model, name) for name in Recipe._fields}
        recipe = Recipe(**numbers | {"clip_range": numbers["clip_range"](1 - share_done)})
        shares = team.shares(self.settings.envs)
        outcomes = team.run(
            update, [(recipe, {name: games[name][own] for name in games}) for own in shares]
        )
        self._take_games({k: np.concatenate([one.games[k] for one in outcomes]) for k in games})
        model.num_timesteps += recipe.n_steps * self.settings.envs
        model._n_updates += recipe.n_epochs
        losses = outcomes[0].losses
        losses["loss"] = (
            losses["policy_gradient_loss"]
            + recipe.ent_coef * losses["entropy_loss"]
            + recipe.vf_coef * losses["value_loss"]
        )
        losses |= {"learning_rate": rate, "clip_range": recipe.clip_range}
        metrics = {f"train/{name}": value for name, value in losses.items()}
        metrics["train/n_updates"] = model._n_updates
        model.logger.name_to_value.update(metrics)
        return metrics | self._note_endings(np.concatenate([one.endings for one in outcomes]))

    def _note_endings(self, endings: np.ndarray) -> dict[str, float]:
        self._recent = np.concatenate([self._recent, endings])[-RECENT_GAMES:]
        self.model._update_info_buffer(
            [
                {"episode": {"r": total, "l": int(length)}, "is_success": bool(won)}
                for total, length, won in endings[-RECENT_GAMES:].tolist()
            ],
            np.ones(len(endings), np.bool_),
        )
        metrics = {"rollout/games": float(len(endings))}
        if len(self._recent):
            names = "rollout/ep_rew_mean", "rollout/ep_len_mean", "rollout/success_rate"
            metrics |= zip(names, self._recent.mean(0), strict=True)
        return metrics

    def _games(self) -> Games:
        return self.env.batch.snapshot() | {"returns": self.env.returns}

    def _take_games(self, games: Games) -> None:
        self.env.returns[:] = games["returns"]
        self.env.batch.restore(games)
        self.model._last_obs = self.env.batch.report().observations

    def state(self) -> tuple[dict[str, Any], dict[str, Mapping[str, torch.Tensor]]]:
        games = {name: torch.from_numpy(array) for name, array in self._games().items()}
        return {"updates": self.model._n_updates}, {"games": games}

    def restore(self, checkpoint: Stored) -> None:
        self._take_games({name: one.numpy() for name, one in checkpoint.part("games").items()})
        self.model.num_timesteps = checkpoint.facts["steps"]
        self.model._n_updates = checkpoint.facts["updates"]
