"""What an agent makes of the positions of a game that someone else may be playing."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from gaps_env import Game
from gaps_env.deals import hash_words

from ..core.interface import RESIGN, Agent, capabilities_of

_MEANING_OF_OUTCOME = "the ending that it expects, as the share of cards locked plus 1 for a win"


class Advice(NamedTuple):
    action: int  # or RESIGN
    probabilities: dict[int, float]  # empty unless the agent can explain itself
    value: float | None
    meaning: str = ""  # of the value


class Adviser:
    """`make_agent` is called for the first advice, so a game that asks for none costs nothing."""

    def __init__(self, make_agent: Callable[[], Agent]) -> None:
        self._agent = functools.cache(make_agent)
        self._expected: object = None

    def advise(self, game: Game) -> Advice:
        """The agent keeps its plan and its memory for as long as its advice is followed."""
        agent, seed = self._agent(), len(game.history)
        start = game.rules, game.stop_loops, game.shuffle_key, game.restarted().cards.tobytes()
        expected, self._expected = self._expected, None
        capabilities = capabilities_of(agent)
        if (start, game.history) != expected:
            agent.reset(seed=seed)
        position = game.copy(seed=hash_words("hint", seed))  # no user's seed, so no real shuffles
        action = agent.act(position.copy(exact=True))
        if action != RESIGN:
            game.move(action)  # raises if it is illegal
        self._expected = start, (*game.history, action)
        if capabilities.explain is None:
            return Advice(int(action), {}, None)
        probabilities, value = capabilities.explain(position)
        if capabilities.settings is None or value is None:
            return Advice(int(action), probabilities, value, "its own score for this position")
        # A network's value is the reward still to come, which means nothing to a player.
        if capabilities.settings.reward != "locked":
            return Advice(int(action), probabilities, None)
        outcome = min(max(value + game.locked / game.rules.num_cards, 0), 2)
        return Advice(int(action), probabilities, outcome, _MEANING_OF_OUTCOME)
