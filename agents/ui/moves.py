"""The moves that a board shows."""

from dataclasses import replace

from gaps_env import Game
from gaps_env.cards import Move


def legal_moves(game: Game) -> dict[int, Move]:
    """What each legal action would move. The redeal is left out."""
    return {action: move for action in game.legal_actions() if (move := game.move(action))}


def idle_moves(game: Game) -> list[Move]:
    """Moves that fit but may not be played, as the game is hopeless or `stop_loops` bars them."""
    if not game.over and not game.stop_loops:
        return []
    free = Game.from_cards(
        game.cards, replace(game.rules, end_when_hopeless=False), stop_loops=False
    )
    return [
        move for action, move in legal_moves(free).items() if action not in game.legal_actions()
    ]
