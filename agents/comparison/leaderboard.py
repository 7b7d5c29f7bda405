"""A benchmark's report as a table, for a terminal or in Markdown."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from .terminal import MOST_PAIRS_SHOWN, as_text, make_table

Report = Mapping[str, Any]
Cell = Sequence[str]  # its lines


def leaderboard_text(report: Report) -> str:
    tables = [
        make_table(headers, [["\n".join(cell) for cell in row] for row in rows], spaced=True)
        for headers, rows in _tables(report)
    ]
    return as_text(_title(report), *tables, "\n".join(_notes(report)))


def leaderboard_markdown(report: Report) -> str:
    blocks = [_title(report)]
    for headers, rows in _tables(report):
        lines = [headers, ["---"] * len(headers)]
        lines += [["<br>".join(map(_escaped, cell)) for cell in row] for row in rows]
        blocks.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    return "\n\n".join([*blocks, *map(_escaped, _notes(report))])


def _title(report: Report) -> str:
    return (
        f"Wins on {report['games']:,} {report['deals']} deals, with their 95% interval and the CPU "
        "time a game"
    )


def _tables(report: Report) -> list[tuple[list[str], list[list[Cell]]]]:
    envs = report["envs"]
    columns = [re.sub(r"Gaps(Puzzle-\d+)-v0", r"\1", env) for env in envs]
    rows = [
        [_label(method), *(_result(method["results"][env]) for env in envs)]
        for method in report["methods"]
    ]
    pairs: dict[str, dict[str, Cell]] = {}
    for pair in report["pairs"]:
        low, high = (f"{100 * end:+.1f}" for end in pair["interval"])
        cell = [f"{100 * pair['difference']:+.1f}", f"{low} to {high}"]
        pairs.setdefault(f"{pair['first']} - {pair['second']}", {})[pair["env"]] = cell
    tables = [(["agent", *columns], rows)]
    if 0 < len(pairs) <= MOST_PAIRS_SHOWN:
        rows = [[[name], *(cells.get(env, []) for env in envs)] for name, cells in pairs.items()]
        tables.append((["points", *columns], rows))
    return tables


def _label(method: Report) -> Cell:
    seeds = len(method["agents"])
    return [method["name"], f"({seeds} seeds)"] if seeds > 1 else [method["name"]]


def _result(result: Report) -> Cell:
    if result["status"] != "finished":
        return [result["status"]]
    (low, high), seconds = result["interval"], result["cpu_seconds_per_game"]
    time = f"{seconds:.2f} s" if seconds >= 0.1 else f"{float(f'{1000 * seconds:.2g}'):g} ms"
    return [_percent(result["win_rate"]) + "%", f"{_percent(low)}-{_percent(high)}", time]


def _percent(share: float) -> str:
    """Rounding must not pass off one loss in 2,000 as a perfect score."""
    return f"{100 * share:.2f}" if 0.999 < share < 1 - 1e-9 else f"{100 * share:.1f}"


def _notes(report: Report) -> list[str]:
    notes = []
    for method in report["methods"]:
        for env, result in method["results"].items():
            if "reason" in result:
                notes.append(f"{method['name']} cannot play {env}: {result['reason']}.")
            elif result.get("truncations") or result.get("illegal_actions"):
                notes.append(
                    f"{method['name']} on {env}: {result['truncations']:,} games were truncated, "
                    f"and {result['illegal_actions']:,} actions illegal."
                )
    if any(len(method["agents"]) > 1 for method in report["methods"]):
        notes.append("With several seeds, an interval covers the seeds as well as the deals.")
    return [*notes, ", ".join(f"{name} {number}" for name, number in report["versions"].items())]


def _escaped(text: str) -> str:
    """A name stays text, and stays in its cell."""
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.splitlines()))
