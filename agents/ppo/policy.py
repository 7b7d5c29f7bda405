"""An SB3 policy around any of our networks."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from gaps_env import Game, InputError, Rules
from gaps_env.deals import FIRST_TRAINING_DEAL

from ..core.code import find_code
from ..networks.building import NETWORKS
from ..networks.inputs import as_cards, as_planes, input_for
from ..networks.masking import entropy_of, masked_log_probs, sample


class GapsPolicy(MaskableActorCriticPolicy):
    """Our networks as a policy of sb3-contrib's `MaskablePPO`, on `planes` or on `cards`.

    `MaskablePPO` passes the first three arguments. Give the others in its `policy_kwargs`.

    Args:
        observation_space: The env's observation space.
        action_space: The env's action space.
        lr_schedule: The learning rate, as a function of the share of training that is left.
        rules: The env's rules. By default the standard ones, with the observation's `ranks`.
        network: The name of one of our networks, or the class of your own.
        network_options: The keywords that the network is built with, such as `{"width": 32}`.
        **keywords: Those of `MaskableActorCriticPolicy`, such as `optimizer_class`.
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule,
        *,
        rules: Rules | None = None,
        network: type[nn.Module] | str = "grid",
        network_options: dict[str, Any] | None = None,
        **keywords: Any,
    ) -> None:
        if rules is None:
            shape = observation_space.shape or (0,)
            rules = Rules(ranks=shape[-1] if len(shape) == 3 else shape[-1] // 4)
        self.recipe: dict[str, Any] = {
            "rules": rules,
            "network": find_code("network", network, NETWORKS).bound,
            "network_options": network_options,
        }
        super().__init__(observation_space, action_space, lr_schedule, **keywords)

    def _build(self, lr_schedule: Schedule) -> None:
        recipe = self.recipe
        self.network = recipe["network"](recipe["rules"], **(recipe["network_options"] or {}))
        if any(map(nn.parameter.is_lazy, self.network.parameters())):  # a first batch shapes them
            cards = Game.deal(FIRST_TRAINING_DEAL, recipe["rules"]).cards
            self.network.eval()
            self._outputs(torch.from_numpy(np.stack([cards, cards])))
            self.network.train()
        options: dict[str, Any] = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self.recipe

    def _outputs(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        inputs = input_for(self.network, obs, self.recipe["rules"])
        logits, values, *_ = self.network(inputs)
        return logits, values.reshape(-1, 1)

    def _log_probabilities(self, obs: Any, masks: Any) -> tuple[Tensor, Tensor]:
        logits, values = self._outputs(obs)
        if masks is None:
            return logits.log_softmax(1), values
        legal = torch.as_tensor(masks, device=logits.device).reshape(logits.shape) != 0
        return masked_log_probs(logits, legal), values

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: np.ndarray | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self._log_probabilities(obs, action_masks)
        actions = log_probs.argmax(1) if deterministic else sample(log_probs)
        return actions, values, log_probs.gather(1, actions[:, None]).squeeze(1)

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self._log_probabilities(obs, action_masks)
        entropy = entropy_of(log_probs)
        return values, log_probs.gather(1, actions[:, None]).squeeze(1), entropy

    def get_distribution(
        self, obs: Any, action_masks: np.ndarray | None = None
    ) -> MaskableDistribution:
        return self.action_dist.proba_distribution(self._log_probabilities(obs, action_masks)[0])

    def predict_values(self, obs: Any) -> Tensor:
        return self._outputs(obs)[1]

    def obs_to_tensor(self, observation: Any) -> tuple[Tensor, bool]:
        obs = torch.tensor(np.asarray(observation), device=self.device)
        is_batch = obs.ndim in (2, 4)
        obs, rules = obs if is_batch else obs[None], self.recipe["rules"]
        input_for(self.network, obs, rules)  # names a wrong shape or type
        planes = as_planes(as_cards(obs), rules)
        if obs.ndim == 4 and (planes != obs).any():
            raise InputError("these planes are not the observation of a position")
        return obs, is_batch
