"""Chains: a move opens a gap, which wants one card, which opens another gap, and so on.

A chain follows a single gap and stops where that gap has no move or a choice of 2s. It never
branches, and nothing here compares one line of play with another.
"""

import numpy as np

from ..engine.board import (
    BOARD,
    CELLS,
    GAP,
    NO_CARD,
    ROW,
    SUIT,
    cell_of,
    column_of,
    extend_run,
    has_follower,
    height_of,
    is_after_run,
    left_of,
    row_of,
    swap,
    unlock,
)
from ..engine.compiler.intrinsics import local_array, view
from ..engine.compiler.jit import Record, inline, int64, uint8

NEVER = 99  # the step at which something that does not happen happens
LONGEST = 4 * sum(range(SUIT + 1))  # a card moves at most once more than the one below it
_LONGEST_TRAIL = 16
_CELL_OF = BOARD.fields["cell_of"][1]  # type: ignore[index]
IS_FOLLOWER = np.array([card < GAP and card % SUIT > 0 for card in range(CELLS)])

CHAIN = np.dtype(
    [
        ("board", BOARD),  # as the chain leaves it
        ("moved", np.int64),  # a bit for each card that moves
        ("length", np.int32),
        ("locks", np.int32),
        ("first_lock", np.int32),  # a step, counted from 1
        ("openings", np.int32),  # times that the gap arrives right after a run
        ("kings", np.int32),
        ("last_left", np.int32),  # left of where the gap ends up: a King, GAP or NO_CARD
        ("step_of", np.int8, CELLS),  # when each card first moves
    ],
    align=True,
)


@inline
def is_king(board: Record, card: int) -> bool:
    """Whether a card is one that nothing follows."""
    return uint8(height_of(card) - board.top_mover) < uint8(SUIT - board.top_mover)


@inline
def next_card(board: Record, cell: int) -> int:
    """The one card that a gap in this cell wants, or NO_CARD."""
    left = left_of(board, cell)
    if has_follower(board, left):
        return left + 1
    return row_of(cell) * SUIT if board.fixed_suits & (column_of(cell) == 0) else NO_CARD


@inline
def follow(chain: Record, gap: int, card: int, is_first: bool) -> None:
    """Play a gap's chain on `chain.board`, beginning with `card`, and describe it.

    Only the first chain of a line can unlock a 2, and only it is asked when its cards move.
    """
    board = chain.board
    locked_before, cell, first_lock = board.locked, int64(board.gaps[uint8(gap)]), NEVER
    moved = length = openings = kings = 0
    if is_first:
        for index in range(CELLS):
            chain.step_of[index] = NEVER
        if card != NO_CARD:
            unlock(board, cell_of(board, card))
    is_opening = is_after_run(board, cell)
    while card != NO_CARD:
        target, cell = cell, swap(board, gap, card)
        length += 1
        if is_first:
            chain.step_of[uint8(card)] = min(step_moving(chain, card), length)
            moved |= 1 << card
        if is_opening:
            extend_run(board, row_of(target))
            first_lock = min(first_lock, length if board.locked > locked_before else NEVER)
        is_opening = is_after_run(board, cell)
        openings += is_opening
        kings += not has_follower(board, card)
        card = next_card(board, cell)
    chain.moved, chain.length, chain.first_lock = moved, length, first_lock
    chain.openings, chain.kings = openings, kings
    chain.locks, chain.last_left = board.locked - locked_before, left_of(board, cell)


@inline
def step_moving(chain: Record, card: int) -> int:
    """NEVER for a card that stays, and for GAP and NO_CARD."""
    return int64(chain.step_of[card & (CELLS - 1)])


@inline
def padded_cell_of(board: Record, card: int) -> int:
    """`cell_of` for -1 to 63, so that loops fill whole vectors. For GAP it is a gap's cell."""
    return view(board, np.uint8)[_CELL_OF + card]


@inline
def trace_feeders(board: Record, cards: np.ndarray) -> int:
    """Trace chains backwards from four `cards`: each leaves for the cell after its predecessor.

    Return how many cells lead to them, and leave in `cards` what each trail ends at. The trails go
    in step and with no branch, as their lengths cannot be predicted.
    """
    awaited = local_array(CELLS, np.uint8)  # the cell that a card waits for, or else its own
    for card in range(CELLS):
        before, own = padded_cell_of(board, card - 1), padded_cell_of(board, card)
        waits = IS_FOLLOWER[card] & (uint8(before & (ROW - 1)) != uint8(board.ranks - 1))
        awaited[card] = uint8(before + 1) if waits else own
    count = 0
    for _ in range(_LONGEST_TRAIL):
        earlier = count
        for row in range(4):
            blocker = uint8(board.cells[awaited[cards[row]]])
            count += blocker != cards[row]
            cards[row] = blocker
        if count == earlier:
            break
    return count
