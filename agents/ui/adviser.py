"""What an agent makes of the positions of a game that someone else may be playing."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from gaps_env import Game
from gaps_env.deals import hash_words

from ..interface import RESIGN, Agent, offers_of


class Advice(NamedTuple):
    action: int
    probabilities: dict[int, float]  # empty unless the agent can explain itself
    value: float | None


class Resigned(Exception):
    """The agent would give this position up."""


class Adviser:
    """`make_agent` is called for the first advice, so a game that asks for none costs nothing."""

    def __init__(self, make_agent: Callable[[], Agent]) -> None:
        self._agent = functools.cache(make_agent)
        self._expected: object = None

    def advise(self, game: Game) -> Advice:
        """The agent keeps its plan for as long as its advice is followed."""
        agent, seed = self._agent(), len(game.history)
        start = game.rules, game.shuffle_key, game.restarted().cards.tobytes()
        expected, self._expected = self._expected, None
        if (start, game.history) != expected:
            agent.reset(seed=seed)
        position = game.copy(seed=hash_words("hint", seed))  # no user's seed, so no real shuffles
        action = agent.act(position.copy())
        if action == RESIGN:
            raise Resigned
        game.move(action)  # raises if it is illegal
        explain = offers_of(agent).explain
        chances, value = explain(position) if explain else ({}, None)
        self._expected = start, (*game.history, action)
        return Advice(int(action), chances, value)
