"""`gaps benchmark`."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import tyro

from gaps_env.checks import InputError
from gaps_env.puzzles import PUZZLES_PER_SET

from .arguments import RayAddress, Switch, Workers, check_output_file, parse
from .streams import prints_to_stderr, show

if TYPE_CHECKING:
    from ..comparison.benchmark import Benchmark


@dataclass
class BenchmarkCommand:
    """Play agents on the four puzzles and on Gaps-v1, and print one table.

    Runs that differ only in their seed make one row. After a stop, the same command resumes.
    """

    agents: tyro.conf.Positional[tuple[str, ...]] = ("greedy", "random")
    """Named as in gaps evaluate."""
    games: int = PUZZLES_PER_SET
    """Deals of each env."""
    envs: tuple[str, ...] = ()
    """Play only these ids."""
    deals: Literal["test", "validation"] = "test"
    """Tune on validation deals only."""
    seed: int = 0
    """For the agents' own randomness."""
    json: Switch = False
    """Print JSON in place of the table."""
    markdown: Switch = False
    """Print the table in Markdown."""
    out: Path | None = None
    """Keep every game in this file, so that a later command plays only what the file lacks."""
    workers: Workers = None
    ray: RayAddress = None


def run(args: Sequence[str]) -> None:
    command = parse(BenchmarkCommand, "benchmark", args)
    if command.json and command.markdown:
        raise InputError("give --json or --markdown; with --out, the other needs no second play")
    check_output_file(command.out)
    from ..comparison.benchmark import ENVS, Benchmark
    from ..evaluation.journal import Journal
    from .progress import ProgressBar

    terms = (command.agents, command.deals, command.seed)
    journal = Journal.for_command(command.out, "benchmark", *terms)
    with prints_to_stderr():
        benchmark = Benchmark(
            command.agents,
            command.games,
            envs=command.envs or ENVS,
            deals=command.deals,
            seed=command.seed,
        )
    with journal, ExitStack() as however_it_ends:
        however_it_ends.callback(_show_report, benchmark, command)
        with prints_to_stderr(), ProgressBar("benchmark", benchmark.total_games or 1) as bar:
            benchmark.play(journal, bar.advance, workers=command.workers, ray=command.ray)


def _show_report(benchmark: "Benchmark", command: BenchmarkCommand) -> None:
    from ..comparison.leaderboard import leaderboard_markdown, leaderboard_text

    if benchmark.has_results:
        report = benchmark.report()
        as_table = leaderboard_markdown if command.markdown else leaderboard_text
        show(json.dumps(report, indent=2) if command.json else as_table(report))
