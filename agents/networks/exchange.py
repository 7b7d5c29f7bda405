"""The layer in which a position and its moves read each other."""

import torch
from torch import Tensor, nn


class Exchange(nn.Module):
    """The position reads the sum of its moves, and then each move reads the position."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.to_position = nn.Linear(2 * width, width)
        self.to_moves = nn.Linear(width, width, bias=False)
        self.within_move = nn.Linear(width, width)

    def forward(self, positions: Tensor, moves: Tensor, owners: Tensor) -> tuple[Tensor, Tensor]:
        pooled = torch.zeros_like(positions).scatter_add_(
            0, owners[:, None].expand_as(moves), moves
        )
        positions = positions + self.to_position(torch.cat([positions, pooled.div_(3)], 1)).relu_()
        context = self.to_moves(positions).index_select(0, owners)
        return positions, moves + self.within_move(moves).add_(context).relu_()
