"""A benchmark's report as a table, for a terminal, in Markdown or as CSV."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from .terminal import MOST_PAIRS_SHOWN, as_text, defused, in_digits, in_seconds, make_table, waits

Report = Mapping[str, Any]
_SHORT = {"evaluations": "evals"}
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


def leaderboard_csv(report: Report) -> str:
    """A row for each method on each env that it finished. Counters have the last columns."""
    rows = [
        {"agent": defused(method["name"]), "curve": defused(method["curve"]), "env": env}
        | {"seeds": len(method["agents"]), "games": report["games"], "win_rate": result["win_rate"]}
        | dict(zip(("low", "high"), result["interval"], strict=True))
        | {key: result[key] for key in ("cpu_seconds_per_game", "wall_seconds_per_game")}
        | {"format_version": report["version"]}
        | {defused(f"{name}_per_game"): mean for name, mean in result["counters"].items()}
        for method in report["methods"]
        for env, result in method["results"].items()
        if result["status"] == "finished"
    ]
    output = io.StringIO()
    writer = csv.DictWriter(output, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(rows)
    return output.getvalue()


def _title(report: Report) -> str:
    return (
        f"Wins on {report['games']:,} {report['deals']} deals, with their 95% interval, and the "
        "CPU time and any counters for a game"
    )


def _tables(report: Report) -> list[tuple[list[str], list[list[Cell]]]]:
    envs = report["envs"]
    columns = [re.sub(r"Gaps(Puzzle-\d+)-v0", r"\1", env) for env in envs]
    rows = [
        [_label(method), *(_result(method["results"][env], report["games"]) for env in envs)]
        for method in report["methods"]
    ]
    pairs: dict[str, dict[str, Cell]] = {}
    for pair in _pairs_to_show(report):
        low, high = (f"{100 * end:+.1f}" for end in pair["interval"])
        cell = [f"{100 * pair['difference']:+.1f}", f"{low} to {high}"]
        pairs.setdefault(f"{pair['first']} - {pair['second']}", {})[pair["env"]] = cell
    tables = [(["agent", *columns], rows)]
    if pairs:
        rows = [[[name], *(cells.get(env, []) for env in envs)] for name, cells in pairs.items()]
        tables.append((["points", *columns], rows))
    return tables


def _pairs_to_show(report: Report) -> list[Report]:
    """Of many agents, each is set beside one: the control at its width, or else the first."""
    names = [method["name"] for method in report["methods"]]
    if math.comb(len(names), 2) <= MOST_PAIRS_SHOWN:
        return report["pairs"]
    yardsticks = {}
    for name in names:
        control = "unguided" + "".join(re.findall(r",beam=\d+", name))
        yardsticks[name] = control if control in names and ",beam=" in name else names[0]
    turned = [
        pair
        | {"first": pair["second"], "second": pair["first"], "difference": 0 - pair["difference"]}
        | {"interval": [0 - end for end in reversed(pair["interval"])]}
        for pair in report["pairs"]
    ]
    pairs = [one for one in report["pairs"] + turned if yardsticks[one["first"]] == one["second"]]
    return sorted(pairs, key=lambda pair: names.index(pair["first"]))


def _label(method: Report) -> Cell:
    seeds = len(method["agents"])
    return [method["name"], f"({seeds} seeds)"] if seeds > 1 else [method["name"]]


def _result(result: Report, games: int) -> Cell:
    if result["status"] != "finished":
        return [result["status"]]
    low, high = map(_percent, result["interval"])
    lines = [
        _percent(result["win_rate"]) + "%",
        f"{low}-{high}",
        in_seconds(result["cpu_seconds_per_game"]),
    ]
    if waits(result, games):
        lines.append(f"{in_seconds(result['wall_seconds_per_game'])} wall")
    counters = result.get("counters", {}).items()
    return lines + [f"{in_digits(mean)} {_SHORT.get(name, name)}" for name, mean in counters]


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
