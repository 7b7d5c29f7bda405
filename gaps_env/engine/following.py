"""`stop_loops` for whoever sees a game's positions one by one, but not the game."""

import numpy as np

from .board import action_of, legal_moves, pop_move
from .compiler.jit import Record, kernel, routine
from .loops import fingerprint, fingerprint_after, is_shuttle, note_shuttle, shuttles_of
from .numbering import SHUTTLE_LIMIT
from .rounds import PLAYING


@kernel
def follow_games(
    games: np.ndarray, which: np.ndarray, earlier: np.ndarray, trails: np.ndarray
) -> None:
    """Carry over to `games[i]` what the round of `earlier[which[i]]` has had of shuttles."""
    for index in range(len(games)):
        game, before = games[index], earlier[which[index]]
        if before.redeals_left == game.redeals_left and _catch_up(
            before, trails[which[index]], game.board
        ):
            game.shuttles = before.shuttles
        if game.shuttles >= SHUTTLE_LIMIT:
            game.moves &= ~shuttles_of(game.board)
        earlier[which[index]] = game


@routine
def _catch_up(game: Record, trail: np.ndarray, board: Record) -> bool:
    """Return whether `board` is at most one move on from the game's, and note any shuttle."""
    if game.moves == 0:  # it is finished, or has never been seen
        return False
    start, end, moves = fingerprint(game.board), fingerprint(board), legal_moves(game.board)
    while moves:
        move, moves = pop_move(moves)
        if fingerprint_after(game.board, start, move) == end:
            if game.shuttles < SHUTTLE_LIMIT and is_shuttle(game.board, move):
                note_shuttle(game, trail, move)
            return True
    return start == end


@kernel
def bar_masked_shuttles(games: np.ndarray, masks: np.ndarray) -> None:
    for index in range(len(games)):
        game, shuttles = games[index], shuttles_of(games[index].board)
        if (
            shuttles
            and game.status == PLAYING
            and not masks[index, action_of(game.board, pop_move(shuttles)[0])]
        ):
            game.shuttles = SHUTTLE_LIMIT
            game.moves &= ~shuttles
