"""A member's share of a run's games, played for some steps by the policy."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gaps_env import Rules
from gaps_env.compiled import Batch

from ..networks.chains import ChainNetwork, FeatureStore
from ..networks.devices import learning_precision
from ..networks.fusion import is_fused
from ..networks.grid import GridNetwork
from ..networks.inputs import input_for
from .objective import sample

_MOST_KEPT = 1 << 16  # positions whose features are kept, at 2 kB each


class Positions:
    """Those of a rollout, as a network sees them. Hand-made features are computed only once."""

    def __init__(self, network: nn.Module, rules: Rules, size: int) -> None:
        self.network: Any = network
        self._rules, self._device = rules, next(network.parameters()).device
        self._has_features = type(network).forward is ChainNetwork.forward and size <= _MOST_KEPT
        self._kept: Any = (
            FeatureStore(size)
            if self._has_features
            else np.empty((size, 4 * rules.ranks + 1), np.uint8)
        )

    def outputs(self, cards: np.ndarray, keep_at: int | None = None) -> tuple[Tensor, Tensor]:
        inputs = self.network.features_of(cards) if self._has_features else cards
        if keep_at is not None and self._has_features:
            self._kept.write(keep_at, inputs)
        elif keep_at is not None:
            self._kept[keep_at : keep_at + len(cards)] = cards
        return self._forward(inputs)

    def outputs_again(self, indices: np.ndarray) -> tuple[Tensor, Tensor]:
        return self._forward(self._kept[indices])

    def _precision(self) -> AbstractContextManager[Any]:
        """Fused layers gain more than bfloat16 does, and cannot use it."""
        network = self.network
        if isinstance(network, GridNetwork) and is_fused(network.embed_cells):
            return nullcontext()
        return learning_precision(network, self._device)

    def _forward(self, inputs: Any) -> tuple[Tensor, Tensor]:
        network = self.network
        if self._has_features:
            return ChainNetwork.score_features(network, inputs)
        inputs = input_for(network, torch.tensor(inputs), self._rules).to(self._device)
        with self._precision():
            logits, values = network(inputs)
        return logits.float(), values.float().reshape(-1)


class Rollout(NamedTuple):
    """The arrays have a row for each step, and a column for each game."""

    positions: Positions
    masks: np.ndarray
    actions: np.ndarray
    log_chances: np.ndarray
    values: np.ndarray
    advantages: np.ndarray
    endings: np.ndarray  # (games that ended, 3): their returns, their lengths, and whether won


def plain(tensor: Tensor) -> np.ndarray:
    """In the one form that the kernels are compiled for."""
    return np.ascontiguousarray(tensor.numpy(force=True), np.float32)


@torch.no_grad()
def play(
    positions: Positions,
    batch: Batch,
    returns: np.ndarray,
    length: int,
    gamma: float,
    gae_lambda: float,
) -> Rollout:
    """`returns` has each game's rewards so far, and is kept up to date."""
    shape, out = (length, batch.size), batch.report()
    masks, actions = np.empty((*shape, batch.num_actions), np.int8), np.empty(shape, np.int64)
    log_chances, rewards, goes_on = np.empty((3, *shape), np.float32)
    values, endings = np.empty((length + 1, batch.size), np.float32), [np.empty((0, 3))]
    for step in range(length):
        logits, values[step] = map(plain, positions.outputs(out.observations, step * batch.size))
        masks[step], fractions = out.masks, plain(torch.rand(batch.size))
        sample(logits, masks[step], fractions, actions[step], log_chances[step])
        out = batch.step(actions[step])
        returns += out.rewards
        rewards[step], goes_on[step] = out.rewards, ~(out.terminated | out.truncated)
        if len(ended := np.flatnonzero(goes_on[step] == 0)):
            if len(timed_out := ended[~out.terminated[ended]]):  # their future still counts
                future = positions.outputs(out.observations[timed_out])[1]
                rewards[step, timed_out] += gamma * plain(future)
            facts = returns[ended], batch.episodes["steps"][ended], out.won[ended]
            endings.append(np.column_stack(facts))
            returns[ended] = 0
            batch.restart(ended, out)
    values[length] = plain(positions.outputs(out.observations)[1])
    advantages = rewards + gamma * goes_on * values[1:] - values[:-1]
    for step in reversed(range(length - 1)):
        advantages[step] += gamma * gae_lambda * goes_on[step] * advantages[step + 1]
    return Rollout(
        positions, masks, actions, log_chances, values[:-1], advantages, np.concatenate(endings)
    )
