"""What random play wins on the ladder's test tasks."""

import random
from statistics import mean

from gaps_agents import make_tasks
from gaps_agents.core.statistics import wilson_interval
from gaps_agents.language.tasks import LADDER
from gaps_env import text

TASKS = 1000


def is_won_at_random(board: str, rng: random.Random) -> bool:
    game = text.game_of(board)
    while not game.over:
        game.play(rng.choice(game.legal_actions()))
    return game.won


def rung_row(ranks: int, moves: int) -> str:
    tasks, rng = make_tasks(TASKS, ranks, moves, "test"), random.Random(0)
    length = mean(len(task["solution"].split()) for task in tasks)
    wins = sum(is_won_at_random(task["board"], rng) for task in tasks)
    low, high = wilson_interval(wins, TASKS)
    return f"| {ranks} | {moves} | {length:.0f} | {wins / TASKS:.1%} | {100 * low:.1f}-{high:.1%} |"


if __name__ == "__main__":
    for ranks, rungs in LADDER.items():
        for moves in rungs:
            print(rung_row(ranks, moves))
