"""One game of an agent's, to look at."""

from gaps_env import Game, Rules
from gaps_env.ids import options_of

from ..interface import Agent
from .playing import evaluate


def play_deal(
    number: int, agent: Agent, *, env: str | None = None, rules: Rules | None = None
) -> Game:
    """The agent's own game of a numbered deal, as it goes in `evaluate`."""
    results = evaluate(agent, deals=[number], env=env, rules=rules, keep_actions=True)
    game = Game.deal(number, results.rules, stop_loops=options_of(results.env).stop_loops)
    for action in (results.actions or [[]])[0]:
        game.play(action)
    return game
