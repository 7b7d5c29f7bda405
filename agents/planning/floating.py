"""The game with the shuttling of 2s taken out.

While the first column has a gap, its 2s can be put in any order, and nothing else changes. So they
are said to float. A gap in a seat, which is a second-column cell behind a 2 or a gap, may take the
3 of any floating 2. Once the first column is full, that move pins the 2 to its row, until a gap
opens there again.

The board keeps each 2 wherever it happened to land, and `real_line` puts the shuttling back.
"""

import numpy as np

from gaps_env.compiled import (
    BOARD,
    GAP,
    ROW,
    SUIT,
    Record,
    card_at,
    cell_of,
    column_of,
    fill_action,
    gap_of,
    height_of,
    inline,
    is_won,
    left_of,
    moves_into,
    slide,
)

POSITION = np.dtype(
    [
        ("board", BOARD),
        ("floating", np.int8),  # a set of suits
        ("has_floated", np.bool_),  # if so, the order of the 2s on the board means nothing
    ],
    align=True,
)


@inline
def float_twos(position: Record) -> bool:
    """Let the 2s of the first column float if it has a gap, and return whether it has."""
    board, has_gap, twos = position.board, False, 0
    for index in range(4):
        has_gap |= column_of(board.gaps[index]) == 0
        twos |= int(column_of(cell_of(board, index * SUIT)) == 0) << index
    if has_gap and board.can_shuttle:
        position.floating, position.has_floated = twos, True
    return has_gap


@inline
def is_seat(board: Record, cell: int) -> bool:
    return column_of(cell) == 1 and height_of(left_of(board, cell)) in (0, SUIT)


@inline
def moves_of(position: Record) -> int:
    """As `legal_moves`, but a move into a seat names the suit of its 3."""
    board, moves = position.board, 0
    for gap in range(4):
        cell, own = board.gaps[gap], moves_into(board, gap)
        if column_of(cell) == 0:
            own &= ~(position.floating << 4 * gap)
        elif is_seat(board, cell):
            own = position.floating << 4 * gap or own << left_of(board, cell) // SUIT
        moves |= own
    return moves


@inline
def moving_card(board: Record, move: int) -> int:
    cell = board.gaps[gap_of(move)]
    if column_of(cell) == 0 or is_seat(board, cell):
        return (move & 3) * SUIT + column_of(cell)
    return left_of(board, cell) + 1


@inline
def play(position: Record, gap: int, card: int) -> None:
    board = position.board
    source, target = cell_of(board, card), board.gaps[gap]
    seated = is_seat(board, target)
    slide(board, gap, card)
    if column_of(target) == 0 and board.can_shuttle:
        position.floating |= 1 << card // SUIT
    elif (seated or column_of(source) == 0) and not float_twos(position):
        position.floating &= ~(1 << card // SUIT)


@inline
def is_win(position: Record) -> bool:
    """Whether a position with no moves is won, with the floating 2s in the right order."""
    board = position.board
    if not position.has_floated:
        return is_won(board)
    for row in range(4):
        three = card_at(board, row * ROW + 1)
        if height_of(card_at(board, row * ROW)) != 0 or height_of(three) != 1:
            return False
        for column in range(2, board.ranks - 1):
            if card_at(board, row * ROW + column) != three + column - 1:
                return False
    return True


def real_line(positions: np.ndarray) -> list[int]:
    """The actions that follow a path of positions in the real game. If 2s float, it must win."""
    boards = positions["board"]
    root, places = boards[0], boards["cell_of"].astype(int)
    cards = (places[1:] != places[:-1]).argmax(axis=1).tolist()
    steps = [(card, *places[i : i + 2, card].tolist()) for i, card in enumerate(cards)]
    ranks, has_floated = int(root["ranks"]), positions["has_floated"][-1]
    heads: list[int] = root["cells"][::ROW].tolist()
    actions: list[int] = []

    def bring(two: int, row: int) -> None:
        if heads[row] != two:
            if heads[row] != GAP:
                bring(heads[row], heads.index(GAP))
            if two in heads:
                heads[heads.index(two)] = GAP
            heads[row] = two
            actions.append(fill_action(ranks, row, 0, two // SUIT))

    for index, (card, source, target) in enumerate(steps):
        row, column = divmod(target, ROW)
        if column == 0 and has_floated:
            is_last_gap = heads.count(GAP) == 1
            rows = _pins(steps[index + 1 :], boards[-1]) if is_last_gap else {}
            for two in rows.keys() - {card}:
                bring(two, rows[two])
            bring(card, rows.get(card, heads.index(GAP)))
        elif column == 0:
            bring(card, row)
        else:
            if column == 1 and card % SUIT == 1:
                bring(card - 1, row)
            if source % ROW == 0:
                heads[source // ROW] = GAP
            actions.append(fill_action(ranks, row, column, 0))
    return actions


def _pins(steps: list[tuple[int, int, int]], won: Record) -> dict[int, int]:
    """The rows in which these steps need the 2s, until the first column has a gap again."""
    rows = {}
    for card, source, target in steps:
        if target % ROW == 1 and card % SUIT == 1:
            rows[card - 1] = target // ROW
        if source % ROW == 0:
            return rows
    return {three - 1: row for row, three in enumerate(won["cells"][1::ROW].tolist())}
