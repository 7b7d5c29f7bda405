"""The networks on hand-made features of each move."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gaps_env.compiled import MOVE_FEATURES, POSITION_FEATURES, describe
from gaps_env.rules import Rules

from .exchange import Exchange
from .fusion import is_fused, rectified
from .inputs import refuse_tracing
from .wires.layout import MOST_MOVES


class Features(NamedTuple):
    """Of some positions and their legal moves. A move has its position's index, and its action."""

    positions: np.ndarray
    moves: np.ndarray
    owners: np.ndarray
    actions: np.ndarray


class FeatureStore:
    """The features of up to `size` positions, which can be read again in any order."""

    def __init__(self, size: int) -> None:
        self._positions = np.empty((size, POSITION_FEATURES), np.float32)
        # The system gives memory only to the rows that are written.
        self._moves = np.empty((size * MOST_MOVES, MOVE_FEATURES), np.float32)
        self._actions, self._first_moves = np.empty(size * MOST_MOVES, int), np.zeros(size + 1, int)

    def write(self, first: int, features: Features) -> None:
        """As the positions from `first` on. All before it must have been written."""
        start, count = self._first_moves[first], len(features.positions)
        rows = slice(start, start + len(features.moves))
        self._moves[rows], self._actions[rows] = features.moves, features.actions
        self._positions[first : first + count] = features.positions
        ends = features.owners.searchsorted(np.arange(count), "right")
        self._first_moves[first + 1 : first + 1 + count] = start + ends

    def __getitem__(self, indices: np.ndarray) -> Features:
        ends = self._first_moves[indices + 1]
        counts = ends - self._first_moves[indices]
        owners = np.repeat(np.arange(len(indices)), counts)
        rows = np.arange(len(owners)) + (ends - counts.cumsum())[owners]
        positions, moves = self._positions.take(indices, 0), self._moves.take(rows, 0)
        return Features(positions, moves, owners, self._actions[rows])


class ChainNetwork(nn.Module):
    """Scores each legal move from its chain features, in the light of the other legal moves."""

    whole_line = True

    def __init__(self, rules: Rules, width: int = 64, layers: int = 2) -> None:
        super().__init__()
        self.rules, self.sizes = rules, {"width": width, "layers": layers}
        self.embed_moves = nn.Linear(MOVE_FEATURES, width)
        self.embed_position = nn.Linear(POSITION_FEATURES, width)
        self.exchanges = nn.ModuleList(Exchange(width) for _ in range(layers - 1))
        self.move_head = nn.Linear(width, 1)
        self.position_head = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(inplace=True), nn.Linear(width, 2)
        )
        with torch.no_grad():
            self.move_head.weight *= 0.1

    def forward(self, cards: Tensor) -> tuple[Tensor, Tensor]:
        refuse_tracing()
        return self.score_features(self.features_of(cards.cpu().numpy()))

    def features_of(self, cards: np.ndarray) -> Features:
        """The half of `forward` that no weight changes, so that a learner can keep it."""
        return Features(*describe(cards, self.rules, self.whole_line))

    def score_features(self, features: Features) -> tuple[Tensor, Tensor]:
        weight = self.move_head.weight
        positions, moves, owners, actions = (
            torch.from_numpy(array).to(weight.device) for array in features
        )
        positions = rectified(self.embed_position, positions.to(weight.dtype))
        moves = rectified(self.embed_moves, moves.to(weight.dtype))
        for exchange in self.exchanges:
            positions, moves = exchange(positions, moves, owners)
        if is_fused(self.position_head[0]):
            of_positions = self.position_head[2](rectified(self.position_head[0], positions))
        else:
            of_positions = self.position_head(positions)
        values, redeal_logits = of_positions.unbind(1)
        logits = weight.new_zeros(len(positions), self.rules.num_actions)
        logits[owners, actions] = self.move_head(moves).squeeze(1)
        logits[:, self.rules.redeal_action] = redeal_logits
        return logits, values


class OneChainNetwork(ChainNetwork):
    """Sees only each move's own chain. It shows how much the rest of the line is worth."""

    whole_line = False
