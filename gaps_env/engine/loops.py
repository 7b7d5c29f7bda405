"""`stop_loops`. A shuttle moves a 2 within the first column, and every cycle of boards has one.

A game's trail holds a fingerprint of the board before and after each shuttle of the round. Once a
shuttle leads to one of them, or the trail is full, shuttles are barred until the round ends.
"""

from typing import Any

import numpy as np

from .board import CELLS, GAP, SUIT, card_at, card_of, cell_of, column_of, gap_of
from .compiler.jit import Record, inline, int64, routine, uint8
from .numbering import SHUTTLE_LIMIT

# Two boards share a fingerprint with a chance of about 2**-60.
_WEIGHTS = np.random.PCG64(0).random_raw(CELLS).view(np.int64)


def blank_trails(count: int) -> np.ndarray:
    return np.zeros((count, 2 * SHUTTLE_LIMIT), np.int64)


@inline
def is_shuttle(board: Record, move: int) -> bool:
    target, source = board.gaps[gap_of(move)], cell_of(board, (move & 3) * SUIT)
    return (column_of(target | source) == 0) & board.can_shuttle


@routine
def shuttles_of(board: Record) -> int:
    """The shuttles, as a set of moves."""
    gaps = suits = 0
    for index in range(4):
        gaps |= int64(column_of(board.gaps[index]) == 0) << 4 * index
        suits |= int64(column_of(cell_of(board, index * SUIT)) == 0) << index
    return gaps * suits * board.can_shuttle


@inline
def fingerprint(board: Record) -> Any:
    total = 0
    for cell in range(CELLS):
        total += card_at(board, cell) * _WEIGHTS[cell]
    return total


@inline
def fingerprint_after(board: Record, before: Any, move: int) -> Any:
    card, target = card_of(board, move), board.gaps[gap_of(move)]
    return before + (card - GAP) * (_WEIGHTS[uint8(target)] - _WEIGHTS[uint8(cell_of(board, card))])


@routine
def note_shuttle(game: Record, trail: np.ndarray, move: int) -> None:
    """Call this just before the shuttle is played."""
    before, length = fingerprint(game.board), 2 * game.shuttles
    after, is_repeat = fingerprint_after(game.board, before, move), False
    for index in range(np.uint64(length)):
        is_repeat |= trail[index] == after
    trail[length], trail[length + 1] = before, after
    game.shuttles = SHUTTLE_LIMIT if is_repeat else game.shuttles + 1
