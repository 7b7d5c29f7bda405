"""What a policy sees: the two observations and the mask, each written into a flat array."""

import numpy as np

from .board import CELLS, GAP, ROW, SUIT, action_of, lay_out, lowest_cards, redeal_action
from .compiler.intrinsics import (
    borrow,
    copy_bytes,
    local_array,
    mark_range,
)
from .compiler.jit import Record, inline, int64, kernel, routine, uint8, uint32
from .numbering import MAX_RANKS, MAX_REDEALS
from .play import REDEAL, settle

FIRST_SUIT_PLANE, GAP_PLANE, LOCKED_PLANE, REDEALS_PLANE, PLANES = 12, 16, 17, 18, 19
_ROOM = PLANES * 4 * MAX_RANKS
_ONES_THEN_ZEROS = np.repeat(np.array([1, 0], np.uint8), [SUIT, MAX_RANKS])


@inline
def write_observation(game: Record, as_planes: bool, out: np.ndarray) -> None:
    if game.board.ranks != MAX_RANKS:
        _write_any_size(game, as_planes, out)
    elif as_planes:  # with constant sizes, the copies and fills compile to a few instructions
        _write_planes(game, int64(MAX_RANKS), out)
    else:
        _write_cards(game, int64(MAX_RANKS), out)


@routine
def _write_any_size(game: Record, as_planes: bool, out: np.ndarray) -> None:
    if as_planes:
        roomy = local_array(_ROOM, np.uint8)
        _write_planes(game, int64(game.board.ranks), roomy)
        copy_bytes(out, 0, roomy, 0, len(out))
    else:
        _write_cards(game, int64(game.board.ranks), out)


@inline
def _write_cards(game: Record, ranks: int, out: np.ndarray) -> None:
    for row in range(4):
        copy_bytes(out, row * ranks, game.board.cells, row * ROW, ranks)
    out[uint8(4 * ranks)] = game.redeals_left


@inline
def _write_planes(game: Record, ranks: int, out: np.ndarray) -> None:
    """Each plane is written 64 bytes long, and the next overwrites what was too much."""
    area, cards = 4 * ranks, local_array(CELLS, np.uint8)
    for cell in range(CELLS):
        cards[cell] = GAP
    _write_cards(game, ranks, cards)
    for height in range(SUIT):
        mark_range(out, height * area, cards, height, GAP, SUIT)
    for suit in range(5):  # the gap comes after the last suit, among both cards and planes
        mark_range(out, (FIRST_SUIT_PLANE + suit) * area, cards, suit * SUIT, (suit + 1) * SUIT, 1)
    for row in range(4):
        start = LOCKED_PLANE * area + row * ranks
        copy_bytes(out, start, _ONES_THEN_ZEROS, SUIT - game.board.runs[row], ranks)
    redeals_left = game.redeals_left
    for cell in range(area):
        out[uint32(REDEALS_PLANE * area + cell)] = redeals_left


@inline
def write_mask(game: Record, out: np.ndarray) -> None:
    """Mark the legal actions. A finished game marks the redeal, so that no mask is empty."""
    board, moves = game.board, int64(game.moves)
    actions = 0
    for gap in range(4):
        actions |= (moves >> 4 * gap & 15) << action_of(board, 4 * gap)
    for action in range(np.uint64(redeal_action(board))):
        out[action] = actions >> int64(action) & 1
    out[uint8(redeal_action(board))] = (moves == 0) | (moves >> REDEAL)


@kernel
def read_observations(cards: np.ndarray, games: np.ndarray) -> int:
    """Set up a game from each `cards` observation. Return the first impossible one, or -1."""
    for index in range(len(games)):
        game, ranks = games[index], games[index].board.ranks
        present, gaps, deck = 0, 0, lowest_cards(ranks - 1) | 1 << GAP
        for place in range(4 * ranks):
            present |= 1 << min(int64(cards[index, place]), GAP + 1)
            gaps += cards[index, place] == GAP
        if present != deck or gaps != 4 or cards[index, 4 * ranks] > MAX_REDEALS:
            return index
        lay_out(game.board, borrow(cards)[index])
        game.redeals_left = cards[index, 4 * ranks]
        settle(game)
    return -1


@kernel
def write_all_planes(games: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(games)):
        write_observation(games[index], True, borrow(out)[index])
