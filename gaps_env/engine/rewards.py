"""The three rewards."""

from .compiler.jit import Record, inline
from .rounds import PLAYING, WON

LOCKED, POTENTIAL, SPARSE = range(3)  # in the order of `RewardName`


@inline
def reward_for(game: Record, locked_before: int, kind: int, gamma: float) -> float:
    """The reward for the step that led to `game`."""
    win = 1.0 if game.status == WON else 0.0
    cards = 4 * (game.board.ranks - 1)
    if kind == LOCKED:
        return win + (game.board.locked - locked_before) / cards
    if kind == POTENTIAL:
        potential = game.board.locked / cards if game.status == PLAYING else 0.0
        return win + gamma * potential - locked_before / cards
    return win
