"""Two sound ways to search fewer positions.

Most moves commute, so one order of them is enough. Once a move has been tried, it sleeps in the
branches of its siblings, until a move that does not commute with it wakes it (sleep sets:
Godefroid, 1996). Both functions rest on this: no shortest win starts with a sleeping move.
"""

import numpy as np

from gaps_env.compiled import (
    CELLS,
    GAP,
    ROW,
    SUIT,
    TWOS,
    Record,
    cell_of,
    column_of,
    height_of,
    inline,
    int64,
    local_array,
    lowest_cards,
    pop_move,
    routine,
    uint8,
)

from .floating import is_seat, moving_card

_FIRST_COLUMN = sum(1 << cell for cell in range(0, CELLS, ROW))  # a set of cells is a bit mask


@inline
def _neighbours(card: int) -> int:
    """A card, the one that it lands behind, and the one that lands behind it."""
    return 0b111 << card >> 1 & ((1 << SUIT) - 1) << card - height_of(card)


@inline
def still_asleep(board: Record, asleep: int, gap: int, card: int) -> int:
    """The sleeping moves that would be no better after moving `card` into `gap` than before it."""
    woken = _neighbours(card)
    if board.can_shuttle and is_seat(board, board.gaps[gap]):
        woken |= TWOS  # a 2 that had filled the first column would have made this move a pin
    asleep = others = asleep & ~(0b1111 << 4 * gap)
    while others:
        move, others = pop_move(others)
        asleep &= ~((woken >> moving_card(board, move) & 1) << move)
    return asleep


@routine
def is_doomed(position: Record, moves: int, asleep: int) -> bool:
    """Whether even a relaxed game is lost.

    In it, a cell that has once been a gap stays open, and a card stays in every cell that it has
    been in. A gap whose moves all sleep opens only when one of them could be woken. A win leaves no
    move, so each such gap must open, and each card must get to the column of its rank.
    """
    board = position.board
    starts = local_array(GAP, np.int64)  # the cell of each card, as a set
    wakers = local_array(4, np.int64)
    reach = local_array(4, np.int64)  # where each suit's card of the present height can be
    for card in range(GAP):
        starts[card] = 1 << (board.cell_of[card] & CELLS - 1)
    twos = starts[0] | starts[SUIT] | starts[2 * SUIT] | starts[3 * SUIT]
    gaps = opened = 0
    for gap in range(4):
        gaps |= 1 << board.gaps[gap]
    heads = (twos | gaps) & _FIRST_COLUMN
    for gap in range(4):
        own = moves & 0b1111 << 4 * gap
        wakers[gap] = 0 if own & ~asleep else _wakers(board, gap, own, heads)
        opened |= int(wakers[gap] == 0) << board.gaps[gap]

    before = 0
    while opened != before:
        before = opened
        for suit in range(4):
            reach[suit] = _reach_of_two(position, suit, opened, heads)
            opened |= starts[suit * SUIT] if opened & _heads_for(board, suit) else 0
        for height in range(1, board.top_mover + 1):
            open_now = opened
            for suit in range(4):
                arrivals, start = reach[suit] << 1 & open_now, starts[uint8(suit * SUIT + height)]
                opened |= start if arrivals else 0
                reach[suit] = arrivals | start
        for gap in range(4):
            opened |= int(wakers[gap] & opened != 0) << board.gaps[gap]

    if gaps & ~opened:
        return True
    for suit in range(4):
        home, cells = _heads_for(board, suit), _reach_of_two(position, suit, opened, heads)
        if (cells | starts[suit * SUIT]) & home == 0:
            return True
        for height in range(1, board.ranks - 1):
            arrivals = cells << 1 & opened if height <= board.top_mover else 0
            cells = arrivals | starts[uint8(suit * SUIT + height)]
            if cells & home << height == 0:
                return True
    return False


@inline
def _wakers(board: Record, gap: int, moves: int, heads: int) -> int:
    """Cells of which one must open before a gap's sleeping moves can wake, or it can get others.

    A seat gets another 3 when a 2 moves. That needs no rule: in the relaxed game all 2s can move or
    none can, and each sleeping 3 names its own 2.
    """
    if moves == 0:
        return 0
    cards = 0
    cells = heads << 1 if board.can_shuttle and column_of(board.gaps[gap]) == 0 else 0
    while moves:
        move, moves = pop_move(moves)
        cards |= _neighbours(moving_card(board, move))
    cards &= lowest_cards(board.ranks - 1)
    while cards:
        card, cards = pop_move(cards)
        cells |= 1 << cell_of(board, card)
    return cells


@inline
def _heads_for(board: Record, suit: int) -> int:
    return 1 << suit * ROW if board.fixed_suits else _FIRST_COLUMN


@inline
def _reach_of_two(position: Record, suit: int, opened: int, heads: int) -> int:
    """The cells in which a 2 can draw its 3 behind it."""
    cells = int64(1) << cell_of(position.board, suit * SUIT)
    if position.has_floated and cells & _FIRST_COLUMN:
        cells = heads * (position.floating >> suit & 1)  # a pinned 2 has its 3 already
    return cells | opened & _heads_for(position.board, suit)
