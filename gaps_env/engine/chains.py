"""Chains: a move opens a gap, which wants one card, which opens another gap, and so on.

A chain follows a single gap and stops where that gap has no move or a choice of 2s. It never
branches, and nothing here compares one line of play with another.
"""

import numpy as np

from .board import (
    BOARD,
    GAP,
    NO_CARD,
    SUIT,
    card_at,
    cell_of,
    column_of,
    height_of,
    is_after_run,
    row_of,
    slide,
    wanted_at,
)
from .compiler.jit import Record, inline, uint8

BEHIND_KING, BEHIND_GAP, FIRST_COLUMN = range(3)
NEVER = 99  # the step at which something that does not happen happens

CHAIN = np.dtype(
    [
        ("board", BOARD),  # as the chain leaves it
        ("moved", np.int64),  # a bit for each card that moves
        ("length", np.int32),
        ("locks", np.int32),
        ("first_lock", np.int32),  # a step, counted from 1
        ("openings", np.int32),  # times that the gap arrives right after a run
        ("kings", np.int32),
        ("ending", np.int32),
        ("last_left", np.int32),  # the card on the left of where the gap ends up
        ("step_of", np.int8, GAP),  # when each card in `moved` first moves
    ],
    align=True,
)


@inline
def is_king(board: Record, card: int) -> bool:
    """Whether a card is one that nothing follows."""
    return (board.top_mover <= height_of(card)) & (height_of(card) < SUIT)


@inline
def next_card(board: Record, gap: int) -> int:
    cell = board.gaps[gap]
    if column_of(cell) > 0:
        return wanted_at(board, cell)
    return row_of(cell) * SUIT if board.fixed_suits else NO_CARD


@inline
def follow(chain: Record, gap: int, card: int) -> None:
    """Play a gap's chain on `chain.board`, beginning with `card`, and describe it."""
    board = chain.board
    locked_before = board.locked
    moved = length = openings = kings = 0
    first_lock = NEVER
    while card != NO_CARD:
        slide(board, gap, card)
        length += 1
        chain.step_of[uint8(card)] = (
            chain.step_of[uint8(card)] if moved >> card & 1 else min(length, NEVER)
        )
        moved |= 1 << card
        first_lock = min(first_lock, length if board.locked > locked_before else NEVER)
        openings += is_after_run(board, board.gaps[gap])
        kings += is_king(board, card)
        card = next_card(board, gap)
    chain.moved, chain.length, chain.first_lock = moved, length, first_lock
    chain.openings, chain.kings = openings, kings
    chain.locks = board.locked - locked_before
    if column_of(board.gaps[gap]) == 0:
        chain.ending, chain.last_left = FIRST_COLUMN, GAP
    else:
        chain.last_left = card_at(board, board.gaps[gap] - 1)
        chain.ending = BEHIND_GAP if chain.last_left == GAP else BEHIND_KING


@inline
def step_moving(chain: Record, card: int) -> int:
    return chain.step_of[card] if 0 <= card < GAP and chain.moved >> card & 1 else NEVER


@inline
def feeders(board: Record, cell: int) -> tuple[int, int]:
    """Trace a chain backwards: the card in a cell leaves for the cell after its predecessor.

    Return how many cells lead to this one, and the card (or GAP) at which the trail ends.
    """
    count, card = 0, card_at(board, cell)
    while card != GAP and height_of(card) > 0 and count < 16:
        destination = cell_of(board, card - 1) + 1
        if column_of(destination) == board.ranks or card_at(board, destination) == card:
            break
        count, card = count + 1, card_at(board, destination)
    return count, card
