"""Making a winning line short.

The exhaustive search wanders: it carries runs from row to row and back, which keeps each card in
its column. The line's errands are its other moves, which take a card to a new column. A
breadth-first search runs the same errands in about the same order, with as little else as it can.
"""

from typing import Any

import numpy as np

from gaps_env.compiled import (
    BOARD,
    CELLS,
    Record,
    action_of,
    card_at,
    card_of,
    cell_of,
    column_of,
    gap_of,
    inline,
    is_won,
    kernel,
    legal_moves,
    local_copy,
    make_move,
    mix,
    pop_move,
)

_BREADTH = 1000  # boards kept for each number of errands done, besides the line's own
_AHEAD = 20  # how many of the next errands may be run now

STEP = np.dtype(
    [("board", BOARD), ("done", np.int32), ("parent", np.int32), ("action", np.int32)], align=True
)


def shorten(root: np.ndarray, line: list[int], boards: int) -> list[int]:
    """A winning line that is no longer than the given one, and repeats no board.

    Each pass keeps at most `boards` boards besides the line's own.
    """
    while True:
        breadth = min(_BREADTH, boards // (len(line) + 1))
        steps = np.empty((len(line) + 1) * (breadth + 1), STEP)
        index = _search(root, np.array(line, np.int64), breadth, steps)
        shorter: list[int] = []
        while index:
            shorter.insert(0, int(steps["action"][index]))
            index = steps["parent"][index]
        if len(shorter) == len(line):
            return shorter
        line = shorter


@inline
def _digest(board: Record) -> Any:
    digest = np.uint64(0)
    for cell in range(CELLS):
        digest = digest * np.uint64(0x9E3779B97F4A7C15) + np.uint64(card_at(board, cell) + 1)
    return mix(digest)


@inline
def _errand_of(board: Record, move: int) -> int:
    """A move's card and new column as one number, or -1 if the card stays in its column."""
    card, column = card_of(board, move), column_of(board.gaps[gap_of(move)])
    return -1 if column == column_of(cell_of(board, card)) else card << 4 | column


@inline
def _is_done(board: Record, errand: int) -> bool:
    return column_of(cell_of(board, errand >> 4)) == errand & 15


@inline
def _move_for(board: Record, action: int) -> int:
    move, moves = pop_move(legal_moves(board))
    while moves and action_of(board, move) != action:
        move, moves = pop_move(moves)
    return move


@kernel
def _search(root: np.ndarray, line: np.ndarray, breadth: int, steps: np.ndarray) -> int:
    """Fill `steps` in the order found, and return the index of the win.

    The line's own boards are always kept, so there is one.
    """
    board, errands, count = local_copy(root[0]), np.empty(len(line), np.int64), 0
    done_on_line = {_digest(board): 0}  # a repeated board counts as its last visit
    for action in line:
        move = _move_for(board, action)
        errands[count] = _errand_of(board, move)
        count += errands[count] >= 0
        make_move(board, move)
        done_on_line[_digest(board)] = count

    kept, seen = np.zeros(count + 1, np.int64), {_digest(root[0])}
    steps[0].board, steps[0].done = root[0], done_on_line[_digest(root[0])]
    index, size = 0, 1
    while index < size and not is_won(steps[index].board):
        step = steps[index]
        moves = legal_moves(step.board)
        while moves:
            move, moves = pop_move(moves)
            errand, done = _errand_of(step.board, move), step.done
            is_useful = errand < 0
            for ahead in range(done, min(done + _AHEAD, count)):
                is_useful |= errand == errands[ahead]
            if not is_useful:
                continue
            board = local_copy(step.board)
            make_move(board, move)
            while done < count and _is_done(board, errands[done]):
                done += 1
            digest = _digest(board)
            if digest in seen or (kept[done] >= breadth and digest not in done_on_line):
                continue
            seen.add(digest)
            if digest in done_on_line:
                done = done_on_line[digest]
            else:
                kept[done] += 1
            child = steps[size]
            child.board, child.done = board, done
            child.parent, child.action = index, action_of(step.board, move)
            size += 1
        index += 1
    return index
