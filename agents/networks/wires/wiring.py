"""How the cells of a board are wired to each other, read from the `planes` observation.

The cells of a batch are numbered from 1. A wire is a vector that gives, for each cell, the cell at
its other end, or 0 for none.
"""

import functools
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from gaps_env import InputError, Rules
from gaps_env.compiled import FIRST_SUIT_PLANE, GAP_PLANE, PLANES

from .layout import SUIT_PLACES

_FIRST_GAP, _PLACES = 57, 66  # in the table of cards, where gaps come after the suits


class Wiring(NamedTuple):
    wires: Tensor  # int32 (1 + cells, len(WIRES))
    heights: Tensor  # int32 (batch, cells of a board): 0 for a 2 or a gap
    gaps: Tensor  # int32 (batch, 4): their cells
    twos: Tensor  # int32 (batch, 4): their cells, by suit


def check_planes(planes: Tensor) -> Tensor:
    if planes.ndim != 4 or planes.shape[1:3] != (PLANES, 4):
        raise InputError(f"planes have the shape (batch, 19, 4, ranks), not {tuple(planes.shape)}")
    return planes.to(torch.uint8)


@functools.cache
def fill_actions(ranks: int) -> np.ndarray:
    """By row, column and suit."""
    fill = Rules(ranks=ranks).fill_action
    return np.reshape([fill(*place) for place in np.ndindex(4, ranks, 4)], (4, ranks, 4))


def is_static() -> bool:
    """An exported graph keeps every cell and move, so that no shape depends on the boards."""
    return torch.compiler.is_exporting() or torch.jit.is_tracing()


def follow(wire: Tensor, cells: Tensor) -> Tensor:
    """What `wire`, or any other table with a row for each cell, holds for these cells."""
    return wire.index_select(0, cells.flatten()).view(*cells.shape, *wire.shape[1:])


def read_wiring(planes: Tensor) -> Wiring:
    batch, ranks, flat = planes.shape[0], planes.shape[3], planes.flatten(2)

    def numbers(count: int) -> Tensor:
        return torch.arange(count, dtype=torch.int32, device=planes.device)

    def marked(some: Tensor) -> Tensor:
        weights = torch.arange(some.shape[1], device=planes.device).to(some.dtype)
        return (some * weights[:, None]).sum(1, dtype=some.dtype).int()

    if is_static():  # ONNX does no arithmetic on bytes
        flat = flat.int()
    heights, is_gap = marked(flat[:, :FIRST_SUIT_PLANE]), flat[:, GAP_PLANE].int()
    places = torch.where(
        is_gap > 0,
        _FIRST_GAP + 2 * (is_gap.cumsum(1) - 1),
        marked(flat[:, FIRST_SUIT_PLANE:GAP_PLANE]) * SUIT_PLACES + heights + 1,
    )
    own = numbers(batch * 4 * ranks + 1)
    grid = own[1:].view(batch, 4, ranks)
    cell_at = own.new_zeros(batch, _PLACES).scatter(1, places, grid.flatten(1))
    left, right, successor, predecessor = (
        pad(ends.flatten(), (1, 0))
        for ends in (
            pad(grid[:, :, :-1], (1, 0)),
            pad(grid[:, :, 1:], (0, 1)),
            cell_at.gather(1, places + 1),
            cell_at.gather(1, places - 1),
        )
    )
    wanted, destination = follow(successor, left), follow(right, predecessor)
    # The same, judged by the card two cells to the left.
    wanted_later = follow(successor, follow(wanted, left))
    destination_later = follow(right, follow(destination, predecessor))
    near = (own, left, right, successor, predecessor)
    wires = (*near, wanted, destination, wanted_later, destination_later)
    return Wiring(
        torch.stack(wires, 1),
        heights,
        cell_at[:, _FIRST_GAP : _PLACES - 1 : 2],
        cell_at[:, 1 : 4 * SUIT_PLACES : SUIT_PLACES],
    )
