"""Puzzles as rows of text, and the standard ladder, whose test tasks are frozen."""

import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from gaps_env import Game, Rules, text, write_moves
from gaps_env.checks import check_int
from gaps_env.lines import play_legal_part
from gaps_env.options import STEP_LIMIT
from gaps_env.puzzles import one_round

from ..planning.solver.making import make_puzzles

FORMAT, VERSION = "gaps-tasks", 1
MAX_TASKS = 400_000  # about 700 MB

LADDER = {5: (8, 16), 7: (16, 32), 9: (32, 64), 13: (64, 128)}  # for each size, moves from the win
_FIRST_RUNG = (5, 8)  # boards that are nearer to the win often recur from deal to deal

# The first 1,000 test puzzles of the ladder's sizes, so that a better solver changes no task.
# For each size: `deals_5`, the `lengths_5` of their lines, and their `actions_5`, end to end.
_FROZEN = Path(__file__).with_name("ladder.npz")

Task = dict[str, Any]
Lines = dict[int, list[int]]  # a winning line for each deal


def make_tasks(
    count: int,
    ranks: int = 5,
    moves: int | None = None,
    deals: str = "train",
    seed: int = 0,
    *,
    workers: int | None = 1,
) -> list[Task]:
    """The puzzles of `make_puzzles`, as the rows that `gaps tasks` writes."""
    return list(tasks_of_rungs(count, ranks, [moves], deals, seed, workers))


def tasks_of_rungs(
    count: int, ranks: int, rungs: Iterable[int | None], deals: str, seed: int, workers: int | None
) -> Iterator[Task]:
    """`count` tasks for each number of moves. They share their deals, which are solved once."""
    count, seed = check_int("count", count, 1, MAX_TASKS), check_int("seed", seed, 0)
    rungs = [None if one is None else check_int("moves", one, 1, STEP_LIMIT) for one in rungs]
    rules, nearest = one_round(ranks), _FIRST_RUNG[1]
    if any(one and one < nearest for one in rungs):
        warnings.warn(
            f"boards under {nearest} moves from the win recur, so training and test tasks "
            "may share some",
            stacklevel=3,
        )
    held_out, spares = set[str](), 0
    if deals != "test" and _FIRST_RUNG in [(ranks, one) for one in rungs]:
        # Even there, about one puzzle in 5,000 has the board of a test task.
        held_out = {task["board"] for task in _tasks(rules, _frozen_lines(ranks), nearest)}
        spares = 10 + count // 100
    lines = _frozen_lines(ranks) if deals == "test" and ranks in LADDER else {}
    if len(lines) < count:
        made = make_puzzles(count + spares, ranks, None, deals, seed, workers=workers)
        for deal, line in zip(made.deals.tolist(), made.lines, strict=True):
            lines.setdefault(deal, line)
    for rung in rungs:
        fresh = (task for task in _tasks(rules, lines, rung) if task["board"] not in held_out)
        yield from islice(fresh, count)


def _tasks(rules: Rules, lines: Lines, rung: int | None) -> Iterator[Task]:
    for deal, line in lines.items():
        game, moves = Game.deal(deal, rules), rung or len(line)
        play_legal_part(game, line[:-moves])
        yield {
            "prompt": text.prompt(game),
            "board": game.to_text(),
            "solution": write_moves(game, line[-moves:]),
            "ranks": rules.ranks,
            "moves": moves,
            "deal": deal,
            "prompt_id": text.PROMPT_ID,
            "format": FORMAT,
            "version": VERSION,
        }


def _frozen_lines(ranks: int) -> Lines:
    with np.load(_FROZEN) as stored:
        deals = stored[f"deals_{ranks}"]
        lines = np.split(stored[f"actions_{ranks}"], stored[f"lengths_{ranks}"].cumsum()[:-1])
    return {int(deal): line.tolist() for deal, line in zip(deals, lines, strict=True)}
