"""The exact early loss: whether any sequence of moves can lock another card.

Runs change only once a gap opens right after one, and filling that gap locks a card. So the
search stops at the first such gap. Before it no 2 moves, so no line of play repeats a board.
"""

from typing import Any

import numpy as np

from .board import (
    CELLS,
    card_at,
    card_of,
    gap_of,
    is_after_run,
    legal_moves,
    pop_move,
    slide,
)
from .compiler.intrinsics import local_array, local_copy
from .compiler.jit import Record, inline, int64, routine
from .shuffle import mix

BOARD_LIMIT = 100_000
_QUICK_LIMIT = 5000  # nearly all searches end sooner, and need no table of boards
_MAX_DEPTH = 272  # while no 2 moves, a card moves at most once for each lower card of its suit

_CAN_LOCK, _EXHAUSTED, _OVER_LIMIT = range(3)


@routine
def is_hopeless(board: Record, limit: int) -> bool:
    """Whether at most `limit` boards can be reached, and none of them has more locked cards."""
    outcome = _explore(local_copy(board), min(limit, _QUICK_LIMIT), None)
    if outcome == _OVER_LIMIT:
        slots = np.zeros(2 * limit + 2, np.int32)
        outcome = _explore(local_copy(board), limit, (slots, np.empty((limit + 2, CELLS), np.int8)))
    return outcome == _EXHAUSTED


@inline
def locks_a_card(board: Record, moves: int) -> bool:
    """Whether one of the moves locks a card at once."""
    locks = False
    for gap in range(4):
        locks |= is_after_run(board, board.gaps[gap]) & ((moves >> 4 * gap) & 15 != 0)
    return locks


@routine
def _explore(board: Record, limit: int, seen: Any) -> int:
    """Search depth first. Without `seen`, a board may count more than once, but never less.

    Repeats are then kept rare by sleep sets: a move that was tried before its siblings sleeps
    in their lines, since playing it later would give the same boards.
    """
    untried = local_array(_MAX_DEPTH, np.int32)
    asleep = local_array(_MAX_DEPTH, np.int64)  # a bit for each card
    gaps = local_array(_MAX_DEPTH, np.int8)
    cards = local_array(_MAX_DEPTH, np.int8)
    depth, boards, asleep[0] = 0, 1, 0
    moves = legal_moves(board)
    if locks_a_card(board, moves):
        return _CAN_LOCK
    while moves or depth:
        if not moves:
            depth -= 1
            slide(board, gaps[depth], cards[depth])
            moves = untried[depth]
            continue
        move, moves = pop_move(moves)
        card = card_of(board, move)
        if seen is None and asleep[depth] >> card & 1:
            continue
        # Only cards of adjacent rank get in each other's way, so a move wakes those two.
        asleep[depth + 1] = asleep[depth] & ~(0b101 << card >> 1)
        asleep[depth] |= 1 << card
        untried[depth], gaps[depth], cards[depth] = moves, gap_of(move), card
        slide(board, gap_of(move), card)
        depth, moves = depth + 1, 0
        if _remember(seen, board, boards):
            boards += 1
            moves = legal_moves(board)
            if locks_a_card(board, moves):
                return _CAN_LOCK
            if boards > limit:
                return _OVER_LIMIT
    return _EXHAUSTED


@inline
def _remember(seen: Any, board: Record, number: int) -> bool:
    """Store the board under `number` unless it is stored already. Return whether it was new."""
    if seen is None:
        return True
    slots, stored = seen
    digest = 0
    for gap in range(4):
        digest |= 1 << board.gaps[gap]
    weighted = np.int32(0)
    for cell in range(CELLS):
        weighted += card_at(board, cell) * (cell * cell * cell + 1)
    slot = int64(mix(np.uint64(digest + weighted)) >> np.uint64(33)) * len(slots) >> 31
    while slots[slot]:
        differences = 0
        for cell in range(CELLS):
            differences |= stored[slots[slot], cell] ^ card_at(board, cell)
        if not differences:
            return False
        slot = slot + 1 if slot + 1 < len(slots) else 0
    slots[slot] = number
    for cell in range(CELLS):
        stored[number, cell] = card_at(board, cell)
    return True
