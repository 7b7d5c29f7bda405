"""What an agent makes of the positions of a game that someone else may be playing."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from gaps_env import Game
from gaps_env.deals import hash_words

from ..core.interface import RESIGN, Agent, Capabilities, capabilities_of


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
        return Advice(int(action), *capabilities.explain(position), _meaning_of_value(capabilities))


def _meaning_of_value(capabilities: Capabilities) -> str:
    if capabilities.settings is None:
        return "its own score for this position"
    most = {"locked": ", of 2 for a won game", "sparse": ", of 1 for a win"}
    return f"the reward that it still expects{most.get(capabilities.settings.reward, '')}"
