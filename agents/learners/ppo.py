"""Proximal policy optimisation (Schulman and others, 2017), with a mask of legal actions."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from gaps_env import GapsVectorEnv, Rules, Simulator

from ..networks.inputs import as_planes
from ..networks.masking import entropy_of, masked_log_probs, sample
from ..settings import PPOSettings
from .base import Learner


@dataclass(frozen=True)
class Batch:
    """Steps of a rollout, as tensors with a row for each. `batch[indices]` picks some."""

    rules: Rules
    """The same for all."""
    cards: Tensor
    """`uint8 (steps, 4 * ranks + 1)`: the `cards` observations."""
    masks: Tensor
    """`bool (steps, actions)`: true for each legal action."""
    actions: Tensor
    """`int64 (steps,)`: the actions that were played."""
    log_probs: Tensor
    """`float32 (steps,)`: the log-probabilities of those actions, when they were played."""
    values: Tensor
    """`float32 (steps,)`: the network's values, at that time."""
    advantages: Tensor
    """`float32 (steps,)`: generalised advantage estimates, not yet normalised."""
    returns: Tensor
    """`float32 (steps,)`: the values plus the advantages, which the values learn."""
    next_cards: Tensor
    """`uint8 (steps, 4 * ranks + 1)`: the `cards` after each step, even if it ended the game.
    With `skip_forced`, a step may hold several moves."""

    @property
    def planes(self) -> Tensor:
        """`cards` as the `planes` observation, `uint8 (steps, 19, 4, ranks)`."""
        return as_planes(self.cards, self.rules)

    @property
    def next_planes(self) -> Tensor:
        """`next_cards` as the `planes` observation."""
        return as_planes(self.next_cards, self.rules)

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, indices: Any) -> Self:
        rows = torch.arange(len(self), device=self.actions.device)[indices]
        names = vars(self).keys() - {"rules"}
        return replace(self, **{name: getattr(self, name).index_select(0, rows) for name in names})

    def permuted(self) -> Self:
        """The same steps with the rows and the suits shuffled, and actions and masks to match."""
        rows = np.random.permutation(4).tolist()
        suits = rows if self.rules.fixed_suits else np.random.permutation(4).tolist()
        simulator = Simulator(self.rules)
        cards, mapping = simulator.permute(self.cards.cpu().numpy(), rows, suits)
        next_cards, _ = simulator.permute(self.next_cards.cpu().numpy(), rows, suits)
        new_actions = torch.from_numpy(mapping).to(self.actions)
        return replace(
            self,
            cards=torch.from_numpy(cards).to(self.cards),
            next_cards=torch.from_numpy(next_cards).to(self.cards),
            masks=self.masks[:, new_actions.argsort()],
            actions=new_actions[self.actions],
        )


def gae(
    rewards: Tensor,
    values: Tensor,
    last_values: Tensor,
    dones: Tensor,
    gamma: float,
    gae_lambda: float,
) -> Tensor:
    """Generalised advantage estimates (Schulman and others, 2016), as `(envs, steps)`.

    Args:
        rewards: `(envs, steps)`, paid for each step.
        values: `(envs, steps)`, of the board before each step.
        last_values: `(envs,)`, of the boards after the last step.
        dones: `bool (envs, steps)`, true where a step ended its game.
        gamma: The discount.
        gae_lambda: How much an estimate leans on the steps that followed.
    """
    next_values = torch.cat([values[:, 1:], last_values[:, None]], 1)
    discounts = gamma * (~dones).to(values)
    deltas = rewards + discounts * next_values - values
    advantages = deltas.clone()
    for step in reversed(range(rewards.shape[1] - 1)):
        advantages[:, step] += gae_lambda * discounts[:, step] * advantages[:, step + 1]
    return advantages


class PPO(Learner):
    """Our default learner. In one process, its update equals that of sb3-contrib's MaskablePPO."""

    Settings = PPOSettings
    """Its settings, which `gaps train --help` lists."""
    max_grad_norm = 0.5
    """As in Stable-Baselines3."""

    def update(self) -> int:
        """Play a rollout, and learn from its minibatches."""
        settings = self.settings
        self.network.eval()
        rollout = self.collect()
        self.network.train()
        for _ in range(settings.epochs):
            for indices in self._minibatches(len(rollout)):
                loss = self.loss(rollout[indices])
                self.log("train/loss", loss)
                self.step(loss)
        unexplained = (rollout.advantages.var() / rollout.returns.var()).nan_to_num(1, 1)
        self.log("train/explained_variance", 1 - unexplained)
        self.log("train/clip_range", settings.clip_range)
        self.log("train/n_updates", (self.steps // settings.rollout_size + 1) * settings.epochs)
        return len(rollout)

    def loss(self, batch: Batch) -> Tensor:
        """The clipped objective, the error of the values and the entropy bonus, as one scalar.

        If the network has a method `ppo_auxiliary_loss(batch)`, its result is added.

        Args:
            batch: A minibatch of the rollout.

        Returns:
            The loss that `update` takes a step on.
        """
        settings = self.settings
        logits, values, *_ = self.outputs(batch)
        log_probs = masked_log_probs(logits, batch.masks)
        log_ratio = log_probs.gather(1, batch.actions[:, None])[:, 0] - batch.log_probs
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - settings.clip_range, 1 + settings.clip_range)
        advantages = (batch.advantages - batch.advantages.mean()) / (batch.advantages.std() + 1e-8)

        policy_loss = -torch.min(advantages * ratio, advantages * clipped).mean()
        value_loss = (values - batch.returns).square().mean()
        entropy = entropy_of(log_probs).mean()

        self.log("train/policy_gradient_loss", policy_loss)
        self.log("train/value_loss", value_loss)
        self.log("train/entropy_loss", -entropy)
        self.log("train/approx_kl", (ratio - 1 - log_ratio).mean())
        self.log("train/clip_fraction", (ratio != clipped).float().mean())
        loss = policy_loss + settings.value_weight * value_loss - settings.entropy_weight * entropy
        if settings.logit_weight:
            best = logits.masked_fill(~batch.masks, -math.inf).amax(1)
            loss = loss + settings.logit_weight * best.square().mean()
        if auxiliary_loss := getattr(self.network, "ppo_auxiliary_loss", None):
            own_loss = auxiliary_loss(batch)
            self.log("train/auxiliary_loss", own_loss)
            loss = loss + own_loss
        return loss

    @torch.no_grad()
    def collect(self) -> Batch:
        """Play `rollout_steps` steps in each env, with actions drawn from the policy."""
        settings = self.settings
        shape = (self.envs.num_envs, settings.rollout_steps)
        next_cards = self.envs.cards()
        next_masks = self.envs.action_masks()
        cards = torch.empty((*shape, next_cards.shape[1]), dtype=torch.uint8, device=self.device)
        cards_after = torch.empty_like(cards)
        masks = torch.empty((*shape, next_masks.shape[1]), dtype=torch.bool, device=self.device)
        actions = torch.empty(shape, dtype=torch.int64, device=self.device)
        dones = torch.empty(shape, dtype=torch.bool, device=self.device)
        log_probs, values, rewards = torch.empty((3, *shape), device=self.device)

        for step in range(settings.rollout_steps):
            cards[:, step] = torch.from_numpy(next_cards).to(self.device)
            masks[:, step] = torch.from_numpy(next_masks != 0).to(self.device)
            logits, values[:, step], *_ = self.outputs(next_cards)
            policy = masked_log_probs(logits, masks[:, step])
            action = sample(policy, self.generator)
            actions[:, step] = action
            log_probs[:, step] = policy.gather(1, action[:, None])[:, 0]

            next_cards, reward, terminated, truncated, info = self.envs.step(action.cpu().numpy())
            next_masks = info["action_mask"]
            rewards[:, step] = torch.from_numpy(reward).to(rewards)
            dones[:, step] = torch.from_numpy(terminated | truncated).to(self.device)
            after = next_cards.copy()
            ended = np.flatnonzero(terminated | truncated)
            if len(ended):  # These envs already show their next deals.
                after[ended] = np.stack(info["final_obs"][ended])
            cards_after[:, step] = torch.from_numpy(after).to(self.device)
            cut_short = np.flatnonzero(truncated & ~terminated)
            if len(cut_short):  # A time-out is no ending, so the game's future still counts.
                future = self.outputs(after[cut_short])[1]
                rewards[cut_short, step] += settings.gamma * future

        last_values = self.outputs(next_cards)[1].to(values)
        advantages = gae(rewards, values, last_values, dones, settings.gamma, settings.gae_lambda)
        return Batch(
            rules=settings.rules,
            cards=cards.flatten(0, 1),
            masks=masks.flatten(0, 1),
            actions=actions.flatten(),
            log_probs=log_probs.flatten(),
            values=values.flatten(),
            advantages=advantages.flatten(),
            returns=(values + advantages).flatten(),
            next_cards=cards_after.flatten(0, 1),
        )

    def _minibatches(self, steps: int) -> tuple[Tensor, ...]:
        """Each process holds a part of every minibatch, so all must have as many."""
        order = torch.from_numpy(self.rng.permutation(steps))
        if self.world_size == 1:
            return order.split(self.settings.batch_size)
        return order.tensor_split(math.ceil(self.settings.rollout_size / self.settings.batch_size))

    def make_envs(self, **keywords: Any) -> GapsVectorEnv:
        """Make this process's games, with the setting `skip_forced`.

        Args:
            **keywords: Keywords of `gym.make_vec`, which override those from the settings.

        Returns:
            The envs, already reset.
        """
        return super().make_envs(**{"skip_forced": self.settings.skip_forced} | keywords)

    @staticmethod
    def max_processes(settings: Any) -> int:
        """Say how many processes PPO can keep busy.

        Each normalises the advantages of its part of a minibatch, and needs a few steps for that.

        Args:
            settings: The run's settings.

        Returns:
            An eighth of `envs` or of `batch_size`, whichever is less.
        """
        return min(settings.envs, settings.batch_size) // 8
