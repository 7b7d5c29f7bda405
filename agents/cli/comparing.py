"""The flags that `gaps evaluate`, `gaps benchmark` and `gaps merge` share, and their output."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import tyro

from gaps_env import InputError
from gaps_env.extras import require_extra
from gaps_env.formats.files import write_atomically
from gaps_env.options import STEP_LIMIT

from .arguments import PICTURES, RayAddress, Switch, Workers, check_output_file, check_output_files
from .streams import prints_to_stderr, show

if TYPE_CHECKING:
    from ..evaluation.comparison import Comparison
    from ..evaluation.journal import Journal
    from ..evaluation.report import Report


@dataclass
class Comparing:
    agents: tyro.conf.Positional[tuple[str, ...]] = ("greedy", "random")
    """random, greedy, ppo, ppo-attention, ppo-grid, expert, puzzle-guide, unguided, guided,
    search, solver, a run's or a sweep's folder, or module:Class. Options follow a comma:
    expert,beam=16 or guided,by=mine.py:f."""
    seed: int = 0
    """For the agents' own randomness."""
    max_steps: int = STEP_LIMIT
    """A longer game is truncated, and counts as lost."""
    json: Switch = False
    """Print JSON in place of the tables."""
    out: Path | None = None
    """Keep every game in this file, so that a later command plays only what the file lacks."""
    batch_size: int | None = None
    """Games in one job. It does not change the results."""
    workers: Workers = None
    ray: RayAddress = None

    def play(
        self, comparison: "Comparison", journal: "Journal", *outputs: Callable[[], None]
    ) -> None:
        """However the play ends, and whichever output fails, the others show what has finished."""
        from .progress import ProgressBar

        with journal, ExitStack() as at_the_end:
            try:
                with prints_to_stderr(), ProgressBar("playing", comparison.total_games or 1) as bar:
                    how = {"batch_size": self.batch_size, "workers": self.workers, "ray": self.ray}
                    comparison.play(journal, bar.advance, **how)
            finally:
                if comparison.results or not comparison.total_games:
                    for output in reversed(outputs):
                        at_the_end.callback(output)


@dataclass(kw_only=True)
class Showing:
    plot: Path | None = None
    """Draw wins against their cost in this .png, .svg or .pdf."""
    against: str | None = None
    """The plot's cost: seconds, cpu-seconds, or a counter such as nodes. By default
    cpu-seconds with a score, or else evaluations, or seconds if no agent counts those."""
    csv: Path | None = None
    """Write a row for each agent on each env to this file."""
    markdown: Switch = False
    """Print the table in Markdown."""
    json: Switch = False
    """Print JSON in place of the tables."""

    def check_outputs(self, **others: Path | None) -> None:
        if self.json and self.markdown:
            raise InputError("give --json or --markdown; `gaps merge` shows the JSON in any form")
        if self.against is not None and self.plot is None:
            raise InputError("--against goes with --plot")
        check_output_file(self.plot, *PICTURES)
        check_output_files(**others, csv=self.csv, plot=self.plot)
        if self.plot is not None:
            require_extra("plot")

    def deliver(self, report: "Report") -> None:
        from ..evaluation.scaling import plot_report
        from ..evaluation.tables import benchmark_csv, benchmark_sheet

        sheet = benchmark_sheet(report)
        tables = sheet.as_markdown() if self.markdown else sheet.as_text()
        show(json.dumps(report.as_benchmark(), indent=2) if self.json else tables)
        if self.csv is not None:
            write_atomically(self.csv, benchmark_csv(report))
        if self.plot is not None:
            results = (result for method in report.methods for result in method.finished.values())
            has_evaluations = any(result.counters.get("evaluations") for result in results)
            usual = "evaluations" if has_evaluations else "seconds"
            against = self.against or ("cpu-seconds" if report.control else usual)
            plot_report(report, against).savefig(self.plot, dpi=120)
