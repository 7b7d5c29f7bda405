"""What the graph network reads from a batch of planes, before any weight comes in.

This kernel is many times faster than `graph_inputs.py`, and a test holds the two together.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gaps_env.compiled import (
    LOCKED_PLANE,
    REDEALS_PLANE,
    borrow,
    inline,
    int64,
    kernel,
    local_array,
    routine,
    uint32,
)

from .layout import DESTINATION, SUIT_PLACES, WANTED, WIRES, find_cards, write_wires

GAP, EDGE = 12, 13  # the kinds after the cards', which count down from the King's 0
# How many values each of a cell's facts has. Each value has a row in one table.
FACTS = (
    13 * 13,  # its kind and its column
    14 * 13 * 2,  # its left neighbour's kind and its own, and whether they share a suit
    13 * 13,  # how far it is from its row's run, and its card from its suit's
    4 * 2 * 25,  # whether its suit has a row, and this one; and how far it is from its column
    17 * 4 * 4,  # along `wanted`: how far that goes, how it ends, and the ends of runs on the way
    17 * 4,  # along `destination`: how far that goes, and how it ends
    4 * 3,  # whether it is a 2, or in the first column; the redeals left
    5 * 5,  # the cards in sequence with it, to each side
)
FIRST_ROWS = list(accumulate(FACTS[:-1], initial=0))
ROW_KINDS = 3 * 13
_CELLS, _FACTS, _FIRST_ROWS = 64, len(FACTS), np.array(FIRST_ROWS)


class Graph(NamedTuple):
    """Cells are numbered from 1 through the whole batch. 0 stands for none, or a locked one."""

    wires: Tensor  # (1 + cells, len(WIRES))
    facts: Tensor  # (cells, len(FACTS)): rows of the table
    members: Tensor  # (batch, cells of a board)
    rows: Tensor  # (batch, 4): 13 times the redeals left, up to 2, plus the cards that it misses
    live_gaps: Tensor  # (batch,): how many take a card


def compiled_graph(planes: Tensor) -> Graph | None:
    """Planes that show no position give None."""
    flat = planes.flatten(2).contiguous().numpy()
    wires, facts, *of_boards = arrays = graph_arrays(len(flat), flat.shape[2])
    cells = read_graphs(flat, arrays)
    if not cells:
        return None
    return Graph(*map(torch.from_numpy, (wires[:cells], facts[1:cells], *of_boards)))


def graph_arrays(batch: int, area: int) -> tuple[np.ndarray, ...]:
    cells = 1 + batch * area
    shapes = (cells, len(WIRES)), (cells, _FACTS), (batch, area), (batch, 4), (batch,)
    arrays = tuple(np.empty(shape, np.int32) for shape in shapes)
    arrays[0][0] = 0
    return arrays


@kernel
def read_graphs(planes: np.ndarray, arrays: tuple[np.ndarray, ...]) -> int:
    """Return one more than the number of loose cells, or 0."""
    planes = borrow(planes)
    wires, facts, members, rows, live_gaps = borrow(arrays)
    ranks, cells = planes.shape[2] // 4, 1
    places, cell_at = local_array(_CELLS, np.int64), local_array(_CELLS, np.int64)
    numbers, runs = local_array(_CELLS, np.int64), local_array(4, np.int64)
    for board in range(len(planes)):
        if not find_cards(planes[board], places, cell_at):
            return 0
        first, numbers[0], live = cells, 0, 0
        redeals = min(planes[board, REDEALS_PLANE, 0], 2)
        for row in range(4):
            run = 0
            while run < ranks - 1 and planes[board, LOCKED_PLANE, row * ranks + run]:
                run += 1
            runs[row], rows[board, row] = run, 13 * redeals + ranks - 1 - run
            for cell in range(row * ranks, (row + 1) * ranks):
                is_loose = cell >= row * ranks + run
                members[board, cell] = numbers[cell + 1] = cells * is_loose
                cells += is_loose
                if places[cell + 1] == 0:
                    live += cell == row * ranks or 0 < places[cell] % SUIT_PLACES < ranks - 1
        live_gaps[board] = live
        write_wires(ranks, places, cell_at, numbers, wires)
        _write_facts(ranks, redeals, places, runs, wires[first:cells], first, facts[first:cells])
    return cells


@routine
def _write_facts(
    ranks: int,
    redeals: int,
    places: np.ndarray,
    runs: np.ndarray,
    wires: np.ndarray,
    first: int,
    facts: np.ndarray,
) -> None:
    """Those of one board, whose loose cells are numbered from `first`."""
    wanted, onwards = local_array(_CELLS, np.int32), local_array(_CELLS, np.int32)
    destinations, backwards = local_array(_CELLS, np.int32), local_array(_CELLS, np.int32)
    runs_of_suits = local_array(5, np.int64)
    runs_of_suits[:] = 0
    cell = 0
    for row in range(4):
        runs_of_suits[places[1 + row * ranks] // SUIT_PLACES] += runs[row]
    for row in range(4):
        run = runs[row]
        row_suit = places[1 + row * ranks] // SUIT_PLACES
        block = 0  # cards in order that end at this one
        left_kind, left_suit = (ranks - 1 - run, row_suit) if run else (EDGE, -1)
        for column in range(run, ranks):
            place = uint32(places[1 + row * ranks + column])
            is_gap = place == 0
            is_two = place % SUIT_PLACES == 1
            suit = 4 if is_gap else int64(place // SUIT_PLACES)
            height = 0 if is_gap else int64(place % SUIT_PLACES) - 1
            kind = GAP if is_gap else ranks - 2 - height
            own_run = runs_of_suits[suit]
            home = 3 if is_gap else (own_run > 0) + ((suit == row_suit) & (run > 0))
            wanted[cell + 1] = max(wires[cell, WANTED] - first + 1, 0)
            destinations[cell + 1] = max(wires[cell, DESTINATION] - first + 1, 0)
            ending = (left_kind == 0) + 2 * (left_kind == GAP) + 3 * (left_kind == EDGE)
            onwards[cell + 1] = 1 + 32 * (column == run) + 1024 * ending
            backwards[cell + 1] = 1 + 32 * (wires[cell, DESTINATION] == 0) * (
                1 + is_two + 2 * is_gap
            )
            block = min(block + 1, 4) * (wanted[cell + 1] == cell + 1)
            facts[cell, 0] = kind * 13 + ranks - 1 - column
            facts[cell, 1] = (left_kind * 13 + kind) * 2 + (left_suit == suit)
            facts[cell, 2] = (column - run) * 13 + (GAP if is_gap else height - own_run)
            facts[cell, 3] = (home * 2 + (run > 0)) * 25 + 12 + column - height
            facts[cell, 6] = (is_two * 2 + (column == 0)) * 3 + redeals
            facts[cell, 7] = block * 5
            left_kind, left_suit = kind, suit
            cell += 1
    _sum_along(wanted, onwards, cell)
    _sum_along(destinations, backwards, cell)
    block = 0
    for cell in range(len(facts) - 1, -1, -1):
        ahead, behind = onwards[cell + 1], backwards[cell + 1]
        facts[cell, 4] = ((ahead & 31) * 4 + (ahead >> 10)) * 4 + min(ahead >> 5 & 31, 3)
        facts[cell, 5] = (behind & 31) * 4 + (behind >> 5)
        continues_a_block = facts[cell, 7] > 0
        facts[cell, 7] += block
        block = min(block + 1, 4) * continues_a_block
        for fact in range(_FACTS):
            facts[cell, fact] += _FIRST_ROWS[fact]


@inline
def _sum_along(ends: np.ndarray, marks: np.ndarray, count: int) -> None:
    """Each cell's mark becomes the sum over 16 cells along the wire, by doubling."""
    old_ends, old_marks = local_array(_CELLS, np.int32), local_array(_CELLS, np.int32)
    ends[0] = marks[0] = 0
    for _ in range(4):
        for cell in range(_CELLS):
            old_ends[cell], old_marks[cell] = ends[cell], marks[cell]
        for cell in range(np.uint64(count + 1)):
            end = uint32(old_ends[cell])
            ends[cell], marks[cell] = old_ends[end], old_marks[cell] + old_marks[end]
