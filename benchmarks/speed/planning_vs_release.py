"""The searches' CPU time, beside the last release. A result of 2 is twice as fast."""

import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

from side_by_side import Row, main
from timers import Timer

import gaps_agents
from gaps_env import Game

# The budgets of the two sides differ, so that they win and decide at least as much as 0.4.0 did.
HAS_REDUCTIONS = find_spec("gaps_agents.planning.reduction") is not None
PUZZLE_NODES = 200_000 if HAS_REDUCTIONS else 1_000_000
SURVEY_NODES = 25_000_000 if HAS_REDUCTIONS else 20_000_000
PUZZLE = "GapsPuzzle-13-v0"


def timer_of(work: Callable[[], object]) -> Timer:
    def run() -> float:
        started = time.process_time()
        work()
        return 1 / (time.process_time() - started)

    return run


def agent_timer(name: str, env: str, games: int, **options: Any) -> Timer:
    agent = gaps_agents.load(name, **options)
    play = partial(gaps_agents.evaluate, env=env, deals="validation", batch_size=games)
    return timer_of(partial(play, agent, games))


def puzzle_timer() -> Timer:
    return agent_timer("search", PUZZLE, 100, nodes=PUZZLE_NODES)


def making_timer() -> Timer:
    return timer_of(partial(gaps_agents.make_puzzles, 50, ranks=13))


def survey_timer() -> Timer:
    games = [Game.deal(deal, stop_loops=False) for deal in range(40)]
    return timer_of(lambda: [gaps_agents.solve(game, nodes=SURVEY_NODES) for game in games])


ROWS = [
    Row("the guided beam, on puzzles", partial(agent_timer, "unguided", PUZZLE, 40, beam=64)),
    Row("the guided beam, on full games", partial(agent_timer, "unguided", "Gaps-v1", 30, beam=16)),
    Row("`search`, for 73% of the puzzles", puzzle_timer, 4),
    Row("`search`, on full games", partial(agent_timer, "search", "Gaps-v1", 60), 2),
    Row("`make_puzzles`, at 13 ranks", making_timer, 2),
    Row("a survey", survey_timer, 1),
]

if __name__ == "__main__":
    main(ROWS)
