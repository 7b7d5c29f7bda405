"""Moves and endings in a player's words."""

from gaps_env import Game
from gaps_env.cards import rank_and_suit

_COURT = {11: "jack", 12: "queen", 13: "king"}
_SUITS = ("clubs", "diamonds", "hearts", "spades")


def describe_action(game: Game, action: int) -> str:
    move = game.move(action)
    if move is None:
        return "redeal"
    (rank, suit), (row, column) = rank_and_suit(move.card), move.target
    return f"{_COURT.get(rank, rank)} of {_SUITS[suit]} to row {row + 1}, column {column + 1}"


def count_moves(game: Game) -> str:
    return f"{len(game.history)} move{'s' * (len(game.history) != 1)}"


def name_game(game: Game) -> str:
    return "board" if game.deal_number is None else f"deal {game.deal_number}"


def printable(name: object) -> str:
    """A file's name may hold bytes that are not text."""
    return str(name).encode(errors="replace").decode()
