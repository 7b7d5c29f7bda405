"""How `gaps benchmark` and `gaps merge` show a report."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gaps_env.checks import InputError
from gaps_env.extras import require_extra
from gaps_env.formats.files import write_atomically

from .arguments import PICTURES, Switch, check_output_file, check_output_files
from .streams import show

if TYPE_CHECKING:
    from ..evaluation.report import Report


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
