"""A network on the planes that is cheap enough to guide a search."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from gaps_env.rules import Rules

from .fusion import can_fuse, is_fused, rectified, rectified_sums
from .graph_inputs import read_graph
from .graph_kernel import FACTS, ROW_KINDS, Graph, compiled_graph
from .layout import WANTED, WIRES
from .wiring import check_planes, fill_actions, follow, is_static

_FINE = 1 / 16  # a beam turns on small differences of value, which need small steps to learn


class GraphNetwork(nn.Module):
    """Maps `planes`, `(batch, 19, 4, ranks)`, to logits `(batch, actions)` and values `(batch,)`.

    Each cell looks its facts up in a table, and then reads others along wires. No weight belongs
    to a row, a suit or a size of board.
    """

    observation = "planes"

    def __init__(self, rules: Rules | None = None, width: int = 16, layers: int = 3) -> None:
        super().__init__()
        self.rules, self.sizes = rules or Rules(), {"width": width, "layers": layers}
        wide = 2 * width
        self.facts = nn.Parameter(0.1 * torch.randn(sum(FACTS), width))
        self.convolutions = nn.ModuleList(
            nn.Linear(len(WIRES) * width, width, bias=False) for _ in range(layers)
        )
        self.embed_cells = nn.Linear(width, wide, bias=False)
        self.embed_rows, self.embed_gaps = nn.Linear(width, wide), nn.Linear(width, wide)
        self.row_kinds = nn.Parameter(0.1 * torch.randn(ROW_KINDS, wide))
        self.position_layer = nn.Linear(3 * wide, 2 * wide)
        self.to_moves, self.embed_moves = nn.Linear(2 * wide, wide), nn.Linear(2 * width, wide)
        self.position_head, self.move_head = nn.Linear(2 * wide, 2), nn.Linear(wide, 1)
        self.stuck_rows = nn.Parameter(torch.zeros(ROW_KINDS))

    @property
    def repeats_in_float32(self) -> bool:
        """Fused layers add in one order, whatever the batch and the CPU."""
        return all(can_fuse(times * self.sizes["width"]) for times in (1, 4))

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        planes = check_planes(planes)
        graph = compiled_graph(planes) if planes.is_cpu and not is_static() else None
        graph, ranks = graph or read_graph(planes), planes.shape[3]
        cells = pad(rectified_sums(self.facts, graph.facts), (0, 0, 1, 0))
        for convolution in self.convolutions:
            cells = rectified(convolution, cells, graph.wires, residual=True)
        positions = self._read_positions(cells, graph)
        values, redeal_logits = self._head(self.position_head, positions).unbind(1)

        is_first = graph.places % ranks == 0
        wanted = follow(graph.wires, graph.gaps)[:, :, WANTED]
        # A redeal keeps only the runs, so nothing else may sway the value of a stuck board.
        of_runs = sum(follow(self.stuck_rows, graph.rows).unbind(1)) / 4
        values = torch.where((is_first | (wanted > 0)).int().sum(1) > 0, values * _FINE, of_runs)
        cards = torch.where(is_first[:, :, None], graph.twos[:, None], wanted[:, :, None])
        fill_logits = self._judge_fills(cells, positions, graph, cards)
        return torch.cat([fill_logits, redeal_logits[:, None]], 1), values

    def _read_positions(self, cells: Tensor, graph: Graph) -> Tensor:
        kinds = self.row_kinds, graph.rows.flatten()
        rows = rectified(self.embed_rows, cells, graph.fronts.reshape(-1, 1), kinds)
        gaps = rectified(self.embed_gaps, cells, graph.gaps.reshape(-1, 1))
        fours = torch.arange(rows.shape[0], dtype=torch.int32, device=cells.device).view(-1, 4)
        parts = [
            rectified_sums(rectified(self.embed_cells, cells), graph.members) / 8,
            rectified_sums(rows, fours) / 2,
            rectified_sums(gaps, fours) / 2,
        ]
        return rectified(self.position_layer, torch.cat(parts, 1))

    def _judge_fills(self, cells: Tensor, positions: Tensor, graph: Graph, cards: Tensor) -> Tensor:
        """`cards`, `(batch, 4, 4)`, are the cells that would fill each gap, by the suit of a 2."""
        batch, area = graph.members.shape
        pairs = torch.stack([graph.gaps[:, :, None].expand_as(cards), cards], 3).flatten(0, 2)
        owners = torch.arange(batch, dtype=torch.int32, device=cells.device)[:, None].expand(-1, 16)
        context = rectified(self.to_moves, positions), owners.flatten()
        logits = self._head(self.move_head, rectified(self.embed_moves, cells, pairs, context))
        places = graph.places.long()[:, :, None].expand_as(cards)
        by_cell = logits.new_zeros(batch, area, 4).scatter(1, places, logits.view(-1, 4, 4))
        of_actions = np.unique(fill_actions(area // 4), return_index=True)[1].tolist()
        return by_cell.flatten(1).index_select(1, torch.tensor(of_actions, device=cells.device))

    def _head(self, layer: nn.Linear, inputs: Tensor) -> Tensor:
        """Torch's order of adding varies, but in doubles that never shows in a float."""
        if torch.is_grad_enabled() or not is_fused(self.embed_cells):
            return layer(inputs)
        return linear(inputs.double(), layer.weight.double(), layer.bias.double()).float()
