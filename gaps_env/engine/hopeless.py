"""The exact early loss: whether any sequence of moves can lock another card.

Runs change only once a gap opens right after one, and filling that gap locks a card. So the
search stops at the first such gap. Before it no 2 moves, so no line of play repeats a board.
"""

import numpy as np

from .board import (
    CELLS,
    column_of,
    has_follower,
    is_after_run,
    left_of,
    pop_move,
    swap,
)
from .compiler.intrinsics import local_array, local_copy, view, zeros
from .compiler.jit import Record, inline, int64, routine, uint8, uint32
from .shuffle import mix

BOARD_LIMIT = 100_000
_QUICK_LIMIT = 5000  # nearly all searches end sooner, and need no table of boards
_MAX_DEPTH = 272  # while no 2 moves, a card moves at most once for each lower card of its suit
_WORDS = CELLS // 8

_CAN_LOCK, _EXHAUSTED, _OVER_LIMIT = range(3)


@routine
def is_hopeless(board: Record, limit: int) -> bool:
    """Whether at most `limit` boards can be reached, and none of them has more locked cards."""
    can_lock = False
    for gap in range(4):
        can_lock |= _would_lock(board, board.gaps[gap])
    if can_lock:
        return False
    nothing = local_array(0, np.int64)
    quick_limit = limit if limit < _QUICK_LIMIT else _QUICK_LIMIT
    outcome = _explore(local_copy(board), quick_limit, nothing, nothing)
    if outcome == _OVER_LIMIT:
        slots, stored = zeros(2 * limit + 2, np.int64), zeros(_WORDS * (limit + 2), np.int64)
        outcome = _explore(local_copy(board), limit, slots, stored)
    return outcome == _EXHAUSTED


@inline
def _would_lock(board: Record, cell: int) -> bool:
    """Whether a gap in this cell takes a card, and locks it. A first-column gap always does."""
    is_live = has_follower(board, left_of(board, cell)) | (column_of(cell) == 0)
    return is_live & is_after_run(board, cell)


@routine
def _explore(board: Record, limit: int, slots: np.ndarray, stored: np.ndarray) -> int:
    """Search depth first. With no `slots`, a board may count more than once, but never less.

    Repeats are then kept rare by sleep sets: a move that was tried before its siblings sleeps
    in their lines, since playing it later would give the same boards.
    """
    untried = local_array(_MAX_DEPTH, np.int8)  # a bit for each gap
    asleep = local_array(_MAX_DEPTH, np.int64)  # a bit for each card
    gaps, cards = local_array(_MAX_DEPTH, np.int8), local_array(_MAX_DEPTH, np.int8)
    depth, boards, sleepers, live = 0, 1, 0, _live_gaps(board)
    while live or depth:
        if not live:
            depth -= 1
            level = uint32(depth)
            swap(board, gaps[level], cards[level])
            live, sleepers = untried[level], asleep[level]
            continue
        gap, live = pop_move(live)
        card = left_of(board, board.gaps[uint8(gap)]) + 1
        if sleepers >> card & (len(slots) == 0):
            continue
        level = uint32(depth)
        untried[level], asleep[level] = live, sleepers | 1 << card
        gaps[level], cards[level] = gap, card
        # Only cards of adjacent rank get in each other's way, so a move wakes those two.
        sleepers &= ~(0b101 << card >> 1)
        cell = swap(board, gap, card)
        depth, live = depth + 1, 0
        if len(slots) == 0 or _remember(board, boards, slots, stored):
            boards += 1
            if _would_lock(board, cell):
                return _CAN_LOCK
            if boards > limit:
                return _OVER_LIMIT
            live = _live_gaps(board)
    return _EXHAUSTED


@inline
def _live_gaps(board: Record) -> int:
    live = 0
    for gap in range(4):
        live |= has_follower(board, left_of(board, board.gaps[gap])) << gap
    return live


@routine
def _remember(board: Record, number: int, slots: np.ndarray, stored: np.ndarray) -> bool:
    """Store the board under `number` unless it is stored already. Return whether it was new."""
    words, digest = view(board, np.int64), np.uint64(0)
    for word in range(_WORDS):
        digest = mix(digest ^ np.uint64(words[word]))
        stored[_WORDS * number + word] = words[word]
    slot = int64(digest >> np.uint64(33)) * len(slots) >> 31
    while slots[slot]:
        differences = 0
        for word in range(_WORDS):
            differences |= stored[_WORDS * slots[slot] + word] ^ words[word]
        if not differences:
            return False
        slot = slot + 1 if slot + 1 < len(slots) else 0
    slots[slot] = number
    return True
