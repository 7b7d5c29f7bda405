"""What an env would show of games that are played somewhere else."""

import numpy as np

from ..engine import following as engine
from ..engine.loops import blank_trails
from ..engine.rounds import blank_games
from ..features.slots import slot_actions_of
from ..options import EnvOptions
from ..rules import Rules
from .positions import features_of, games_from_cards, masks_of, planes_of


class Observer:
    """Follows `size` games from their `cards`, so that it can apply `stop_loops` by itself.

    A position that is more than a move on from the last one seen counts as the start of a round.
    """

    def __init__(self, size: int, options: EnvOptions) -> None:
        self._options = options
        self._earlier = blank_games(options.rules, size)
        self._trails = blank_trails(size if options.stop_loops else 0)

    def look(
        self, which: np.ndarray, cards: np.ndarray, masks: np.ndarray, rules: Rules
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Observations, masks, and the action that each entry of a mask stands for.

        `cards` and `masks` are of the games with the indices `which`.
        """
        games = games_from_cards(cards, rules)
        which = np.arange(len(self._earlier))[which].reshape(len(games))  # refuses wrong indices
        masks = np.array(masks, np.int8, order="C").reshape(len(games), rules.num_actions)
        engine.bar_masked_shuttles(games, masks)
        if self._options.stop_loops:
            engine.follow_games(games, which, self._earlier, self._trails)
        if self._options.observation == "features":
            return *features_of(games), slot_actions_of(games)
        observations = (
            planes_of(games, rules) if self._options.observation == "planes" else cards.copy()
        )
        return (
            observations,
            masks_of(games, rules),
            np.broadcast_to(np.arange(rules.num_actions), masks.shape),
        )
