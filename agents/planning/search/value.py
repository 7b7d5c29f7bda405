"""The score that ranks the nodes in a beam: a plain one, and a learned one that is added to it.

For the learned score, each feature of a board picks a row of `weights`. The rows are summed,
rectified and weighed by the OUTPUT row. A move changes few of the layout's features, so their sum
is updated, not rebuilt. Ranks and columns count from the King's end, so a small board looks like a
late stage of a full one.
"""

import numpy as np

from gaps_env.compiled import (
    GAP,
    ROW,
    SUIT,
    Record,
    card_at,
    cell_of,
    column_of,
    count_bits,
    has_follower,
    height_of,
    inline,
    int64,
    kernel,
    left_of,
    local_array,
    local_copy,
    routine,
)

from .lanes import LANES, add_row, rectified_dot

SCALE = 256  # of weights as integers; scores come out at SCALE**2 for a unit of log-odds
_KINDS = 13  # twelve ranks and the gap, and also the columns
_REACH = 10  # how many steps of each gap's chain are looked at

# The first row of each family of features.
NOTHING, OUTPUT, _PLACES = 0, 1, 2
_PAIRS = _PLACES + _KINDS * _KINDS  # a card and its left neighbour
_FRONTS = _PAIRS + _KINDS * _KINDS * 2  # a run's length and the card in its way
_GAPS = _FRONTS + _KINDS * _KINDS  # a gap's column and its left neighbour
_CHAINS = _GAPS + _KINDS * _KINDS  # how long a gap stays live, and what it meets
SLEEPERS = _CHAINS + (_REACH + 1) * 3 * 4  # the column and the chain of a gap whose moves sleep
_EFFORTS = SLEEPERS + _KINDS * (_REACH + 1)  # the relaxed game's, and the number of such gaps
_EFFORT_STEP, _EFFORT_KINDS = 16, 32
FEATURES = _EFFORTS + _EFFORT_KINDS * 4
_OUTLOOK = 17
ACTIVE_FEATURES = 2 * 52 + _OUTLOOK

SUMS = np.dtype([("lanes", np.int16, LANES)])
NO_WEIGHTS = np.zeros((0, LANES), np.int16)


@inline
def plain_score(node: Record) -> int:
    """Locked cards are good. A long relaxed game is bad, and so is a move that is left to make.

    A move that was put off is worst, since most wins make their moves as they come.
    """
    moves = 100 * count_bits(node.asleep) + 30 * count_bits(node.awake)
    points = 8 * node.position.board.locked - moves - node.effort
    return points * SCALE**2 // 64


@inline
def _kind(board: Record, card: int) -> int:
    return min(height_of(card) + _KINDS - board.ranks, SUIT)


@inline
def _place(board: Record, card: int, cell: int) -> int:
    return _PLACES + _kind(board, card) * _KINDS + column_of(cell) + _KINDS - board.ranks


@inline
def _pair(board: Record, left: int, right: int) -> int:
    """Either card may be the padding at the end of a row."""
    same_suit = left - height_of(max(left, 0)) == right - height_of(max(right, 0))
    kinds = _kind(board, max(left, 0)) * _KINDS + _kind(board, max(right, 0))
    return NOTHING if min(left, right) < 0 else _PAIRS + 2 * kinds + same_suit


@inline
def _list_outlook(node: Record, out: np.ndarray) -> None:
    """The features that are read afresh for every board."""
    board = node.position.board
    shift = _KINDS - board.ranks
    after_runs = 0
    for row in range(4):
        front = row * ROW + board.runs[row]
        after_runs |= 1 << front
        out[row] = (
            _FRONTS + (board.runs[row] + shift) * _KINDS + _kind(board, card_at(board, front))
        )
    sleeping_gaps = 0
    for gap in range(4):
        cell = int64(board.gaps[gap])
        column = column_of(cell) + shift
        left = left_of(board, cell)
        out[4 + gap] = _GAPS + column * _KINDS + _kind(board, max(left, 0))
        steps, openings = 0, after_runs >> cell & 1
        while steps < _REACH and has_follower(board, left):
            cell = cell_of(board, left + 1)
            left = left_of(board, cell)
            steps += 1
            openings += after_runs >> cell & 1
        ending = (left < 0) + 2 * (left == GAP)
        out[8 + gap] = _CHAINS + (steps * 3 + ending) * 4 + min(openings, 3)
        sleeps = node.asleep >> 4 * gap & 0b1111 != 0
        sleeping_gaps += sleeps
        out[12 + gap] = SLEEPERS + column * (_REACH + 1) + steps if sleeps else NOTHING
    effort = min(max(node.effort, 0) // _EFFORT_STEP, _EFFORT_KINDS - 1)
    out[16] = _EFFORTS + effort * 4 + min(sleeping_gaps, 3)


@routine
def _list_layout(board: Record, out: np.ndarray) -> None:
    count = 0
    for row in range(4):
        for cell in range(row * ROW, row * ROW + board.ranks):
            out[count] = _place(board, card_at(board, cell), cell)
            out[count + 1] = _pair(board, left_of(board, cell), card_at(board, cell))
            count += 2
    for unused in range(count, 2 * 52):
        out[unused] = NOTHING


@kernel
def list_features(nodes: np.ndarray, examples: np.ndarray) -> None:
    """For each node, write its features, and its plain score as log-odds."""
    for index in range(len(nodes)):
        node, example = nodes[index], examples[index]
        _list_outlook(node, example.features[:_OUTLOOK])
        _list_layout(node.position.board, example.features[_OUTLOOK:])
        example.plain = plain_score(node) / SCALE**2


@routine
def sum_layout(board: Record, weights: np.ndarray, sums: Record) -> None:
    features = local_array(104, np.int16)
    _list_layout(board, features)
    sums.lanes[:] = 0
    for feature in features:
        add_row(sums.lanes, weights, feature, 1)


@inline
def swap_card(
    board: Record, cell: int, old: int, new: int, weights: np.ndarray, sums: Record
) -> None:
    """Update the sums for a change in one cell, whose neighbours are as on `board`."""
    left, right = left_of(board, cell), card_at(board, cell + 1)
    add_row(sums.lanes, weights, _place(board, old, cell), -1)
    add_row(sums.lanes, weights, _pair(board, left, old), -1)
    add_row(sums.lanes, weights, _pair(board, old, right), -1)
    add_row(sums.lanes, weights, _place(board, new, cell), 1)
    add_row(sums.lanes, weights, _pair(board, left, new), 1)
    add_row(sums.lanes, weights, _pair(board, new, right), 1)


@inline
def learned_score(node: Record, weights: np.ndarray) -> int:
    total, features = local_copy(node.sums), local_array(_OUTLOOK, np.int64)
    _list_outlook(node, features)
    for index in range(_OUTLOOK):
        add_row(total.lanes, weights, features[index], 1)
    return rectified_dot(total.lanes, weights, OUTPUT)
