"""`gaps benchmark`."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import tyro

from gaps_env.checks import InputError
from gaps_env.extras import require_extra
from gaps_env.options import STEP_LIMIT
from gaps_env.puzzles import PUZZLES_PER_SET

from .arguments import (
    PICTURES,
    RayAddress,
    Switch,
    Workers,
    check_output_file,
    parse,
    read_varied,
    require_distinct,
)
from .streams import prints_to_stderr, show

if TYPE_CHECKING:
    from ..evaluation.benchmark import Benchmark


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
    vary: tyro.conf.UseAppendAction[tuple[tuple[str, ...], ...]] = ()
    """Options and their values, as in beam=1,4,16. Each applies to the agents that take it."""
    max_steps: int = STEP_LIMIT
    """A longer game is truncated, and counts as lost."""
    plot: Path | None = None
    """Draw wins against their cost in this .png, .svg or .pdf."""
    against: str | None = None
    """The plot's cost: seconds, cpu-seconds, or a counter such as nodes. By default evaluations,
    or seconds if no agent counts those."""
    csv: Path | None = None
    """Write a row for each agent on each env to this file."""
    json: Switch = False
    """Print JSON in place of the table."""
    markdown: Switch = False
    """Print the table in Markdown."""
    out: Path | None = None
    """Keep every game in this file, so that a later command plays only what the file lacks."""
    batch_size: int | None = None
    """Games in one job. It does not change the results."""
    workers: Workers = None
    ray: RayAddress = None


def run(args: Sequence[str]) -> None:
    command = parse(BenchmarkCommand, "benchmark", args)
    if command.json and command.markdown:
        raise InputError("give --json or --markdown; with --out, the other needs no second play")
    if command.against is not None and command.plot is None:
        raise InputError("--against goes with --plot")
    check_output_file(command.out)
    check_output_file(command.csv)
    check_output_file(command.plot, *PICTURES)
    require_distinct(out=command.out, csv=command.csv, plot=command.plot)
    if command.plot is not None:
        require_extra("plot")
    from ..evaluation.benchmark import ENVS, Benchmark
    from ..evaluation.journal import Journal
    from .progress import ProgressBar

    terms = (command.agents, command.deals, command.seed, command.max_steps)
    journal = Journal.for_command(command.out, "benchmark", *terms)
    with prints_to_stderr():
        benchmark = Benchmark(
            command.agents,
            command.games,
            envs=command.envs or ENVS,
            deals=command.deals,
            seed=command.seed,
            vary=read_varied(command.vary),
            max_steps=command.max_steps,
        )
    with journal, ExitStack() as however_it_ends:
        however_it_ends.callback(_deliver, benchmark, command)
        with prints_to_stderr(), ProgressBar("benchmark", benchmark.total_games or 1) as bar:
            benchmark.play(
                journal,
                bar.advance,
                batch_size=command.batch_size,
                workers=command.workers,
                ray=command.ray,
            )


def _deliver(benchmark: "Benchmark", command: BenchmarkCommand) -> None:
    from gaps_env.formats.files import write_atomically

    from ..evaluation.leaderboard import leaderboard_csv, leaderboard_markdown, leaderboard_text
    from ..evaluation.scaling import plot_benchmark

    if not benchmark.has_results:
        return
    report = benchmark.report()
    as_table = leaderboard_markdown if command.markdown else leaderboard_text
    show(json.dumps(report, indent=2) if command.json else as_table(report))
    if command.csv is not None:
        write_atomically(command.csv, leaderboard_csv(report))
    if command.plot is not None:
        results = (one for method in report["methods"] for one in method["results"].values())
        counts = any(one.get("counters", {}).get("evaluations") for one in results)
        against = command.against or ("evaluations" if counts else "seconds")
        plot_benchmark(report, against).savefig(command.plot, dpi=120)
