"""What a policy sees: the two observations and the mask, each written into a flat array."""

import numpy as np

from .board import CELLS, GAP, ROW, SUIT, action_of, lay_out, redeal_for
from .compiler.intrinsics import borrow, copy_bytes, local_array, mark_range
from .compiler.jit import Record, inline, int64, kernel, uint8, uint32
from .numbering import FIRST_SUIT_PLANE, LOCKED_PLANE, MAX_RANKS, PLANES, REDEALS_PLANE
from .rounds import REDEAL, settle

_ROOM = PLANES * 4 * MAX_RANKS
_ONES_THEN_ZEROS = np.repeat(np.array([1, 0], np.uint8), [SUIT, MAX_RANKS])
_BITS_OF_BYTES = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little")


@inline
def write_cards(game: Record, out: np.ndarray) -> None:
    # With a constant size, the copies and fills compile to a few instructions.
    if game.board.ranks == MAX_RANKS:
        _write_cards(game, MAX_RANKS, out)
    else:
        _write_cards(game, game.board.ranks, out)


@inline
def write_planes(game: Record, out: np.ndarray) -> None:
    if game.board.ranks == MAX_RANKS:
        _write_planes(game, MAX_RANKS, out)
    else:
        roomy = local_array(_ROOM, np.uint8)
        _write_planes(game, game.board.ranks, roomy)
        copy_bytes(out, 0, roomy, 0, len(out))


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
    for row in range(4):
        copy_bytes(cards, row * ranks, game.board.cells, row * ROW, ROW)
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
    if game.board.ranks == MAX_RANKS:
        _write_mask(game, MAX_RANKS, out)
    else:
        _write_mask(game, game.board.ranks, out)


@inline
def _write_mask(game: Record, ranks: int, out: np.ndarray) -> None:
    moves, actions, redeal = int64(game.moves), 0, redeal_for(ranks)
    for gap in range(4):
        actions |= (moves >> 4 * gap & 15) << action_of(game.board, 4 * gap)
    for byte in range(8):  # on a small board, the last ones overlap
        start = 8 * byte if 8 * byte < redeal - 8 else redeal - 8
        copy_bytes(out, start, _BITS_OF_BYTES, 8 * (actions >> start & 255), 8)
    out[uint8(redeal)] = (moves == 0) | (moves >> REDEAL)


@inline
def read_cards(game: Record, cards: np.ndarray, most_redeals: int) -> bool:
    """Set up a game, short of `settle`, from a `cards` observation if it is a possible one."""
    redeals_left = cards[uint8(4 * game.board.ranks)]
    game.redeals_left = redeals_left
    return redeals_left <= most_redeals and lay_out(game.board, cards)


@kernel
def read_observations(cards: np.ndarray, games: np.ndarray, most_redeals: int) -> int:
    """Set up a game from each `cards` observation. Return the first impossible one, or -1."""
    for index in range(len(games)):
        if not read_cards(games[index], borrow(cards)[index], most_redeals):
            return index
        settle(games[index])
    return -1


@kernel
def write_all_masks(games: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(games)):
        write_mask(games[index], borrow(out)[index])


@kernel
def write_all_planes(games: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(games)):
        write_planes(games[index], borrow(out)[index])
