"""Games in a player's words."""

from gaps_env import Game


def count_moves(game: Game) -> str:
    return f"{len(game.history)} move{'s' * (len(game.history) != 1)}"


def name_game(game: Game) -> str:
    return "board" if game.deal_number is None else f"deal {game.deal_number}"


def printable(name: object) -> str:
    """A file's name may hold bytes that are not text."""
    return str(name).encode(errors="replace").decode()
