"""The planes after each legal fill: compiled, and in torch, which runs anywhere and exports.

The planes do not show every rule, so these may make moves that the mask bars.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gaps_env.compiled import (
    FIRST_SUIT_PLANE,
    GAP_PLANE,
    LOCKED_PLANE,
    borrow,
    kernel,
    local_array,
    routine,
)

from .layout import SUIT_PLACES, WANTED, find_cards
from .wiring import fill_actions, follow, is_static, read_wiring

_CELLS = 64
_MOST_FILLS = 16  # four gaps in the first column, each for four 2s


class Afterstates(NamedTuple):
    planes: Tensor  # (fills, 19, 4, ranks)
    parents: Tensor  # (fills,)
    actions: Tensor  # (fills,). An exported graph also has fills of nothing, marked as the redeal.


def compiled_afterstates(planes: Tensor, fixed_suits: bool) -> Afterstates | None:
    """Planes that show no position give None."""
    flat = planes.flatten(2).contiguous().numpy()
    after = np.empty((_MOST_FILLS * len(flat), *flat.shape[1:]), np.uint8)
    fills = np.empty((2, len(after)), np.int64)
    count = write_afterstates(flat, fixed_suits, fill_actions(planes.shape[3]), after, fills)
    if count < 0:
        return None
    boards = torch.from_numpy(after[:count]).unflatten(2, planes.shape[2:])
    return Afterstates(boards, *torch.from_numpy(fills[:, :count]))


@kernel
def write_afterstates(
    planes: np.ndarray, fixed_suits: bool, actions: np.ndarray, after: np.ndarray, fills: np.ndarray
) -> int:
    """Return the number of fills, or -1."""
    planes, after = borrow(planes), borrow(after)
    places = local_array(_CELLS, np.int64)
    cell_at = local_array(_CELLS, np.int64)
    ranks = planes.shape[2] // 4
    count = 0
    for board in range(len(planes)):
        if not find_cards(planes[board], places, cell_at):
            return -1
        for gap in range(4 * ranks):
            if places[gap + 1]:
                continue
            row, column = divmod(gap, ranks)
            for suit in range(4 if column == 0 else int(places[gap] > 0)):
                card = places[gap] + 1 if column else suit * SUIT_PLACES + 1
                source = cell_at[card] - 1
                if source < 0:
                    continue
                new = after[count]
                for plane in range(len(new)):
                    for cell in range(np.uint64(4 * ranks)):
                        new[plane, cell] = planes[board, plane, cell]
                    new[plane, gap] = planes[board, plane, source]
                    new[plane, source] = planes[board, plane, gap]
                for changed in (row, source // ranks):
                    _lock(new, changed, ranks, fixed_suits)
                fills[0, count] = board
                fills[1, count] = actions[row, column, suit]
                count += 1
    return count


@routine
def _lock(planes: np.ndarray, row: int, ranks: int, fixed_suits: bool) -> None:
    first = row * ranks
    suit = row
    for other in range(0 if fixed_suits else 4):
        if planes[FIRST_SUIT_PLANE + other, first]:
            suit = other
    is_locked = True
    for column in range(ranks):
        is_locked &= column < ranks - 1 and planes[column, first + column] != 0
        is_locked &= planes[FIRST_SUIT_PLANE + suit, first + column] != 0
        planes[LOCKED_PLANE, first + column] = is_locked


def afterstates_of(planes: Tensor, fixed_suits: bool) -> Afterstates:
    ranks = planes.shape[3]
    wiring = read_wiring(planes)
    area = 4 * ranks
    cells = torch.arange(area, device=planes.device)
    gaps = (wiring.gaps.long() - 1) % area
    wanted = follow(wiring.wires, wiring.gaps)[:, :, WANTED, None] * (cells[:4] == 0)
    cards = torch.where(gaps[:, :, None] % ranks == 0, wiring.twos[:, None], wanted).flatten()
    slots = (torch.ones_like(cards).cumsum(0) - 1) if is_static() else cards.nonzero().flatten()
    moved = follow(cards, slots)
    source = (moved[:, None] + area - 1) % area
    target = follow(gaps.flatten(), slots // 4)[:, None]
    order = torch.where(cells == source, target, torch.where(cells == target, source, cells))
    parents = slots // _MOST_FILLS
    after = follow(planes.flatten(2), parents)
    after = after.gather(2, order[:, None].expand_as(after)).unflatten(2, (4, ranks))
    parts = after[:, :LOCKED_PLANE], _locked(after, fixed_suits), after[:, LOCKED_PLANE + 1 :]
    by_slot = torch.tensor(fill_actions(ranks).flatten().tolist(), device=planes.device)
    actions = follow(by_slot, 4 * target[:, 0] + slots % 4)
    redeal = int(fill_actions(ranks).max()) + 1
    return Afterstates(torch.cat(parts, 1), parents, torch.where(moved > 0, actions, redeal))


def _locked(planes: Tensor, fixed_suits: bool) -> Tensor:
    ranks, suits = planes.shape[3], planes[:, FIRST_SUIT_PLANE:GAP_PLANE].int()
    diagonal = torch.eye(FIRST_SUIT_PLANE, ranks, device=planes.device).int()
    of_rows = diagonal[:4, :4, None] if fixed_suits else suits[:, :, :, :1]
    has_rank = (planes[:, :FIRST_SUIT_PLANE].int() * diagonal[:, None]).sum(1, dtype=torch.int32)
    breaks = 1 - has_rank * (suits * of_rows).sum(1, dtype=torch.int32)
    return (breaks.cumsum(2) == 0).to(planes.dtype)[:, None]
