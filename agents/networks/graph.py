"""A network on the planes that is cheap enough to guide a search."""

from typing import Any, ClassVar

import numpy as np
import torch
from numpy.polynomial.legendre import legvander
from torch import Tensor, nn
from torch.nn.functional import pad

from gaps_env import Rules
from gaps_env.compiled import LOCKED_PLANE

from .compiled.graph_pass import Pooled, compiled_pass
from .compiled.lanes import LANES
from .wires.afterstates import afterstates_of, compiled_afterstates
from .wires.graph_inputs import read_graph
from .wires.graph_kernel import FACTS, ROW_KINDS, compiled_graph
from .wires.layout import WIRES
from .wires.wiring import check_planes, follow, is_static

_VALUE_SCALE = 1 / 8  # A beam turns on small differences of value, which need small steps to learn.
_POOLING_SCALE = 1 / 8  # This brings a sum over the cells near to one.
_TERMS = 5  # A stuck row's features are a polynomial in its run's length, with so many terms.
_STUCK_BASIS_GAIN = 4  # A larger basis makes the values of stuck boards learn faster.
_SHARPNESS = 64  # A move that gains one unit of value gets this logit.


class GraphNetwork(nn.Module):
    """Maps `planes`, `(batch, 19, 4, ranks)`, to logits `(batch, actions)` and values `(batch,)`.

    Each cell looks its facts up in a table, and then reads others along wires. A move is judged by
    the board after it. No weight belongs to a row, a suit or a size of board.

    Args:
        rules: The game that it plays, by default the standard one.
        width: The units of each cell. Only the default, 16, has a compiled pass.
        layers: The number of residual layers, 6 by default.
    """

    observation = "planes"
    ppo_defaults: ClassVar = {
        "envs": 256,
        "rollout_steps": 8,
        "batch_size": 256,
        "learning_rate": 0.008,
        "gae_lambda": 0.7,
        "entropy_weight": 0.0,
        # Logits are large multiples of values, so the policy's gradient would drown the values'.
        "value_weight": 600.0,
        # A logit is what a move gains. With right values the best move gains nothing, if no
        # discount or skipped move stands between the two boards.
        "logit_weight": 0.75,
        "gamma": 1.0,
        "skip_forced": False,
    }
    curves: Tensor

    def __init__(self, rules: Rules | None = None, width: int = 16, layers: int = 6) -> None:
        super().__init__()
        self.rules, self.sizes = rules or Rules(), {"width": width, "layers": layers}
        self.facts = nn.Parameter(0.1 * torch.randn(sum(FACTS), width))
        self.mixes = nn.Parameter(0.4 * torch.randn(layers, len(WIRES), width))
        self.layers = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(layers))
        self.embed_cells = nn.Linear(width, 2 * width, bias=False)
        self.row_kinds = nn.Parameter(0.1 * torch.randn(ROW_KINDS, 2 * width))
        self.position_layer = nn.Linear(2 * width, 2 * width, bias=False)
        self.value_head = nn.Linear(2 * width, 1, bias=False)
        self.stuck_rows = nn.Parameter(0.03 * torch.randn(3 * _TERMS, 2 * width))
        # Few boards are stuck, so a free value for each length of a run would be mostly noise.
        curves = torch.from_numpy(legvander(np.linspace(-1, 1, 13), _TERMS - 1)).to(
            self.facts.dtype
        )
        self.register_buffer(
            "curves", torch.block_diag(*[_STUCK_BASIS_GAIN * curves] * 3), persistent=False
        )
        self.locked_weight = nn.Parameter(torch.ones(1))

    @property
    def repeats_in_float32(self) -> bool:
        """Compiled values are added up in one order, whatever the batch."""
        return self.sizes["width"] == LANES and self._has_plain_layers()

    def _has_plain_layers(self) -> bool:
        """The compiled pass reads their weights, so it would miss a subclass's code or a hook."""
        layers: list[Any] = [*self.layers, self.embed_cells, self.position_layer, self.value_head]
        return all(
            type(layer) is nn.Linear
            and layer.bias is None
            and not (layer._forward_hooks or layer._forward_pre_hooks or layer._backward_hooks)
            for layer in layers
        )

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        planes = check_planes(planes)
        batch, _, _, ranks = planes.shape
        fixed_suits = self.rules.fixed_suits
        after = compiled_afterstates(planes, fixed_suits) if _can_compile(planes) else None
        after = after or afterstates_of(planes, fixed_suits)
        boards = torch.cat([planes, after.planes])
        values = self.values_only(boards)
        locked = boards[:, LOCKED_PLANE].flatten(1).sum(1, dtype=torch.int32)
        worth = values + self.locked_weight * locked / (4 * ranks - 4)
        gains = worth[batch:] - follow(worth, after.parents)
        actions = Rules(ranks=ranks).num_actions
        logits = gains.new_zeros(batch * actions)
        logits = logits.scatter(0, after.parents * actions + after.actions, _SHARPNESS * gains)
        # Where the redeal is a choice, it counts as no gain and no loss.
        return pad(logits.view(batch, actions)[:, :-1], (0, 1)), values[:batch]

    def values_only(self, planes: Tensor) -> Tensor:
        """`(batch,)`, at a quarter of the cost."""
        planes = check_planes(planes)
        can_compile = _can_compile(planes)
        fits = can_compile and self.repeats_in_float32 and self.facts.dtype == torch.float32
        passed = compiled_pass(planes, self._as_matrices()) if fits else None
        if passed and not torch.is_grad_enabled():
            return passed[0]
        sums, rows, live_gaps = passed[1] if passed else self._pool(planes, can_compile)
        positions = self.position_layer(_POOLING_SCALE * sums) + follow(self.row_kinds, rows).sum(1)
        # A redeal keeps only the runs, so nothing else may sway the value of a stuck board.
        of_runs = follow(self.curves @ self.stuck_rows, rows).sum(1)
        hidden = torch.where(live_gaps[:, None] > 0, positions, of_runs).relu()
        return _VALUE_SCALE * self.value_head(hidden)[:, 0]

    def _pool(self, planes: Tensor, can_compile: bool) -> Pooled:
        graph = (compiled_graph(planes) if can_compile else None) or read_graph(planes)
        cells = pad(follow(self.facts, graph.facts).sum(1).relu(), (0, 0, 1, 0))
        for mix, layer in zip(self.mixes, self.layers, strict=True):
            cells = cells + layer((follow(cells, graph.wires) * mix).sum(1)).relu()
        sums = follow(self.embed_cells(cells).relu(), graph.members).sum(1)
        return Pooled(sums, graph.rows, graph.live_gaps)

    def _as_matrices(self) -> tuple[Tensor, ...]:
        layers: list[Any] = [*self.layers, self.embed_cells]
        return (
            self.facts,
            self.mixes,
            torch.cat([layer.weight for layer in layers]).view(-1, LANES, LANES).mT,
            self.row_kinds,
            self.position_layer.weight.T * _POOLING_SCALE,
            self.value_head.weight[0] * _VALUE_SCALE,
            self.curves @ self.stuck_rows,
        )


def _can_compile(planes: Tensor) -> bool:
    return planes.is_cpu and not is_static()
