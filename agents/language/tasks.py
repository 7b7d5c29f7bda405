"""Puzzles as rows of text, and the standard ladder, whose test tasks are frozen."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from gaps_env import Game, Rules, text, write_moves
from gaps_env.checks import InputError, check_int
from gaps_env.lines import play_legal_part
from gaps_env.options import STEP_LIMIT
from gaps_env.puzzles import one_round

from ..planning.solver.making import Puzzles, make_puzzles

FORMAT, VERSION = "gaps-tasks", 1
MAX_TASKS = 400_000  # about 700 MB

LADDER = {5: (8, 16), 7: (16, 32), 9: (32, 64), 13: (64, 128)}  # for each size, moves from the win
_RECURRING = 16  # boards up to so many moves from the win can recur from deal to deal
_MOST_TRIES = 10  # puzzles for each task

# The first 1,000 test puzzles of the ladder's sizes, so that a better solver changes no task.
# For each size: `deals_5`, the `lengths_5` of their lines, and their `actions_5`, end to end.
_FROZEN = Path(__file__).with_name("ladder.npz")

_COLUMNS = {
    "prompt",
    "board",
    "solution",
    "ranks",
    "moves",
    "deal",
    "prompt_id",
    "format",
    "version",
}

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
    """Make puzzles for a language model, each with its prompt and a solution.

    Args:
        count: How many tasks, up to 400,000.
        ranks: The size of the board, from 4 to 13.
        moves: The difficulty. Each task starts this many moves before the end of its winning line.
            By default, or if the line is shorter, it starts at the deal.
        deals: The set that they come from, `"train"`, `"validation"` or `"test"`.
        seed: Picks the training deals. The other sets go in order.
        workers: The number of processes that solve deals, or None for one on each core.

    Returns:
        The rows that `gaps tasks` writes. Each is a dict of `prompt`, `board`, `solution`, `ranks`,
        `moves`, `deal`, `prompt_id`, `format` and `version`.
    """
    return list(tasks_of_rungs(count, ranks, [moves], deals, seed, workers))


def tasks_of_rungs(
    count: int, ranks: int, rungs: Iterable[int | None], deals: str, seed: int, workers: int | None
) -> Iterator[Task]:
    """`count` tasks for each number of moves. They share their deals, which are solved once."""
    count, seed = check_int("count", count, 1, MAX_TASKS), check_int("seed", seed, 0)
    rungs = [None if rung is None else check_int("moves", rung, 1, STEP_LIMIT) for rung in rungs]
    rules = one_round(ranks)
    if deals == "test":
        lines = _test_lines(rules.ranks, count, workers)
        for rung in rungs:
            yield from islice(_tasks(rules, lines, rung), count)
        return
    is_near = any(rung and rung <= _RECURRING for rung in rungs)
    held_out = _test_boards(rules, workers) if is_near else set()
    tried = 0
    lines = {}
    for rung in rungs:
        while True:
            fresh = [task for task in _tasks(rules, lines, rung) if task["board"] not in held_out]
            if len(fresh) >= count:
                break
            if tried > _MOST_TRIES * (count + 100):
                raise InputError(
                    f"nearly all boards of {ranks} ranks at {rung} moves from the win are those "
                    "of test tasks; give more moves"
                )
            tried = 2 * tried or count + (10 + count // 100) * is_near
            lines = _lines_of(make_puzzles(tried, ranks, None, deals, seed, workers=workers))
        yield from fresh[:count]


def _lines_of(puzzles: Puzzles) -> Lines:
    return dict(zip(puzzles.deals.tolist(), puzzles.lines, strict=True))


def _test_lines(ranks: int, count: int, workers: int | None) -> Lines:
    frozen = _frozen_lines(ranks) if ranks in LADDER else {}
    if len(frozen) >= count:
        return frozen
    return _lines_of(make_puzzles(count, ranks, None, "test", workers=workers)) | frozen


def _test_boards(rules: Rules, workers: int | None) -> set[str]:
    """Those of the first 1,000 test tasks, on each rung that is near the win."""
    boards = set()
    for deal, line in _test_lines(rules.ranks, 1000, workers).items():
        game = Game.deal(deal, rules)
        play_legal_part(game, line[:-_RECURRING])
        for action in line[-_RECURRING:]:
            boards.add(game.to_text())
            game.play(action)
    return boards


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


def holds_only_tasks(path: Path) -> bool:
    """Whether nothing of the user's own would be lost with the file."""
    with open(path, "rb") as file:
        try:
            return all(_is_task(json.loads(line)) for line in file if line.strip())
        except (ValueError, RecursionError):
            return False


def _is_task(row: Any) -> bool:
    if not isinstance(row, dict) or row.keys() != _COLUMNS:
        return False
    return row["prompt"] == text.prompt(text.game_of(row["board"]))
