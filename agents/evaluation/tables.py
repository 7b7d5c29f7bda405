"""What a report's tables say. They have a column for each figure, or for each env."""

import math
import re
from collections.abc import Mapping
from typing import Any

from gaps_env import Rules
from gaps_env.ids import options_of

from .sheets import Sheet, Table

_MOST_PAIRS_SHOWN = 15
_SHORT = {"evaluations": "evals"}

Report = Mapping[str, Any]


def evaluation_sheet(report: Report) -> Sheet:
    variant = Rules(**report["rules"]).differences(options_of(report["env"]).rules)
    title = f"{report['games']:,} {report['deals']} deals of {report['env']}"
    wins = [["agent", "wins", "95% interval", "by round", "locked", "steps", "trunc.", "illegal"]]
    runs = report.get("runs", {})
    notes = _differences(runs)
    for agent in report["agents"]:
        wins.append(
            [
                agent["name"] + _steps_of([agent["name"]], runs, " (at step {})"),
                f"{agent['win_rate']:.2%}",
                "{:.2%}-{:.2%}".format(*agent["interval"]).replace("%-", "-"),
                "/".join(map(str, agent["wins_by_round"])),
                f"{agent['mean_locked']:.1f}",
                f"{agent['mean_steps']:.0f}",
                str(agent["truncations"]),
                str(agent["illegal_actions"]),
            ]
        )
        costs = _other_costs(agent, report["games"], {})
        if costs:
            notes.append(f"{agent['name']} takes {' and '.join(costs)} a game.")
    pairs = [["pair", "points", "95% interval", "McNemar p"]]
    for name, pair in _pairs_to_show(report, report["agents"]):
        chance = f"{pair['mcnemar_p']:.2g}" if pair["mcnemar_p"] >= 1e-9 else "<1e-9"
        pairs.append([name, *_points(pair, 2), chance])
    columns = ("mean", "std", "min", "max")
    seeds = [["settings", "training seeds", *columns]]
    for group in report["seed_groups"]:
        rates = (f"{group[key]:.2%}" for key in columns)
        seeds.append([group["name"], str(len(group["runs"])), *rates])
    if "unfinished" in report:
        notes.append(f"Not finished: {', '.join(report['unfinished'])}")
    return Sheet(f"{title}, {variant}" if variant else title, [wins, pairs, seeds], notes)


def benchmark_sheet(report: Report) -> Sheet:
    envs = report["envs"]
    columns = [re.sub(r"Gaps(Puzzle-\d+)-v0", r"\1", env) for env in envs]
    wins: Table = [["agent", *columns]]
    for method in report["methods"]:
        seeds = len(method["agents"])
        label = f"{method['name']}\n({seeds} seeds)" if seeds > 1 else method["name"]
        label += _steps_of(method["agents"], report.get("runs", {}), "\nat step {}")
        wins.append([label, *(_cell(method["results"][env], report["games"]) for env in envs)])
    by_name: dict[str, dict[str, str]] = {}
    for name, pair in _pairs_to_show(report, report["methods"]):
        by_name.setdefault(name, {})[pair["env"]] = "\n".join(_points(pair, 1))
    pairs = [[name, *(cells.get(env, "") for env in envs)] for name, cells in by_name.items()]
    title = (
        f"Wins on {report['games']:,} {report['deals']} deals, with their 95% interval, and the "
        "CPU time and any counters for a game"
    )
    savings = [_savings(report, env, column) for env, column in zip(envs, columns, strict=True)]
    return Sheet(title, [wins, *savings, [["points", *columns], *pairs]], _notes(report))


def _savings(report: Report, env: str, column: str) -> Table:
    table = [
        [f"saves on {column}", "as width", "boards", "95% interval", "CPU time", "95% interval"]
    ]
    for method in report["methods"]:
        if saves := method["results"][env].get("saves"):
            sign = {"lower": "> ", "upper": "< ", None: ""}[saves["bound"]]
            row = [method["name"], sign + _roughly(saves["width"])]
            for cost in ("boards", "cpu_seconds"):
                if saves[cost] is None:
                    row += ["not counted", ""]
                    continue
                low, high = saves["intervals"][cost]
                interval = (
                    f"{_roughly(low)}-{_roughly(high)}" if high else f"{_roughly(low)} or more"
                )
                row += [f"{sign}{_roughly(saves[cost])}x", interval]
            table.append(row)
    return table


def _roughly(number: float) -> str:
    return f"{number:,.0f}" if number >= 99.95 else f"{number:.3g}"


def _steps_of(names: list[str], runs: Report, form: str) -> str:
    """Those of the runs' weights, and of any runs that they were started from."""
    known = [runs[name] for name in names if runs.get(name, {}).get("steps") is not None]
    steps = sorted({(one["steps"], one["parents_steps"]) for one in known})
    texts = [f"{own:,}" + (f" + {earlier:,} earlier" if earlier else "") for own, earlier in steps]
    return form.format(" to ".join(dict.fromkeys([texts[0], texts[-1]]))) if texts else ""


def _differences(runs: Report) -> list[str]:
    names: dict[str, list[str]] = {}
    for name, run in runs.items():
        names.setdefault(run["differences"], []).append(name)
    return [f"Settings of {', '.join(names[text])}: {text}." for text in names if text]


def _pairs_to_show(report: Report, rows: list[Report]) -> list[tuple[str, Report]]:
    """Of many agents, each is set beside one: the control at its width, or else the first."""
    names = [row["name"] for row in rows]
    pairs = report["pairs"]
    if math.comb(len(names), 2) > _MOST_PAIRS_SHOWN:
        yardsticks = {}
        for name in names:
            control = "unguided" + "".join(re.findall(r",beam=\d+", name))
            yardsticks[name] = control if control in names and ",beam=" in name else names[0]
        both_ways = [*pairs, *map(_turned, pairs)]
        pairs = [pair for pair in both_ways if yardsticks[pair["first"]] == pair["second"]]
        pairs.sort(key=lambda pair: names.index(pair["first"]))
    return [(f"{pair['first']} - {pair['second']}", pair) for pair in pairs]


def _turned(pair: dict[str, Any]) -> Report:
    return pair | {
        "first": pair["second"],
        "second": pair["first"],
        "difference": 0 - pair["difference"],
        "interval": [0 - end for end in reversed(pair["interval"])],
    }


def _points(pair: Report, places: int) -> list[str]:
    shares = pair["difference"], *pair["interval"]
    middle, low, high = (f"{100 * share:+.{places}f}" for share in shares)
    return [middle, f"{low} to {high}"]


def _cell(result: Report, games: int) -> str:
    if result["status"] != "finished":
        return result["status"]
    rate, low, high = map(_percent, (result["win_rate"], *result["interval"]))
    cpu = _in_seconds(result["cpu_seconds_per_game"])
    return "\n".join([f"{rate}%", f"{low}-{high}", cpu, *_other_costs(result, games, _SHORT)])


def _other_costs(result: Report, games: int, short_names: Mapping[str, str]) -> list[str]:
    """The counters, and the wall time if CPU time hides much of it, as with a remote model."""
    costs = []
    for name, mean in result.get("counters", {}).items():
        costs.append(f"{_roughly(mean)} {short_names.get(name, name)}")
    cpu = result["cpu_seconds_per_game"]
    wall = result.get("wall_seconds_per_game", 0)
    if wall > 2 * cpu and (wall - cpu) * games > 0.1:
        costs.append(f"{_in_seconds(wall)} wall")
    return costs


def _in_seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{float(f'{1000 * seconds:.2g}'):g} ms"


def _percent(share: float) -> str:
    """Rounding must not pass off one loss in 2,000 as a perfect score."""
    return f"{100 * share:.2f}" if 0.999 < share < 1 - 1e-9 else f"{100 * share:.1f}"


def _notes(report: Report) -> list[str]:
    notes = _differences(report.get("runs", {}))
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
    if "control" in report:
        notes.append(
            "A saving is how many times more the control, unguided, needs to win as often. Under "
            "1, the agent saves nothing. > marks a lower bound, where the control's widest beam "
            "wins less often, and < an upper bound, where its narrowest wins more often."
        )
        departures = "; ".join(report["departures"])
        notes.append(
            f"This departs from the standard setting: {departures}."
            if departures
            else "This is the standard setting."
        )
    if "sources" in report:
        notes.append("Times from different machines do not compare. These files were merged:")
        return notes + [
            f"{one['name']} has {'; '.join(one['methods'])}, from {_listed(one['versions'])}"
            for one in report["sources"]
        ]
    return [*notes, _listed(report["versions"])]


def _listed(versions: Report) -> str:
    return ", ".join(f"{name} {number}" for name, number in versions.items())
