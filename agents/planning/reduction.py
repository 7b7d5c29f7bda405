"""Two sound ways to search fewer positions, which the beam and the depth-first search share.

Most moves commute, so one order of them is enough. Once a move has been tried, it sleeps in the
branches of its siblings, until a move that does not commute with it wakes it (sleep sets:
Godefroid, 1996). The other way is a relaxed game, which can show that a position is lost. Both rest
on this: no shortest way to a win, or to any other board, starts with a sleeping move.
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
    count_bits,
    gap_of,
    height_of,
    inline,
    int64,
    local_array,
    lowest_cards,
    pop_move,
    routine,
)

from .floating import is_seat, moving_card
from .suits import at_height, by_suit, for_all_suits, intersection, union, where_any, write_starts

DOOMED = -1
# What a closed gap adds to the effort in a pass, and how many passes a cell counts for that never
# opens. Both were tuned for the beam.
_GAP_EFFORT, _NEVER = 10, 16
_FIRST_COLUMN = sum(1 << cell for cell in range(0, CELLS, ROW))  # a set of cells is a bit mask


@inline
def next_move(board: Record, untried: int) -> int:
    """From left to right, but 3s that only change seats come late, and 2s last.

    Those two kinds branch the most, and by then the other moves sleep through their branches.
    """
    best = int64(1 << 30)
    while untried:
        move, untried = pop_move(untried)
        column = column_of(board.gaps[gap_of(move)])
        if column == 0:
            column = ROW + 1
        elif column == 1 and column_of(cell_of(board, moving_card(board, move))) == 1:
            column = ROW
        best = min(best, column << 4 | move)
    return best & 0b1111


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
def relaxed_effort(position: Record, moves: int, asleep: int, must_win: bool) -> int:
    """How long a relaxed game takes to end, or DOOMED if even that game cannot.

    In it, a cell that has once been a gap stays open, and a card stays in every cell that it has
    been in. Each pass makes all the moves that the open cells allow. A gap whose moves all sleep
    opens only when one of them could be woken. A stuck board has no move, so each such gap must
    open. With `must_win`, each suit must also reach the cells of one row, and each row get a suit.
    Without it, a game that falls short of that only takes more effort.

    The effort counts the unlocked cells that are still closed, once for each pass. Gaps count more.
    """
    board = position.board
    starts = local_array(GAP, np.int64)
    write_starts(board.cell_of, starts)
    one = for_all_suits(1)
    twos = at_height(starts, 0)
    # For the gaps, the four lanes stand for their numbers, and not for suits.
    gap_cells = one << by_suit(board.gaps[0], board.gaps[1], board.gaps[2], board.gaps[3])
    gaps = union(gap_cells)
    heads = (union(twos) | gaps) & _FIRST_COLUMN
    wakers = by_suit(
        _wakers(board, 0, moves, asleep, heads),
        _wakers(board, 1, moves, asleep, heads),
        _wakers(board, 2, moves, asleep, heads),
        _wakers(board, 3, moves, asleep, heads),
    )
    opened = gaps & ~union(where_any(wakers, gap_cells))

    allowed = for_all_suits(_FIRST_COLUMN)  # where each 2 may stand in a win
    if board.fixed_suits:
        allowed = by_suit(1, 1 << ROW, 1 << 2 * ROW, 1 << 3 * ROW)
    unplaced = twos & for_all_suits(~_FIRST_COLUMN)
    targets = allowed if board.twos_move or board.fixed_suits else where_any(unplaced, allowed)
    leads = first_homes = twos  # A lead is a cell in which a 2 can draw its 3 behind it.
    if position.has_floated:
        # A pinned 2 has its 3 already.
        is_floating = for_all_suits(position.floating) & by_suit(1, 2, 4, 8)
        leads = unplaced | where_any(is_floating, for_all_suits(heads))
        first_homes = where_any(twos & allowed, allowed)
    locked = 0
    for row in range(4):
        locked |= (1 << board.runs[row]) - 1 << row * ROW

    effort = 0
    while True:
        open_cells = for_all_suits(opened)
        arrivals = open_cells & targets
        vacated = where_any(arrivals, twos) | where_any(wakers & open_cells, gap_cells)
        reach = arrivals | leads  # where each suit's card of the present height can be
        homes = (arrivals | first_homes) & allowed  # where its run can have grown to that card
        for height in range(1, board.top_mover + 1):
            start = at_height(starts, height)
            arrivals = reach << one & open_cells
            vacated = vacated | where_any(arrivals, start)
            reach = arrivals | start
            homes = homes << one & reach
        if board.top_mover < board.ranks - 2:
            homes = homes << one & at_height(starts, board.ranks - 2)
        fills_all_rows = union(homes) == _FIRST_COLUMN << board.ranks - 2
        houses_all_suits = intersection(where_any(homes, one)) == 1
        closed_gaps = count_bits(gaps & ~opened)
        if closed_gaps == 0 and fills_all_rows and houses_all_suits:
            return effort
        closed = 4 * board.ranks - count_bits(opened | locked)
        effort += closed + _GAP_EFFORT * closed_gaps
        newly_opened = union(vacated) & ~opened
        if newly_opened == 0:
            return DOOMED if must_win or closed_gaps else effort + _NEVER * closed
        opened |= newly_opened


@inline
def _wakers(board: Record, gap: int, moves: int, asleep: int, heads: int) -> int:
    """Cells of which one must open before a gap's sleeping moves can wake, or it can get others.

    A seat gets another 3 when a 2 moves. That needs no rule: in the relaxed game all 2s can move or
    none can, and each sleeping 3 names its own 2.
    """
    moves &= 0b1111 << 4 * gap
    if moves == 0 or moves & ~asleep:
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
