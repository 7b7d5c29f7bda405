"""An SB3 policy around any of our networks."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from gaps_env.cards import GAP, RANK_NAMES
from gaps_env.compiled import FIRST_SUIT_PLANE, GAP_PLANE, PLANES, REDEALS_PLANE
from gaps_env.rules import Rules

_MASKED_LOGIT = -1e8  # finite, so that zero probability times its logarithm is zero


class GapsPolicy(MaskableActorCriticPolicy):
    """Takes either observation. It needs neither SB3's float copies nor its distributions."""

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule,
        *,
        rules: Rules,
        network: type[nn.Module],
        network_options: dict[str, Any] | None = None,
        **keywords: Any,
    ) -> None:
        self.recipe = {"rules": rules, "network": network, "network_options": network_options}
        super().__init__(observation_space, action_space, lr_schedule, **keywords)

    def _build(self, lr_schedule: Schedule) -> None:
        recipe: dict[str, Any] = self.recipe
        self.network = recipe["network"](recipe["rules"], **(recipe["network_options"] or {}))
        options: dict[str, Any] = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self.recipe

    def _log_probabilities(self, obs: Any, masks: Any) -> tuple[Tensor, Tensor]:
        logits, values = self.network(as_cards(obs))
        if masks is not None:
            allowed = torch.as_tensor(masks, device=logits.device).reshape(logits.shape) != 0
            logits = torch.where(allowed, logits, _MASKED_LOGIT)
        return logits.log_softmax(1), values.reshape(-1, 1)

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: np.ndarray | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self._log_probabilities(obs, action_masks)
        actions = log_probs.argmax(1) if deterministic else _sample(log_probs)
        return actions, values, log_probs.gather(1, actions[:, None]).squeeze(1)

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self._log_probabilities(obs, action_masks)
        entropy = -(log_probs.softmax(1) * log_probs).sum(1)
        return values, log_probs.gather(1, actions[:, None]).squeeze(1), entropy

    def get_distribution(
        self, obs: Any, action_masks: np.ndarray | None = None
    ) -> MaskableDistribution:
        return self.action_dist.proba_distribution(self._log_probabilities(obs, action_masks)[0])

    def predict_values(self, obs: Any) -> Tensor:
        return self.network(as_cards(obs))[1].reshape(-1, 1)

    def obs_to_tensor(self, observation: Any) -> tuple[Tensor, bool]:
        obs = torch.tensor(np.asarray(observation), device=self.device)
        is_batch = obs.ndim in (2, 4)
        return (obs if is_batch else obs[None]), is_batch


def _sample(log_probs: Tensor) -> Tensor:
    """One random number a row, where `multinomial` draws one for every action."""
    cumulative = log_probs.softmax(1).cumsum(1)
    threshold = (1 - torch.rand_like(cumulative[:, -1:])) * cumulative[:, -1:]
    return (cumulative < threshold).sum(1)


def as_cards(obs: Tensor) -> Tensor:
    """A batch of either observation as `cards`."""
    obs = obs.to(torch.uint8)
    if obs.ndim != 4 or obs.shape[1] != PLANES:
        return obs
    planes = obs.flatten(2)
    heights = planes[:, :FIRST_SUIT_PLANE].argmax(1)
    suits = planes[:, FIRST_SUIT_PLANE:GAP_PLANE].argmax(1)
    cards = torch.where(planes[:, GAP_PLANE] != 0, GAP, suits * len(RANK_NAMES) + heights)
    return torch.cat([cards.to(torch.uint8), planes[:, REDEALS_PLANE, :1]], 1)
