"""`gaps tasks`."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gaps_env import Rules
from gaps_env.checks import InputError, check_int
from gaps_env.formats.files import write_atomically

from .arguments import Switch, Workers, check_output_file, parse


@dataclass
class Tasks:
    """Write winnable puzzles for language models, as JSON Lines with a prompt in each row.

    There is a rung for each combination of --ranks and --moves.
    """

    out: Path = Path("tasks.jsonl")
    """The file to write. One that exists is replaced only if it holds nothing but such tasks."""
    ranks: tuple[int, ...] = ()
    """Sizes of the board, from 4 to 13. By default 5."""
    moves: tuple[int, ...] = ()
    """Start this many moves before the end of a winning line. By default, at the deal."""
    ladder: Switch = False
    """The standard rungs, in place of --ranks and --moves."""
    count: int = 1000
    """Tasks on each rung."""
    deals: Literal["train", "validation", "test"] = "train"
    """The three share no deal."""
    seed: int = 0
    """Picks the training deals."""
    workers: Workers = None


def run(args: Sequence[str]) -> None:
    command = parse(Tasks, "tasks", args)
    if command.ladder and (command.ranks or command.moves):
        raise InputError("give --ladder, or --ranks and --moves, but not both")
    from ..language.tasks import LADDER, MAX_TASKS, holds_only_tasks, tasks_of_rungs
    from .progress import ProgressBar

    sizes = sorted({Rules(ranks=ranks).ranks for ranks in command.ranks or (5,)})
    moves: Sequence[int | None] = sorted(set(command.moves)) or [None]
    ladder = LADDER if command.ladder else dict.fromkeys(sizes, moves)
    count = check_int("count", command.count, 1)
    total = count * sum(map(len, ladder.values()))
    if total > MAX_TASKS:
        raise InputError(f"that makes {total:,} tasks, and the limit for a file is {MAX_TASKS:,}")
    check_output_file(command.out)
    if command.out.is_file() and not holds_only_tasks(command.out):
        raise InputError(f"{command.out} holds more than tasks of ours; choose another --out")
    rows, choice = io.BytesIO(), (command.deals, command.seed, command.workers)
    with ProgressBar("making tasks", total) as bar:
        for ranks, rungs in ladder.items():
            for task in tasks_of_rungs(count, ranks, rungs, *choice):
                rows.write(f"{json.dumps(task)}\n".encode())
                bar.advance()
    write_atomically(command.out, rows.getvalue())
    print(f"Wrote {total:,} tasks from {command.deals} deals to {command.out}")
