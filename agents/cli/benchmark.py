"""`gaps benchmark`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import tyro

from gaps_env.checks import InputError, check_int
from gaps_env.extras import require_extra
from gaps_env.formats.files import write_atomically
from gaps_env.puzzles import PUZZLES_PER_SET

from .arguments import PICTURES, Switch, check_output_file, check_output_files, parse, read_varied
from .comparing import Comparing
from .streams import prints_to_stderr


@dataclass
class Benchmark(Comparing):
    """Play agents on the four puzzles and on Gaps-v1, and print one table.

    Runs that differ only in their seed make one row. After a stop, the same command resumes.
    """

    games: int = PUZZLES_PER_SET
    """Deals of each env."""
    envs: tuple[str, ...] = ()
    """Play only these ids."""
    deals: Literal["test", "validation"] = "test"
    """Tune on validation deals only."""
    vary: tyro.conf.UseAppendAction[tuple[tuple[str, ...], ...]] = ()
    """Options and their values, as in beam=1,4,16. Each applies to the agents that take it."""
    plot: Path | None = None
    """Draw wins against their cost in this .png, .svg or .pdf."""
    against: str | None = None
    """The plot's cost: seconds, cpu-seconds, or a counter such as nodes. By default evaluations,
    or seconds if no agent counts those."""
    csv: Path | None = None
    """Write a row for each agent on each env to this file."""
    markdown: Switch = False
    """Print the table in Markdown."""


def run(args: Sequence[str]) -> None:
    command = parse(Benchmark, "benchmark", args)
    if command.json and command.markdown:
        raise InputError("give --json or --markdown; with --out, the other needs no second play")
    if command.against is not None and command.plot is None:
        raise InputError("--against goes with --plot")
    check_output_file(command.plot, *PICTURES)
    check_output_files(out=command.out, csv=command.csv, plot=command.plot)
    if command.plot is not None:
        require_extra("plot")
    from ..evaluation.benchmark import ENVS, setups_of
    from ..evaluation.comparison import Comparison
    from ..evaluation.journal import Journal
    from ..evaluation.lineup import line_up
    from ..evaluation.report import benchmark_report
    from ..evaluation.scaling import known_cost

    terms = (command.agents, command.deals, command.seed, command.max_steps)
    journal = Journal.for_command(command.out, "benchmark", *terms)
    setups = setups_of(command.envs or ENVS, command.deals, command.max_steps)
    games = check_int("games", command.games, 2)
    varied = read_varied(command.vary)
    with prints_to_stderr():
        comparison = Comparison(line_up(command.agents, varied), setups, games, command.seed)
    if command.against is not None:
        command.against = known_cost(command.against, comparison.entrants)
    command.play(
        comparison, journal, lambda: _deliver(command, benchmark_report(comparison, varied))
    )


def _deliver(command: Benchmark, report: dict[str, Any]) -> None:
    from ..evaluation.scaling import plot_benchmark
    from ..evaluation.sheets import as_csv
    from ..evaluation.tables import benchmark_sheet

    sheet = benchmark_sheet(report)
    command.show(report, sheet.as_markdown() if command.markdown else sheet.as_text())
    rows = _rows(report)
    if command.csv is not None:
        write_atomically(command.csv, as_csv({key: 0 for row in rows for key in row}, rows))
    if command.plot is not None:
        has_evaluations = any(row.get("evaluations_per_game") for row in rows)
        against = command.against or ("evaluations" if has_evaluations else "seconds")
        plot_benchmark(report, against).savefig(command.plot, dpi=120)


def _rows(report: dict[str, Any]) -> list[dict[str, Any]]:
    """One for each method on each env that it finished. Counters have the last columns."""
    return [
        {
            "agent": method["name"],
            "curve": method["curve"],
            "env": env,
            "seeds": len(method["agents"]),
            "games": report["games"],
            "win_rate": result["win_rate"],
            "low": result["interval"][0],
            "high": result["interval"][1],
            "cpu_seconds_per_game": result["cpu_seconds_per_game"],
            "wall_seconds_per_game": result["wall_seconds_per_game"],
            "format_version": report["version"],
            **{_column_of(name): mean for name, mean in result["counters"].items()},
        }
        for method in report["methods"]
        for env, result in method["results"].items()
        if result["status"] == "finished"
    ]


def _column_of(counter: str) -> str:
    is_taken = counter in ("cpu_seconds", "wall_seconds")
    return f"{'counter_' * is_taken}{counter}_per_game"
