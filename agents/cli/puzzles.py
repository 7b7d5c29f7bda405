"""`gaps puzzles`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal

from gaps_env.checks import InputError, check_int
from gaps_env.puzzles import (
    CANDIDATES,
    PUZZLE_RANKS,
    Lists,
    puzzle_deals,
    puzzle_rules,
    write_lists,
)

from .arguments import RayAddress, Workers, check_output_file, parse


@dataclass
class Puzzles:
    """Rebuild the puzzles' lists, replay a win for each, and compare with those shipped."""

    out: Path = Path("runs/puzzles")
    """A folder for puzzles.json and for the proofs, from which the same command resumes."""
    ranks: tuple[int, ...] = PUZZLE_RANKS
    """The sizes to rebuild."""
    sets: tuple[Literal["test", "validation", "winnable"], ...] = ("test", "validation")
    """The lists to rebuild. winnable is the long list of training deals."""
    count: int | None = None
    """Puzzles in each list. By default as many as are shipped."""
    workers: Workers = None
    ray: RayAddress = None


def run(args: Sequence[str]) -> int:
    command = parse(Puzzles, "puzzles", args)
    sizes = sorted({puzzle_rules(ranks).ranks for ranks in command.ranks})
    if not sizes:
        raise InputError("--ranks needs at least one size")
    if not command.sets:
        raise InputError("--sets needs at least one set")
    if command.count is not None:
        check_int("count", command.count, 1, 100_000)
    counts = {key: command.count or len(puzzle_deals(*key)) for key in product(sizes, command.sets)}
    path = command.out / "puzzles.json"
    check_output_file(path)
    from ..planning.solver.puzzles import prove_puzzles
    from .progress import ProgressBar

    with ProgressBar("proving", sum(counts.values())) as bar:
        lists: Lists = {
            (ranks, name): prove_puzzles(
                ranks, name, count, command.out, command.workers, command.ray, bar.advance
            )
            for (ranks, name), count in counts.items()
        }
    write_lists(lists, path)

    differences = 0
    for (ranks, name), deals in lists.items():
        count = len(deals)
        shipped = puzzle_deals(ranks, name)
        differs = tuple(deals[: len(shipped)]) != shipped[:count]
        differences += differs
        print(
            f"{ranks:>2} ranks, {name + ':':<11} {count:,} won and "
            f"{deals[-1] + 1 - CANDIDATES[name].start - count:,} proven lost, "
            f"up to deal {deals[-1]:,}; {'NOT as' if differs else 'as'} shipped"
        )
    print(f"Wrote {path}")
    return 1 if differences else 0
