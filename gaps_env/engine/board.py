"""The board, and how cards move on it within one round.

A card is `suit * 12 + rank - 2`. A cell is `row * ROW + column`. The four gaps are numbered, and
a gap keeps its number as it travels. A move is `gap * 4 + suit`, where the suit picks the 2 for a
first-column gap and is 0 elsewhere; a set of moves is a bit mask.
"""

import numpy as np

from . import numbering
from .compiler.intrinsics import copy_bytes, local_array, trailing_zeros
from .compiler.jit import Record, inline, int64, routine, uint8

SUIT = 12  # card numbers per suit, whatever `ranks` is
GAP = 48
NO_CARD = -1
TWOS = sum(1 << suit * SUIT for suit in range(4))  # as a set of cards, which is a bit mask
ROW = 16  # cells per row, padded to a power of two
CELLS = 64

BOARD = np.dtype(
    [
        ("cells", np.int8, CELLS),  # the card in each cell, or GAP; padding holds NO_CARD
        ("cell_of", np.int8, GAP),  # the cell of each card
        ("gaps", np.int8, 4),  # the cell of each gap; `padded_cell_of` needs it just here
        ("runs", np.int8, 4),  # locked cards in each row
        ("locked", np.int16),
        ("ranks", np.int16),
        ("top_mover", np.int8),  # the height of the highest cards that may move
        ("twos_move", np.bool_),
        ("fixed_suits", np.bool_),
        ("can_shuttle", np.bool_),  # whether a 2 may go from one first-column cell to another
    ],
    align=True,
)

# A gap and NO_CARD rank above every card, so that nothing follows them.
_HEIGHTS = np.array([card % SUIT if card < GAP else SUIT for card in range(256)], np.int8)
_FIRST_ACTIONS = np.array(  # of each cell, for each number of ranks
    [
        [numbering.fill_action(ranks, *divmod(cell, ROW), 0) for cell in range(CELLS)]
        for ranks in range(numbering.MAX_RANKS + 1)
    ],
    np.int8,
)
redeal_for = inline(numbering.redeal_action)


@inline
def height_of(card: int) -> int:
    """0 for a 2, 11 for a King and 12 for a gap."""
    return _HEIGHTS[uint8(card)]


@inline
def lowest_cards(count: int) -> int:
    """The lowest `count` cards of every suit, as a set."""
    return ((1 << count) - 1) * TWOS


@inline
def row_of(cell: int) -> int:
    return cell >> 4


@inline
def column_of(cell: int) -> int:
    return cell & (ROW - 1)


@inline
def card_at(board: Record, cell: int) -> int:
    return board.cells[uint8(cell)]  # an unsigned index spares the test for negative ones


@inline
def left_of(board: Record, cell: int) -> int:
    """NO_CARD in the first column, from the padding of the row above."""
    return card_at(board, (cell - 1) & (CELLS - 1))


@inline
def cell_of(board: Record, card: int) -> int:
    return board.cell_of[uint8(card)]


@inline
def is_locked(board: Record, cell: int) -> bool:
    return column_of(cell) < board.runs[uint8(row_of(cell))]


@inline
def is_after_run(board: Record, cell: int) -> bool:
    """Whether the card that fits this cell would be locked."""
    return column_of(cell) == board.runs[uint8(row_of(cell))]


@inline
def is_won(board: Record) -> bool:
    return board.locked == 4 * (board.ranks - 1)


@inline
def has_follower(board: Record, card: int) -> bool:
    """Whether a gap on the right of this card takes anything."""
    return height_of(card) < board.top_mover


@inline
def moves_into(board: Record, gap: int) -> int:
    cell = board.gaps[gap]
    if board.fixed_suits:
        twos = 1 << row_of(cell)
    else:
        twos = 0b1111 if board.twos_move else _unlocked_twos(board)
    # Arithmetic in place of a branch, which a batch of different games would keep mispredicting.
    return (has_follower(board, left_of(board, cell)) + (column_of(cell) == 0) * twos) << 4 * gap


@routine
def _unlocked_twos(board: Record) -> int:
    suits = 0
    for suit in range(4):
        suits |= int64(column_of(cell_of(board, suit * SUIT)) > 0) << suit
    return suits


@inline
def legal_moves(board: Record) -> int:
    moves = 0
    for gap in range(4):
        moves |= moves_into(board, gap)
    return moves


@inline
def pop_move(moves: int) -> tuple[int, int]:
    """The first move of a set, and the rest of the set."""
    return trailing_zeros(moves), moves & (moves - 1)


@inline
def gap_of(move: int) -> int:
    return (move >> 2) & 3


@inline
def card_of(board: Record, move: int) -> int:
    return (move & 3) * SUIT + left_of(board, board.gaps[gap_of(move)]) + 1  # NO_CARD + 1 is 0


@inline
def action_of(board: Record, move: int) -> int:
    return _FIRST_ACTIONS[uint8(board.ranks), uint8(board.gaps[gap_of(move)])] + (move & 3)


@inline
def redeal_action(board: Record) -> int:
    return redeal_for(board.ranks)


@inline
def swap(board: Record, gap: int, card: int) -> int:
    """A `slide` that leaves the runs alone. Return the gap's new cell."""
    target, source = board.gaps[uint8(gap)], cell_of(board, card)
    board.cells[uint8(target)] = card
    board.cells[uint8(source)] = GAP
    board.cell_of[uint8(card)] = target
    board.gaps[uint8(gap)] = source
    return source


@inline
def slide(board: Record, gap: int, card: int) -> None:
    """Swap a card with a gap. Doing the same again takes it back."""
    target = board.gaps[uint8(gap)]
    source = swap(board, gap, card)
    unlock(board, source)
    if is_after_run(board, target):
        extend_run(board, row_of(target))


@inline
def make_move(board: Record, move: int) -> None:
    slide(board, gap_of(move), card_of(board, move))


@inline
def unlock(board: Record, cell: int) -> None:
    """End a run at the cell that a card leaves."""
    if is_locked(board, cell):
        _set_run(board, row_of(cell), column_of(cell))


@inline
def _set_run(board: Record, row: int, length: int) -> None:
    board.locked += length - board.runs[uint8(row)]
    board.runs[uint8(row)] = length


@routine
def extend_run(board: Record, row: int) -> None:
    first = card_at(board, row * ROW)
    if height_of(first) == 0 and (first == row * SUIT or not board.fixed_suits):
        length = board.runs[uint8(row)]
        while length < board.ranks - 1 and card_at(board, row * ROW + length) == first + length:
            length += 1
        _set_run(board, row, length)


@routine
def read_cells(board: Record) -> None:
    """Work out everything that follows from `cells`. Gaps are numbered in reading order."""
    # What is written for a gap is soon overwritten, which is cheaper than a branch.
    cell_of_card, gap_cells, gaps_found = local_array(CELLS, np.int8), local_array(5, np.int8), 0
    copy_bytes(cell_of_card, 0, board.cell_of, 0, GAP)
    for row in range(4):
        for cell in range(row * ROW, row * ROW + board.ranks):
            card = card_at(board, cell)
            cell_of_card[uint8(card)] = gap_cells[uint8(gaps_found)] = cell
            gaps_found += card == GAP
    copy_bytes(board.cell_of, 0, cell_of_card, 0, GAP)
    copy_bytes(board.gaps, 0, gap_cells, 0, 4)
    _find_runs(board)


@inline
def _find_runs(board: Record) -> None:
    board.locked = 0
    for row in range(4):
        board.runs[row] = 0
        extend_run(board, row)


@routine
def lay_out(board: Record, cards: np.ndarray) -> bool:
    """Fill the board from a `uint8` vector of cards, row by row, if they make a whole deck."""
    if board.ranks == numbering.MAX_RANKS:  # with a constant size, the loops are unrolled
        return _lay_out(board, cards, numbering.MAX_RANKS)
    return _lay_out(board, cards, board.ranks)


@inline
def _lay_out(board: Record, cards: np.ndarray, ranks: int) -> bool:
    cell_of_card, present, gaps, highest = local_array(256, np.int8), 0, 0, uint8(0)
    for place in range(np.uint64(4 * ranks)):
        highest = max(highest, cards[place])
        present |= 1 << (cards[place] & 63)
        gaps |= int64(cards[place] == GAP) << int64(place)
    for row in range(4):
        copy_bytes(board.cells, row * ROW, cards, row * ranks, ranks)
        for column in range(ranks):
            cell_of_card[cards[uint8(row * ranks + column)]] = row * ROW + column
    if highest > GAP or present != lowest_cards(ranks - 1) | 1 << GAP:
        return False
    for suit in range(4):
        copy_bytes(board.cell_of, suit * SUIT, cell_of_card, suit * SUIT, ranks - 1)
    for gap in range(4):
        if not gaps:
            return False
        place, gaps = pop_move(gaps)
        board.gaps[gap] = place + uint8(place) // uint8(ranks) * (ROW - ranks)
    _find_runs(board)
    return True
