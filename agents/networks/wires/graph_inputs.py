"""The graph network's inputs in torch, which runs anywhere and exports."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from gaps_env.compiled import FIRST_SUIT_PLANE, GAP_PLANE, LOCKED_PLANE, REDEALS_PLANE

from .graph_kernel import EDGE, FIRST_ROWS, GAP, Graph
from .layout import WIRES
from .wiring import follow, is_static, read_wiring

_LEFT, _RIGHT, _WANTED, _DESTINATION = map(WIRES.index, ("left", "right", "wanted", "destination"))


def read_graph(planes: Tensor) -> Graph:
    batch, ranks, wiring = planes.shape[0], planes.shape[3], read_wiring(planes)
    wires = wiring.wires.T.contiguous()
    numbers = torch.arange(ranks, dtype=torch.int32, device=planes.device)

    def by_cell(values: Tensor) -> Tensor:
        return pad(values.int().expand(batch, 4, ranks).flatten(), (1, 0))

    def along(wire: int, marks: Tensor, doublings: int) -> Tensor:
        """The sum of the marks of a cell and of the next ones on a wire."""
        ends = wires[wire]
        for _ in range(doublings):
            marks, ends = marks + follow(marks, ends), follow(ends, ends)
        return marks

    suit_planes = planes[:, FIRST_SUIT_PLANE:GAP_PLANE].int()
    suits = suit_planes[:, 1] + 2 * suit_planes[:, 2] + 3 * suit_planes[:, 3]
    runs = planes[:, LOCKED_PLANE].int().sum(2, keepdim=True, dtype=torch.int32)
    runs_of_suits = (suit_planes[:, :, :, 0] * runs[:, None, :, 0]).sum(2, dtype=torch.int32)
    own_run = by_cell(runs_of_suits.gather(1, suits.flatten(1).long()).view(batch, 4, ranks))
    redeals = planes[:, REDEALS_PLANE, :1, :1].int().clamp(max=2)
    height, column, run = (
        by_cell(wiring.heights.view(-1, 4, ranks)),
        by_cell(numbers),
        by_cell(runs),
    )
    is_gap, suit, is_cell = by_cell(planes[:, GAP_PLANE]), by_cell(suits), wires[0].clamp(max=1)
    is_two = (height == 0).int() * (is_cell - is_gap)

    def or_gap(of_cards: Tensor, of_gaps: int) -> Tensor:
        return of_cards + is_gap * (of_gaps - of_cards)

    kind = or_gap(ranks - 2 - height, GAP)
    left_kind = follow(pad(kind[1:], (1, 0), value=EDGE), wires[_LEFT])
    suit = or_gap(suit, 4)
    is_same_suit = (follow(suit, wires[_LEFT]) == suit) & (column > 0)
    is_home = (suit == by_cell(suits[:, :, :1])) & (run > 0)
    home = or_gap((own_run > 0).int() + is_home, 3)
    # Counters in fields of bits: the cells on the way, the fronts among them, and how it ends.
    ending = (left_kind == 0) + 2 * (left_kind == GAP).int() + 3 * (left_kind == EDGE).int()
    onwards = along(_WANTED, is_cell * (1 + 32 * (column == run).int() + 1024 * ending), 4)
    start = (wires[_DESTINATION] == 0) * (1 + is_two + 2 * is_gap)
    backwards = along(_DESTINATION, is_cell * (1 + 32 * start), 4)
    follows = (wires[_WANTED] == wires[0]).int() * is_cell
    blocks = []
    for wire, links in ((_LEFT, follows), (_RIGHT, follow(follows, wires[_RIGHT]))):
        length = links
        for _ in range(3):
            length = links * (1 + follow(length, wires[wire]))
        blocks.append(length)
    onward_length = onwards % 32
    onward_fronts = (onwards // 32 % 32).clamp(max=3)
    onward_ending = onwards // 1024
    backward_length = backwards % 32
    backward_start = backwards // 32
    facts = [
        kind * 13 + ranks - 1 - column,
        (left_kind * 13 + kind) * 2 + is_same_suit,
        (column - run) * 13 + or_gap(height - own_run, GAP),
        (home * 2 + (run > 0)) * 25 + 12 + column - height,
        (onward_length * 4 + onward_ending) * 4 + onward_fronts,
        backward_length * 4 + backward_start,
        (is_two * 2 + (column == 0)) * 3 + by_cell(redeals),
        blocks[0] * 5 + blocks[1],
    ]
    is_loose = (column >= run) * is_cell
    table_rows = torch.stack([a * is_loose + b for a, b in zip(facts, FIRST_ROWS, strict=True)], 1)
    # Leaving out the locked cards saves work, but the shapes of an exported graph are fixed.
    kept = wires[0, 1:] if is_static() else is_loose.nonzero().flatten()
    number = is_loose * (wires[0] if is_static() else is_loose.cumsum(0, dtype=torch.int32))
    return Graph(
        follow(number, follow(wiring.wires, pad(kept, (1, 0)))),
        follow(table_rows, kept),
        number[1:].view(batch, 4 * ranks),
        (13 * redeals + ranks - 1 - runs).flatten(1),
        follow(((wires[_WANTED] > 0) | (column == 0)).int(), wiring.gaps).sum(1),
    )
