"""A network on the planes that is told no rule. It is plain torch: copy this file, and change it.

It knows the grid's layout: which cells are neighbours, and which cell each action fills. It knows
nothing of what a plane means. From its own games, attention learns which cell an action takes its
card from. A small recurrent network then passes messages between neighbours, and along attention.
"""

from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from gaps_env import InputError, Rules

_PLANES, _MOST_COLUMNS = 19, 13
_KEY_WIDTH = 16
_SHARPNESS = 4  # Scores that move faster than their weights let attention settle early.
_POOLING_SCALE = 1 / 16  # This brings a sum over the cells near to one.
_RULE_WEIGHT = 0.1
_RULE_EXAMPLES = 64  # So many moves of each minibatch are enough to teach the rule.


class Layout(NamedTuple):
    """All that it is told. Cells are numbered from 1, and cell 0 is "nowhere".

    Nowhere holds only zeros. It lies beyond the ends of each row, and an action that takes no card
    attends to it.
    """

    columns: Tensor  # of each cell, from 1
    neighbours: Tensor  # the cells on its left and right
    targets: Tensor  # the cell that each action fills
    slots: Tensor  # 0 to 3 for the four actions of a row's first cell, and 4 for the others


class AttentionNetwork(nn.Module):
    """A network on the planes that is told no rule.

    It maps `planes`, `uint8 (batch, 19, 4, ranks)`, to logits, `float32 (batch, actions)`, and
    values, `float32 (batch,)`.

    Args:
        rules: They are only noted. The same weights play any size of board.
        width: The size of each cell's state.
        ticks: How many times the same weights update that state. It may change after training.
    """

    observation = "planes"
    ppo_defaults: ClassVar = {
        "envs": 256,
        "batch_size": 256,
        "entropy_weight": 0.04,
        "value_weight": 15.0,
        "skip_forced": False,  # The next board must show what one move did.
    }

    def __init__(self, rules: Rules | None = None, width: int = 16, ticks: int = 6) -> None:
        super().__init__()
        if type(ticks) is not int or not 0 <= ticks <= 1000:
            raise InputError(f"ticks must be a whole number from 0 to 1000, not {ticks!r}")
        self.rules = rules or Rules()
        self.sizes = {"width": width}
        self.ticks = ticks

        self.query = nn.Parameter(0.01 * torch.randn(2 * _PLANES, _KEY_WIDTH))
        self.slot_query = nn.Parameter(0.1 * torch.randn(5, _KEY_WIDTH))
        self.key = nn.Parameter(0.15 * torch.randn(_PLANES, _KEY_WIDTH))
        self.embed_planes = nn.Parameter(0.15 * torch.randn(_PLANES + 1, width))
        self.embed_column = nn.Parameter(0.1 * torch.randn(_MOST_COLUMNS + 1, width))
        self.tick = nn.Linear(5 * width, width, bias=False)
        self.to_summary = nn.Linear(width, 2 * width)
        self.summarise = nn.Linear(2 * width, 2 * width)
        self.value_and_redeal = nn.Linear(2 * width, 2)
        self.from_source = nn.Linear(width, width, bias=False)
        self.from_target = nn.Linear(width, width, bias=False)
        self.from_summary = nn.Linear(2 * width, width)
        self.logit = nn.Linear(width, 1)
        nn.init.normal_(self.logit.weight, std=0.001)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        layout = _layout_of(planes)
        cells = self._cells(planes)
        batch, count, _ = cells.shape
        with torch.no_grad():  # Attention is hard, so only `ppo_auxiliary_loss` teaches it.
            sources = self._scores(cells, layout).max(2).indices

        # Each cell reads five: itself, both ends of attention, and its neighbours.
        own = torch.arange(count, device=cells.device).expand(batch, count)
        # A row's first cell has four actions, and so no one source.
        later_sources = sources.view(batch, 4, -1)[:, :, 4:]
        attended = _by_cell(functional.pad(later_sources, (1, 0)))
        attending = torch.zeros_like(own).scatter(1, attended, own) * (own > 0)
        links = torch.stack([own, attended, attending], 2)
        links = torch.cat([links, layout.neighbours.expand(batch, count, 2)], 2)

        attends_itself = (attended == own)[:, :, None].to(cells)
        inputs = torch.cat([cells, attends_itself], 2) @ self.embed_planes
        inputs = inputs + self.embed_column[layout.columns]
        state = inputs.relu()
        for _ in range(self.ticks):
            state = functional.relu6(inputs + self.tick(_read(state, links).flatten(2)))

        pooled = _POOLING_SCALE * self.to_summary(state).relu().sum(1)
        summary = self.summarise(pooled).relu()
        value, redeal = self.value_and_redeal(summary).unbind(1)
        moves = (
            _read(self.from_source(state), sources)
            + self.from_target(state).index_select(1, layout.targets)
            + self.from_summary(summary)[:, None]
        )
        return torch.cat([self.logit(moves.relu())[:, :, 0], redeal[:, None]], 1), value

    def ppo_auxiliary_loss(self, batch: Any) -> Tensor:
        """Teach attention what the moves did. PPO adds this scalar to its own loss.

        Args:
            batch: A minibatch of PPO's, which shows the network's own games.
        """
        fills = batch[(batch.actions != batch.rules.redeal_action).nonzero()[:_RULE_EXAMPLES, 0]]
        planes = fills.planes
        layout = _layout_of(planes)
        cells = self._cells(planes)
        steps = torch.arange(len(fills), device=cells.device)
        targets = layout.targets[fills.actions]
        scores = self._scores(cells, layout)

        # A move's source is the cell that looked most like its target looks now.
        arrived = self._cells(fills.next_planes)[steps, targets]
        sources = (cells - arrived[:, None]).abs().sum(2).argmin(1)
        played = scores[steps, fills.actions]
        loss = functional.cross_entropy(played, sources, reduction="sum")

        # Other cells look as the target did. Where the mask bars filling one, it has no source.
        looks_open = (cells[:, layout.targets] == cells[steps, targets][:, None]).all(2)
        barred = scores[looks_open & ~fills.masks[:, :-1]]
        is_source = functional.one_hot(sources, cells.shape[1])
        # Nowhere scores 0. So each true source is pushed above that, and all else below it.
        wrong = torch.cat([played * (1 - 2 * is_source), barred])
        loss = loss + functional.softplus(wrong[:, 1:]).sum()
        return _RULE_WEIGHT * loss / _RULE_EXAMPLES

    def _cells(self, planes: Tensor) -> Tensor:
        """`(batch, cells, 19)`: what each cell holds."""
        return functional.pad(planes.flatten(2).mT, (0, 0, 1, 0)).to(self.key).contiguous()

    def _scores(self, cells: Tensor, layout: Layout) -> Tensor:
        """`(batch, fills, cells)`: how much each action attends to each cell.

        A query sees only the target's neighbours. So once it has learned what an open cell takes,
        it also says what every other cell would take.
        """
        around = cells.index_select(1, layout.neighbours[layout.targets].flatten())
        queries = around.view(-1, len(layout.targets), 2 * _PLANES) @ self.query
        queries = queries + self.slot_query[layout.slots]
        return _SHARPNESS * queries @ (cells @ self.key).mT


def _layout_of(planes: Tensor) -> Layout:
    ranks = planes.shape[3]
    grid = torch.arange(1, 4 * ranks + 1, device=planes.device).view(4, ranks)
    left = functional.pad(grid[:, :-1], (1, 0))
    right = functional.pad(grid[:, 1:], (0, 1))
    return Layout(
        columns=_by_cell(grid[:1].expand(4, ranks)),
        neighbours=torch.stack([_by_cell(left), _by_cell(right)], 1),
        targets=torch.cat([grid[:, :1].expand(4, 3), grid], 1).flatten(),
        slots=torch.arange(ranks + 3, device=planes.device).clamp(max=4).repeat(4),
    )


def _by_cell(grid: Tensor) -> Tensor:
    """From `(..., 4, ranks)` to `(..., cells)`, with 0 for nowhere."""
    return functional.pad(grid.flatten(-2), (1, 0))


def _read(states: Tensor, cells: Tensor) -> Tensor:
    """The states, `(batch, cells, width)`, of the given cells of each board."""
    batch, count, width = states.shape
    first = count * torch.arange(batch, device=cells.device)
    rows = cells.flatten(1) + first[:, None]
    # `index_select` copies whole states, where `gather` would look up each number.
    return states.flatten(0, 1).index_select(0, rows.flatten()).view(*cells.shape, width)
