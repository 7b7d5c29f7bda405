"""The network that reads only the grid. It is plain torch, and knows only how cells are wired."""

from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from gaps_env import Rules
from gaps_env.compiled import GAP_PLANE, LOCKED_PLANE, REDEALS_PLANE

from .exchange import Exchange
from .wires.layout import DESTINATION, WANTED, WIRES
from .wires.wiring import check_planes, fill_actions, follow, is_static, read_wiring

_INPUTS = 64
KINDS = 13  # of cards with the gap, and of columns
TAPS = 10  # cells that the first layer reads along a wire
PATH = 8  # cells that a move reads: its gap, its card, the card which that cell wants, and so on


class Layout(NamedTuple):
    """Loose cells are numbered from 1 through the whole batch, and 0 stands for none."""

    wires: Tensor  # (1 + cells, len(WIRES))
    paths: Tensor  # (moves, PATH)
    owners: Tensor  # (moves,): the index of each move's position
    actions: Tensor  # (moves,)
    row_ends: Tensor  # (batch, 4, 2): a row's first loose cell, and its last cell
    gaps: Tensor  # (batch, 4)


class GridNetwork(nn.Module):
    """A network on the planes that is told the move rule.

    It maps `planes`, `uint8 (batch, 19, 4, ranks)`, to logits, `float32 (batch, actions)`, and
    values, `float32 (batch,)`.

    Cells read each other along wires. A move then reads its cells, and moves and the position read
    each other. No weight belongs to a row, a suit or a size of board.

    Args:
        rules: The rules to play under. By default those of the standard game.
        width: The number of units for each cell.
        layers: How many times the cells read each other.
    """

    observation = "planes"
    # It makes few steps in minutes, so it needs more updates from each.
    ppo_defaults: ClassVar = {
        "envs": 512,
        "batch_size": 1024,
        "learning_rate": 0.007,
        "gae_lambda": 0.7,
    }

    def __init__(self, rules: Rules | None = None, width: int = 16, layers: int = 2) -> None:
        super().__init__()
        self.rules, self.sizes = rules or Rules(), {"width": width, "layers": layers}
        wide = 3 * width
        self.embed_cells = nn.Linear(_INPUTS, width, bias=False)
        # They have no bias, so that cell 0 stays all zeros.
        self.convolutions = nn.ModuleList(
            nn.Linear(len(WIRES) * width, width, bias=False) for _ in range(layers)
        )
        self.embed_moves = nn.Linear(PATH * width, wide)
        self.embed_rows = nn.Linear(2 * width, 2 * width)
        self.embed_position = nn.Linear(wide + 8, wide)
        self.exchanges = nn.ModuleList(Exchange(wide) for _ in range(2))
        self.position_layer = nn.Linear(wide, wide)
        self.move_head, self.position_head = nn.Linear(wide, 1), nn.Linear(wide, 2)
        with torch.no_grad():
            self.embed_cells.weight.normal_(0, 0.25)
            self.move_head.weight *= 0.1
        bits = torch.arange(2**TAPS)[:, None] >> torch.arange(TAPS) & 1
        self.bits = nn.Buffer(bits.to(torch.get_default_dtype()), persistent=False)
        self.one_hot = nn.Buffer(torch.eye(KINDS), persistent=False)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        planes = check_planes(planes)
        layout, inputs = self._read(planes)
        cells = self.embed_cells(inputs).relu_()
        cells = cells * (layout.wires[:, :1] > 0)  # cell 0 stands for none
        wires = layout.wires.long()  # the backward pass is quicker with these
        for convolution in self.convolutions:
            cells = cells + convolution(follow(cells, wires).flatten(1)).relu_()
        of_moves, of_positions = self._read_moves(cells, layout, planes[:, REDEALS_PLANE, 0, 0])

        values, redeal_logits = self.position_head(of_positions).unbind(1)
        move_logits = self.move_head(of_moves).flatten()
        count = Rules(ranks=planes.shape[3]).redeal_action
        logits = move_logits.new_zeros((planes.shape[0] + 1) * count)
        logits = logits.scatter(0, layout.owners * count + layout.actions, move_logits)
        return torch.cat([logits.view(-1, count)[:-1], redeal_logits[:, None]], 1), values

    def _read(self, planes: Tensor) -> tuple[Layout, Tensor]:
        """The layout, and the inputs of its cells."""
        batch, ranks = planes.shape[0], planes.shape[3]
        wiring = read_wiring(planes)
        # Locked cards are done with, and leaving them out saves a quarter of the work.
        is_loose = pad((planes[:, LOCKED_PLANE] == 0).flatten().int(), (1, 0))
        kept = _chosen(is_loose, first=1)
        new_number = wiring.wires[:, 0] if is_static() else is_loose.cumsum(0, dtype=torch.int32)
        new_number = new_number * is_loose
        wires = follow(new_number, follow(wiring.wires, kept))
        runs = planes[:, LOCKED_PLANE].long().sum(2, keepdim=True)
        inputs = self._read_cells(planes, wiring.heights, runs, kept, wires)

        grid, gaps = new_number[1:].view(batch, 4, ranks), follow(new_number, wiring.gaps)
        row_ends = torch.cat([grid.gather(2, runs), grid[:, :, -1:]], 2)
        # A gap in the first column has a move for each 2, and any other at most one.
        places = (wiring.gaps[:, :, None].long() - 1) % (4 * ranks)
        rows, columns = places // ranks, places % ranks
        suits = torch.arange(4, device=planes.device)
        wanted = wires[:, WANTED].contiguous()
        cards = torch.where(
            columns == 0,
            follow(new_number, wiring.twos)[:, None],
            follow(wanted, gaps)[:, :, None] * (suits == 0),
        )
        is_move = ((columns == 0) | (cards > 0)).flatten()
        moves = _chosen(is_move)
        path = [follow(gaps.flatten(), moves // 4), follow(cards.flatten(), moves)]
        while len(path) < PATH:
            path.append(follow(wanted, path[-1]))
        # What is no move belongs to a spare position, which nothing reads.
        owners = torch.where(follow(is_move, moves), moves // 16, batch)
        fills = torch.tensor(fill_actions(ranks).tolist(), device=planes.device)
        actions = follow(fills[rows, columns, suits].flatten(), moves)
        return Layout(wires, torch.stack(path, 1), owners, actions, row_ends, gaps), inputs

    def _read_cells(
        self, planes: Tensor, heights: Tensor, runs: Tensor, kept: Tensor, wires: Tensor
    ) -> Tensor:
        """Ranks and columns count from the King's end."""
        ranks = planes.shape[3]

        def of_kept(values: Tensor) -> Tensor:
            return follow(pad(values.expand_as(planes[:, 0]).flatten().int(), (1, 0)), kept)

        def along(wire: int, marks: Tensor) -> Tensor:
            """The marks of a cell and of the next ones on a wire, gathered as bits by doubling."""
            ends, reach = wires[:, wire].contiguous(), 1
            while reach < TAPS:
                marks = marks + follow(marks, ends) * 2**reach
                ends, reach = follow(ends, ends), 2 * reach
            return follow(self.bits, marks % 2**TAPS)

        columns, redeals = torch.arange(ranks, device=planes.device), planes[:, REDEALS_PLANE].int()
        is_gap, heights = planes[:, GAP_PLANE] != 0, heights.view(-1, 4, ranks)
        flags = (
            ((heights == 0) & ~is_gap) + 2 * (columns == 0) + 4 * (redeals == 0) + 8 * (redeals > 1)
        )
        inputs = [
            follow(
                self.one_hot,
                of_kept(torch.where(is_gap, KINDS - 1, ranks - 2 - heights)),
            ),
            follow(self.one_hot, of_kept(ranks - 1 - columns)),
            follow(self.bits[:, :8].contiguous(), of_kept(flags)),
            along(DESTINATION, of_kept(is_gap)),
            along(WANTED, of_kept(columns == runs)),
            along(WANTED, (wires[:, WANTED] > 0).int()),
        ]
        return torch.cat(inputs, 1)

    def _read_moves(self, cells: Tensor, layout: Layout, redeals: Tensor) -> tuple[Tensor, Tensor]:
        moves = self.embed_moves(follow(cells, layout.paths.long()).flatten(1)).relu_()
        rows = self.embed_rows(follow(cells, layout.row_ends.long()).flatten(2)).relu_()
        rounds = follow(self.one_hot[:, :8], redeals.int().clamp(max=3))
        parts = [rows.sum(1) / 2, follow(cells, layout.gaps.long()).sum(1) / 2, rounds]
        positions = pad(self.embed_position(torch.cat(parts, 1)).relu_(), (0, 0, 0, 1))
        for exchange in self.exchanges:
            positions, moves = exchange(positions, moves, layout.owners)
        return moves, self.position_layer(positions[:-1]).relu_()


def _chosen(marks: Tensor, first: int = 0) -> Tensor:
    """The indices of the marks, after `first` zeros."""
    if is_static():
        return torch.arange(marks.shape[0], device=marks.device)
    return pad(marks.nonzero().flatten(), (first, 0))
