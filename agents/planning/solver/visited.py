"""The positions that a search has visited, under exact keys.

A card is either where it started, or right of a cell that its predecessor can be in. That leaves 5
cells for a 2 and 16 for a King. A key has a digit for each card, and each of its three words holds
four ranks. The first word has room to spare, for the floating 2s and the sleeping moves.
"""

from typing import Any

import numpy as np

from gaps_env.compiled import (
    CELLS,
    GAP,
    ROW,
    SUIT,
    Record,
    borrow,
    column_of,
    height_of,
    inline,
    int64,
    kernel,
    mix,
    prefetch,
    row_of,
    uint8,
)

WORDS = 3
NEW = -1

_FLOATING, _IN_USE, _ASLEEP = 43, 47, 48  # bits of the first word; (5 * 6 * 7 * 8)**4 < 2**43
_KEY = (1 << _ASLEEP) - 1


def cell_codes(board: Record) -> np.ndarray:
    """What each card adds to its word of a key in each cell: 0 for where it is now."""
    codes, units = np.zeros((GAP, CELLS), np.int64), [1] * WORDS
    ranks, starts = int(board["ranks"]), board["cell_of"].tolist()
    for two in range(0, GAP, SUIT):
        entries = list(range(0, CELLS, ROW))
        for card in range(two, two + ranks - 1):
            cells, word = list(dict.fromkeys([starts[card], *entries])), (card - two) // 4
            codes[card, cells] = [digit * units[word] for digit in range(len(cells))]
            units[word] *= len(cells)
            entries = [cell + 1 for cell in cells if cell % ROW + 1 < ranks]
        if board["can_shuttle"]:
            codes[two, ::ROW] = codes[two, ::ROW].min()  # a pinned 2's row shows in its 3's cell
    return codes


@inline
def update_key(key: np.ndarray, codes: np.ndarray, card: int, source: int, target: int) -> None:
    change = codes[uint8(card), uint8(target)] - codes[uint8(card), uint8(source)]
    key[uint8(height_of(card) >> 2)] += change


@inline
def _first_word(position: Record, key: np.ndarray) -> int:
    return key[0] | int64(position.floating) << _FLOATING | 1 << _IN_USE


@inline
def _first_slot(table: np.ndarray, first: int, second: int, third: int) -> int:
    digest = mix(np.uint64(first) ^ mix(np.uint64(second) ^ mix(np.uint64(third))))
    return int64(digest >> np.uint64(33)) * len(table) >> 31


@inline
def _find(table: np.ndarray, first: int, second: int, third: int) -> Any:
    """The slot that holds a key, or else the empty one that it belongs in."""
    slot = np.uint64(_first_slot(table, first, second, third))
    while table[slot, 0] and (
        table[slot, 0] & _KEY != first or table[slot, 1] != second or table[slot, 2] != third
    ):
        slot = np.uint64((int64(slot) + 1) * (int64(slot) + 1 < len(table)))
    return slot


@inline
def prepare_visit(table: np.ndarray, position: Record, key: np.ndarray) -> None:
    prefetch(table[_first_slot(table, _first_word(position, key), key[1], key[2])], 0)


@inline
def visit(table: np.ndarray, position: Record, key: np.ndarray, asleep: int) -> int:
    """Note a visit. Return the moves that slept through all earlier ones, or NEW."""
    first = _first_word(position, key)
    slot = _find(table, first, key[1], key[2])
    stored, before, now = table[slot, 0], 0, 0
    for gap in range(4):
        shift = _ASLEEP + 4 * _place_of(position.board, gap)
        before |= (stored >> shift & 0b1111) << 4 * gap
        now |= (asleep >> 4 * gap & 0b1111) << shift
    table[slot, 0] = first | (now & stored if stored else now)
    table[slot, 1], table[slot, 2] = key[1], key[2]
    return before if stored else NEW


@inline
def _place_of(board: Record, gap: int) -> int:
    """A gap's number depends on the path taken. Its place, column by column, does not."""
    own, place = board.gaps[gap], 0
    for other in range(4):
        cell = board.gaps[other]
        place += 4 * column_of(cell) + row_of(cell) < 4 * column_of(own) + row_of(own)
    return place


@kernel
def copy_visits(slots: np.ndarray, table: np.ndarray) -> None:
    table = borrow(table)
    for index in range(len(slots)):
        first, second, third = slots[index, 0], slots[index, 1], slots[index, 2]
        if first:
            slot = _find(table, first & _KEY, second, third)
            table[slot, 0], table[slot, 1], table[slot, 2] = first, second, third
