"""The networks on hand-made features of each move."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gaps_env import Rules
from gaps_env.compiled import MOVE_FEATURES, POSITION_FEATURES, describe

from .exchange import Exchange
from .inputs import untraced


class Features(NamedTuple):
    """Of some positions and their legal moves. A move has its position's index, and its action."""

    positions: np.ndarray
    moves: np.ndarray
    owners: np.ndarray
    actions: np.ndarray


class ChainNetwork(nn.Module):
    """Scores each legal move from its chain features, in the light of the other legal moves.

    It maps `cards`, `uint8 (batch, 4 * ranks + 1)`, to logits, `float32 (batch, actions)`, and
    values, `float32 (batch,)`.

    Args:
        rules: The rules under which the features are computed.
        width: The number of units for each move, and for the position.
        layers: The number of hidden layers. In all but the first, moves and position read each
            other.
    """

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
        return self.score_features(untraced(self.features_of)(cards.cpu().numpy()))

    def features_of(self, cards: np.ndarray) -> Features:
        """The half of `forward` that no weight changes."""
        return Features(*describe(cards, self.rules, self.whole_line, torch.get_num_threads()))

    def score_features(self, features: Features) -> tuple[Tensor, Tensor]:
        weight = self.move_head.weight
        positions, moves, owners, actions = (
            torch.from_numpy(array).to(weight.device) for array in features
        )
        positions = self.embed_position(positions.to(weight.dtype)).relu_()
        moves = self.embed_moves(moves.to(weight.dtype)).relu_()
        for exchange in self.exchanges:
            positions, moves = exchange(positions, moves, owners)
        values, redeal_logits = self.position_head(positions).unbind(1)
        logits = weight.new_zeros(len(positions), self.rules.num_actions)
        logits[owners, actions] = self.move_head(moves).squeeze(1)
        logits[:, self.rules.redeal_action] = redeal_logits
        return logits, values


class OneChainNetwork(ChainNetwork):
    """A `ChainNetwork` that sees only each move's own chain, and not the line that follows it.

    It takes the same arguments, and shows how much the rest of the line is worth.
    """

    whole_line = False
