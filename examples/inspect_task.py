"""A rung of the ladder as a task for Inspect AI.

inspect eval inspect_task.py -T ranks=5 -T moves=8 --model hf/HuggingFaceTB/SmolLM2-135M-Instruct
"""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, scorer, stderr
from inspect_ai.solver import TaskState

from gaps_agents import make_tasks
from gaps_env import text, write_moves


@scorer(metrics=[accuracy(), stderr()])
def wins() -> Scorer:
    """The target is only one winning line of many, so the answer is played and not compared."""

    async def score(state: TaskState, target: Target) -> Score:
        game = text.game_of(state.metadata["board"])
        won, _, moves, error = text.score(game, state.output.completion)
        value = CORRECT if won else INCORRECT
        return Score(value=value, answer=write_moves(game, moves), explanation=error)

    return score


@task
def gaps(ranks: int = 5, moves: int = 8, count: int = 1000, deals: str = "test") -> Task:
    samples = [
        Sample(row["prompt"], target=row["solution"], metadata={"board": row["board"]})
        for row in make_tasks(count, ranks, moves, deals)
    ]
    return Task(samples, scorer=wins(), version=text.PROMPT_ID)
