"""A whole game: rounds, redeals, actions and endings."""

from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from .board import (
    BOARD,
    NO_CARD,
    action_of,
    gap_of,
    is_won,
    lay_out,
    legal_moves,
    make_move,
    pop_move,
    read_cells,
    redeal_action,
)
from .compiler.jit import Record, atomic_kernel, inline, int64, routine, uint32
from .hopeless import BOARD_LIMIT, is_hopeless
from .loops import is_shuttle, note_shuttle, shuttles_of
from .numbering import SHUTTLE_LIMIT, RedealGaps
from .shuffle import RANDOM, deal_round

if TYPE_CHECKING:
    from ..rules import Rules

PLAYING, WON, LOST = range(3)
REDEAL = 16  # the move after the sixteen of `board`
ILLEGAL = -1

GAME = np.dtype(
    [
        ("board", BOARD),
        ("key", np.uint64),  # fixes every shuffle; a numbered deal's key is its number
        ("moves", np.int32),  # the legal ones, REDEAL included; none once the game is over
        ("status", np.int8),
        ("last_source", np.int8),  # cells of the last move; equal if it moved no card
        ("last_target", np.int8),
        ("redeals_left", np.int8),
        ("shuttles", np.int8),  # in this round; SHUTTLE_LIMIT once they are barred
        ("stop_loops", np.bool_),
        ("redeals", np.int8),
        ("redeal_gaps", np.int8),
        ("redeal_anytime", np.bool_),
        ("end_when_hopeless", np.bool_),
    ],
    align=True,
)


def blank_games(rules: "Rules", count: int, stop_loops: bool = False) -> np.ndarray:
    """Games that know their rules, but have no cards yet."""
    games = np.zeros(count, GAME)
    boards = games["board"]
    boards["cells"] = NO_CARD
    boards["ranks"] = rules.ranks
    boards["top_mover"] = rules.ranks - (2 if rules.kings_move else 3)
    boards["twos_move"] = rules.twos_move
    boards["fixed_suits"] = rules.fixed_suits
    boards["can_shuttle"] = rules.twos_move and not rules.fixed_suits
    games["stop_loops"] = stop_loops
    games["redeals"] = rules.redeals
    games["redeal_gaps"] = get_args(RedealGaps).index(rules.redeal_gaps)
    games["redeal_anytime"] = rules.redeal_anytime
    games["end_when_hopeless"] = rules.end_when_hopeless
    return games


def copy_games(games: np.ndarray | bytes) -> np.ndarray:
    """Several times faster than `ndarray.copy`, which goes field by field."""
    return np.frombuffer(bytearray(games if isinstance(games, bytes) else games.tobytes()), GAME)


@routine
def settle(game: Record) -> None:
    """Work out the status and the legal moves, after any change to the board."""
    board = game.board
    moves = legal_moves(board)
    may_redeal = (game.redeals_left > 0) & ((moves == 0) | game.redeal_anytime)
    game.status, game.moves = PLAYING, moves | may_redeal << REDEAL
    if game.shuttles >= SHUTTLE_LIMIT:
        game.moves &= ~shuttles_of(board)
    in_doubt = (game.redeals_left == 0) & game.end_when_hopeless
    if is_won(board):
        game.status, game.moves = WON, 0
    elif game.moves == 0 or (in_doubt and is_hopeless(board, BOARD_LIMIT)):
        game.status, game.moves = LOST, 0


@inline
def deal(game: Record, key: Any) -> None:
    game.key = key
    game.redeals_left = game.redeals
    game.last_source = game.last_target = game.board.locked = game.shuttles = 0
    for row in range(4):
        game.board.runs[row] = 0
    deal_round(game.board, game.key, 0, RANDOM)
    settle(game)


@inline
def move_for(game: Record, action: int) -> int:
    """The move that an action stands for, or ILLEGAL."""
    candidates = (action == redeal_action(game.board)) << REDEAL
    for gap in range(4):
        suit = action - action_of(game.board, 4 * gap)
        candidates |= (uint32(suit) < 4) << 4 * gap + (suit & 3)
    legal = candidates & game.moves
    return pop_move(legal)[0] if legal else ILLEGAL


@inline
def action_for(game: Record, move: int) -> int:
    return redeal_action(game.board) if move == REDEAL else action_of(game.board, move)


@inline
def watch_for_loops(game: Record, trails: np.ndarray, index: int, move: int) -> None:
    """Call this before `play_move`. Without `stop_loops`, `trails` is empty."""
    if game.stop_loops and move != REDEAL and is_shuttle(game.board, move):
        note_shuttle(game, trails[index], move)


@inline
def play_move(game: Record, move: int) -> None:
    if move == REDEAL:
        game.redeals_left -= 1
        game.last_source = game.last_target = game.shuttles = 0
        deal_round(game.board, game.key, game.redeals - game.redeals_left, game.redeal_gaps)
    else:
        game.last_target = game.board.gaps[gap_of(move)]
        make_move(game.board, move)
        game.last_source = game.board.gaps[gap_of(move)]
    settle(game)


@atomic_kernel
def start_deal(games: np.ndarray, number: int) -> None:
    deal(games[0], np.uint64(number))


@atomic_kernel
def start_position(games: np.ndarray, cards: np.ndarray, redeals_left: int) -> bool:
    """Return whether the cards make a whole deck."""
    if not lay_out(games[0].board, cards):
        return False
    games[0].redeals_left = redeals_left
    settle(games[0])
    return True


@atomic_kernel
def forget_past(games: np.ndarray) -> None:
    """Drop the last move, and the order of the gaps, which earlier moves have set."""
    games[0].last_source = games[0].last_target = 0
    read_cells(games[0].board)
    settle(games[0])


@atomic_kernel
def try_action(games: np.ndarray, trails: np.ndarray, action: int) -> bool:
    move = move_for(games[0], action)
    if move != ILLEGAL:
        watch_for_loops(games[0], trails, 0, move)
        play_move(games[0], move)
    return move != ILLEGAL


@atomic_kernel
def list_actions(games: np.ndarray, actions: np.ndarray) -> int:
    """Write the legal actions, in no particular order, and return their number."""
    count, moves = 0, int64(games[0].moves)
    while moves:
        move, moves = pop_move(moves)
        actions[count] = action_for(games[0], move)
        count += 1
    return count
