"""All that the grid network reads from a batch of planes before any weight comes in.

`grid.py` works it out in torch, which runs anywhere and exports. This kernel is many times faster.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gaps_env.compiled import (
    FIRST_SUIT_PLANE,
    GAP_PLANE,
    LOCKED_PLANE,
    REDEALS_PLANE,
    borrow,
    inline,
    kernel,
    local_array,
    routine,
)

# Each card has a place in a table. The places before a 2 and after a King stay empty.
SUIT_PLACES = 14
# Wires come in pairs that undo each other, after the one from a cell to itself.
WIRES = (
    "own",
    "left",
    "right",
    "successor",
    "predecessor",
    "wanted",
    "destination",
    "wanted_later",
    "destination_later",
)
INVERSES = (0, 2, 1, 4, 3, 6, 5, 8, 7)
KINDS = 13  # of cards with the gap, and of columns
TAPS = 10  # cells that the first layer reads along a wire
PATH = 8  # cells that a move reads: its gap, its card, the card which that cell wants, and so on
WANTED, DESTINATION = WIRES.index("wanted"), WIRES.index("destination")
MOST_MOVES = 16  # in a position: each 2 into each gap
_WIRES, _CELLS = len(WIRES), 64
_FLAGS, _RUNS = 2 * KINDS, 2 * KINDS + 8  # where these begin among the first layer's inputs


class Layout(NamedTuple):
    """Loose cells are numbered from 1 through the whole batch, and 0 stands for none."""

    wires: Tensor  # (1 + cells, len(WIRES))
    paths: Tensor  # (moves, PATH)
    owners: Tensor  # (moves,): the index of each move's position
    actions: Tensor  # (moves,)
    row_ends: Tensor  # (batch, 4, 2): a row's first loose cell, and its last cell
    gaps: Tensor  # (batch, 4)


def compiled_layout(planes: Tensor, fills: np.ndarray) -> tuple[Layout, Tensor] | None:
    """The layout, and each cell's 64 inputs as 8 bytes, with 256 times its index added to each.

    `fills[row, column, suit]` are the actions. Planes that show no position give None.
    """
    flat, batch = planes.flatten(2).contiguous().numpy(), len(planes)
    cells, moves = 1 + batch * flat.shape[2], batch * MOST_MOVES
    wires, inputs = np.empty((cells, _WIRES), np.int32), np.empty((cells, 8), np.int32)
    paths, (owners, actions) = np.empty((moves, PATH), np.int32), np.empty((2, moves), np.int64)
    row_ends, gaps = np.empty((batch, 4, 2), np.int32), np.empty((batch, 4), np.int32)
    wires[0], inputs[0] = 0, 256 * np.arange(8)
    cells, moves = lay_out(flat, fills, (wires, inputs, paths, owners, actions, row_ends, gaps))
    if not cells:
        return None
    arrays = wires[:cells], paths[:moves], owners[:moves], actions[:moves], row_ends, gaps
    return Layout(*map(torch.from_numpy, arrays)), torch.from_numpy(inputs[:cells])


@kernel
def lay_out(
    planes: np.ndarray, fills: np.ndarray, arrays: tuple[np.ndarray, ...]
) -> tuple[int, int]:
    """Return the numbers of cells and of moves, or zeros. A board's own cells count from 1 too."""
    planes, fills = borrow((planes, fills))
    wires, inputs, paths, owners, actions, row_ends, gaps = borrow(arrays)
    ranks, cells, moves = planes.shape[2] // 4, 1, 0
    places, cell_at = local_array(_CELLS, np.int64), local_array(_CELLS, np.int64)
    numbers = local_array(_CELLS, np.int64)
    for board in range(len(planes)):
        if not find_cards(planes[board], places, cell_at):
            return 0, 0
        first, numbers[0], gap, redeals = cells, 0, 0, planes[board, REDEALS_PLANE, 0]
        for row in range(4):
            run = 0
            for column in range(ranks):
                is_locked = planes[board, LOCKED_PLANE, row * ranks + column] != 0
                numbers[1 + row * ranks + column] = 0 if is_locked else cells
                cells, run = cells + (not is_locked), run + is_locked
            row_ends[board, row, 0] = numbers[1 + row * ranks + min(run, ranks - 1)]
            row_ends[board, row, 1] = numbers[(row + 1) * ranks]
        write_wires(ranks, places, cell_at, numbers, wires)
        for row in range(4):
            for column in range(ranks):
                place, cell = places[1 + row * ranks + column], numbers[1 + row * ranks + column]
                height = place % SUIT_PLACES - 1
                if cell:  # for now, what the cell shows by itself
                    inputs[cell, 0] = KINDS - 1 if place == 0 else ranks - 2 - height
                    inputs[cell, 1] = KINDS + ranks - 1 - column
                    inputs[cell, 2] = (height == 0) + 2 * (column == 0)
                    inputs[cell, 2] += 4 * (redeals == 0) + 8 * (redeals > 1)
                    inputs[cell, 3] = cell == row_ends[board, row, 0]
                if place == 0:
                    gaps[board, gap], gap = cell, gap + 1
                    for suit in range(4 if column == 0 else int(wires[cell, WANTED] > 0)):
                        two = numbers[cell_at[suit * SUIT_PLACES + 1]]
                        paths[moves, 0] = cell
                        paths[moves, 1] = two if column == 0 else wires[cell, WANTED]
                        for step in range(2, PATH):
                            paths[moves, step] = wires[paths[moves, step - 1], WANTED]
                        owners[moves], actions[moves] = board, fills[row, column, suit]
                        moves += 1
        _write_inputs(wires[first:cells], first - 1, inputs[first:cells])
    return cells, moves


@routine
def find_cards(planes: np.ndarray, places: np.ndarray, cell_at: np.ndarray) -> bool:
    """Each cell's place in a table of the cards, with 0 for a gap. Return whether all is well."""
    count, gaps, is_well = planes.shape[1], 0, True
    heights, suits = local_array(_CELLS, np.uint8), local_array(_CELLS, np.uint8)
    for cell in range(_CELLS):
        heights[cell] = suits[cell] = cell_at[cell] = 0
    for plane in range(1, GAP_PLANE):
        sums, value = (
            (heights, plane) if plane < FIRST_SUIT_PLANE else (suits, plane - FIRST_SUIT_PLANE)
        )
        for cell in range(np.uint64(count)):
            sums[cell] += planes[np.uint64(plane), cell] * value
    for cell in range(count):
        is_gap = planes[GAP_PLANE, cell] != 0
        is_well &= (heights[cell] < count // 4 - 1) & (suits[cell] < 4)
        place = 0 if is_gap or not is_well else suits[cell] * SUIT_PLACES + heights[cell] + 1
        places[cell + 1], cell_at[place], gaps = place, cell + 1, gaps + is_gap
    cell_at[0] = 0
    return is_well and gaps == 4


@routine
def write_wires(
    ranks: int, places: np.ndarray, cell_at: np.ndarray, numbers: np.ndarray, wires: np.ndarray
) -> None:
    left, right = local_array(_CELLS, np.int64), local_array(_CELLS, np.int64)
    after, before = local_array(_CELLS, np.int64), local_array(_CELLS, np.int64)
    left[0] = right[0] = after[0] = before[0] = 0
    for row in range(4):
        for column in range(ranks):
            cell = 1 + row * ranks + column
            left[cell], right[cell] = (cell - 1) * (column > 0), (cell + 1) * (column < ranks - 1)
            place = places[cell]
            after[cell], before[cell] = cell_at[place + (place > 0)], cell_at[max(place - 1, 0)]
    for cell in range(1, 1 + 4 * ranks):
        if numbers[cell]:
            to_left, to_before = _at(left, cell), _at(before, cell)
            wanted, destination = _at(after, to_left), _at(right, to_before)
            wanted_later = _at(after, _at(after, _at(left, to_left)))
            destination_later = _at(right, _at(right, _at(before, to_before)))
            ends = (
                cell,
                to_left,
                _at(right, cell),
                _at(after, cell),
                to_before,
                wanted,
                destination,
                wanted_later,
                destination_later,
            )
            for wire in range(_WIRES):
                wires[np.uint64(numbers[cell]), np.uint64(wire)] = _at(numbers, ends[wire])


@routine
def _write_inputs(wires: np.ndarray, before_first: int, inputs: np.ndarray) -> None:
    """One board's. Three marks of each cell are read along a wire, each into a field of bits."""
    wanted, destination = local_array(_CELLS, np.int64), local_array(_CELLS, np.int64)
    of_wanted, of_destination = local_array(_CELLS, np.int64), local_array(_CELLS, np.int64)
    wanted[0] = destination[0] = of_wanted[0] = of_destination[0] = 0
    for index in range(len(wires)):
        wanted[index + 1] = max(wires[index, WANTED] - before_first, 0)
        destination[index + 1] = max(wires[index, DESTINATION] - before_first, 0)
        of_destination[index + 1] = inputs[index, 0] == KINDS - 1
        of_wanted[index + 1] = inputs[index, 3] << TAPS | (wanted[index + 1] > 0) << 2 * TAPS
    for index in range(len(wires)):
        onwards, backwards, runs = index + 1, index + 1, 0
        for step in range(TAPS):
            runs |= (_at(of_wanted, onwards) | _at(of_destination, backwards)) << step
            onwards, backwards = _at(wanted, onwards), _at(destination, backwards)
        bits = (
            1 << inputs[index, 0]
            | 1 << inputs[index, 1]
            | inputs[index, 2] << _FLAGS
            | runs << _RUNS
        )
        for byte in range(8):
            inputs[index, byte] = 256 * byte + (bits >> 8 * byte & 255)


@inline
def _at(array: np.ndarray, index: int) -> int:
    return int(array[np.uint64(index)])  # unsigned, which never wraps around
