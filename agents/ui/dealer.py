"""Where a player's next game comes from."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from gaps_env import Game, Rules
from gaps_env.deals import FIRST_TRAINING_DEAL

_ANY_DEAL = range(FIRST_TRAINING_DEAL, FIRST_TRAINING_DEAL + 10**9)


@dataclass(frozen=True)
class Dealer:
    rules: Rules
    deals: Sequence[int] | None = None
    """The numbers to draw from. By default, training deals."""
    stop_loops: bool = False

    def deal(self, number: int | None = None) -> Game:
        """The numbered deal, or one drawn at random."""
        drawn = secrets.choice(self.deals or _ANY_DEAL) if number is None else number
        return Game.deal(drawn, self.rules, stop_loops=self.stop_loops)
