"""Where a player's next game comes from."""

import secrets
from collections.abc import Container, Sequence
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
    winnable: Container[int] | None = None
    """The deals that are proven winnable, if the player has reason to expect such deals."""

    def deal(self, number: int | None = None) -> Game:
        """The numbered deal, or one drawn at random."""
        drawn = secrets.choice(self.deals or _ANY_DEAL) if number is None else number
        return Game.deal(drawn, self.rules, stop_loops=self.stop_loops)

    def is_unproven(self, game: Game) -> bool:
        if self.winnable is None or game.deal_number is None:
            return False
        return game.rules != self.rules or game.deal_number not in self.winnable
