"""What random play wins on the ladder's test tasks, and how often boards near the win recur."""

import random
from statistics import mean

from gaps_agents import make_tasks
from gaps_agents.core.statistics import wilson_interval
from gaps_agents.language.tasks import LADDER
from gaps_env import text

TASKS, TRAINING_TASKS = 1000, 10_000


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


def recurring(moves: int) -> int:
    known = {task["board"] for task in make_tasks(TRAINING_TASKS, 5, moves)}
    return sum(task["board"] in known for task in make_tasks(TASKS, 5, moves, "test"))


if __name__ == "__main__":
    for ranks, rungs in LADDER.items():
        for moves in rungs:
            print(rung_row(ranks, moves))
    for moves in (3, 5, *LADDER[5]):
        print(f"5 ranks, {moves} moves: {recurring(moves)} test boards are among the training ones")
