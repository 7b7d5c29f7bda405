"""How `gaps benchmark` and `gaps merge` show a report."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gaps_env.checks import InputError
from gaps_env.extras import require_extra
from gaps_env.formats.files import write_atomically

from .arguments import PICTURES, Switch, check_output_file, check_output_files
from .streams import show


@dataclass(kw_only=True)
class Showing:
    plot: Path | None = None
    """Draw wins against their cost in this .png, .svg or .pdf."""
    against: str | None = None
    """The plot's cost: seconds, cpu-seconds, or a counter such as nodes. By default boards if
    there is a score, or else evaluations, or seconds if no agent counts those."""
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

    def deliver(self, report: dict[str, Any]) -> None:
        from ..evaluation.scaling import plot_benchmark
        from ..evaluation.sheets import as_csv
        from ..evaluation.tables import benchmark_sheet

        sheet = benchmark_sheet(report)
        tables = sheet.as_markdown() if self.markdown else sheet.as_text()
        show(json.dumps(report, indent=2) if self.json else tables)
        rows = _rows(report)
        if self.csv is not None:
            write_atomically(self.csv, as_csv({key: 0 for row in rows for key in row}, rows))
        if self.plot is not None:
            has_evaluations = any(row.get("evaluations_per_game") for row in rows)
            usual = "evaluations" if has_evaluations else "seconds"
            against = self.against or ("boards" if "control" in report else usual)
            plot_benchmark(report, against).savefig(self.plot, dpi=120)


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
            "wall_seconds_per_game": result.get("wall_seconds_per_game"),
            "format_version": report["version"],
            **(_savings(result["saves"]) if "saves" in result else {}),
            **{_column_of(name): mean for name, mean in result.get("counters", {}).items()},
        }
        for method in report["methods"]
        for env, result in method["results"].items()
        if result["status"] == "finished"
    ]


def _column_of(counter: str) -> str:
    is_taken = counter in ("cpu_seconds", "wall_seconds")
    return f"{'counter_' * is_taken}{counter}_per_game"


def _savings(saves: dict[str, Any]) -> dict[str, Any]:
    columns = {"saves_bound": saves["bound"]}
    for cost, interval in saves["intervals"].items():
        names = f"saves_{cost}", f"saves_{cost}_low", f"saves_{cost}_high"
        columns |= zip(names, (saves[cost], *(interval or (None, None))), strict=True)
    return columns
