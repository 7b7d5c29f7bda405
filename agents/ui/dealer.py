"""Where a player's next game comes from."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from gaps_env import Game, Rules
from gaps_env.deals import FIRST_TRAINING_DEAL
from gaps_env.lines import play_legal_part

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

    def adopt(self, game: Game) -> Game:
        """A board's or a record's game with our `stop_loops`, unless that bars one of its moves."""
        if game.deal_number is not None:
            twin = Game.deal(game.deal_number, game.rules, stop_loops=self.stop_loops)
        else:
            twin = Game.from_cards(game.restarted().cards, game.rules, stop_loops=self.stop_loops)
            twin = twin.with_shuffle_key(game.shuffle_key)
        return twin if play_legal_part(twin, game.history) else game
