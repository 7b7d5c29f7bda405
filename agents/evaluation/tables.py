"""What a report's tables say. They have a column for each figure, or for each env."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from gaps_env.ids import ENV_IDS, options_of

from .report import BENCHMARK_VERSION, CannotPlay, Finished, Pair, Range, Report, Result, Saves
from .sheets import Sheet, Table, as_csv

_MOST_PAIRS_SHOWN = 15
_SHORT_COUNTERS = {"evaluations": "evals"}
_SHORT_ENVS = {env: f"Puzzle-{own['puzzle']}" for env, own in ENV_IDS.items() if "puzzle" in own}


def evaluation_sheet(report: Report) -> Sheet:
    (env,) = report.envs
    deals = "winnable training" if report.deals == "winnable" else report.deals
    title = f"{report.games:,} {deals} deals of {env}"
    if report.rules and (variant := report.rules.differences(options_of(env).rules)):
        title += f", {variant}"
    wins = [["agent", "wins", "95% interval", "by round", "locked", "steps", "trunc.", "illegal"]]
    notes = _notes_on_runs(report)
    for agent in report.methods:
        for result in agent.finished.values():
            steps = _steps_of(agent.agents, report)
            low, high = result.interval
            wins.append(
                [
                    f"{agent.name} ({steps})" if steps else agent.name,
                    f"{result.win_rate:.2%}",
                    f"{100 * low:.2f}-{high:.2%}",
                    "/".join(map(str, result.wins_by_round or ())),
                    f"{result.mean_locked:.1f}",
                    f"{result.mean_steps:.0f}",
                    str(result.truncations),
                    str(result.illegal_actions),
                ]
            )
            if costs := _other_costs(result, report.games, {}):
                notes.append(f"{agent.name} takes {' and '.join(costs)} a game.")
    pairs = [["pair", "points", "95% interval", "McNemar p"]]
    for pair in _pairs_to_show(report):
        chance = f"{pair.mcnemar_p:.2g}" if (pair.mcnemar_p or 0) >= 1e-9 else "<1e-9"
        pairs.append([f"{pair.first} - {pair.second}", *_points(pair, 2), chance])
    seeds = [["method", "training seeds", "mean", "std", "min", "max"]]
    for group in report.seed_groups or ():
        rates = (f"{rate:.2%}" for rate in (group.mean, group.std, group.min, group.max))
        seeds.append([group.name, str(len(group.runs)), *rates])
    return Sheet(title, [wins, pairs, seeds], notes + _note_if_unfinished(report))


def benchmark_sheet(report: Report) -> Sheet:
    envs = report.envs
    columns = [_SHORT_ENVS.get(env, env) for env in envs]
    wins: Table = [["agent", *columns]]
    for method in report.methods:
        seeds = f"({len(method.agents)} seeds)" if len(method.agents) > 1 else ""
        label = "\n".join(filter(None, [method.name, seeds, _steps_of(method.agents, report)]))
        wins.append([label, *(_cell(method.results.get(env), report.games) for env in envs)])
    by_name: dict[str, dict[str, str]] = {}
    for pair in _pairs_to_show(report):
        cells = by_name.setdefault(f"{pair.first} - {pair.second}", {})
        cells[pair.env] = "\n".join(_points(pair, 1))
    pairs = [[name, *(cells.get(env, "") for env in envs)] for name, cells in by_name.items()]
    title = (
        f"Wins on {report.games:,} {report.deals} deals, with their 95% interval, and the "
        "CPU time and any counters for a game"
    )
    savings = [_savings(report, env, column) for env, column in zip(envs, columns, strict=True)]
    return Sheet(title, [wins, *savings, [["points", *columns], *pairs]], _notes(report))


def benchmark_csv(report: Report) -> str:
    """A row for each method on each env that it finished. Counters have the last columns."""
    rows = [
        {
            "agent": method.name,
            "curve": method.curve,
            "env": env,
            "seeds": len(method.agents),
            "games": report.games,
            "win_rate": result.win_rate,
            "low": result.interval[0],
            "high": result.interval[1],
            "cpu_seconds_per_game": result.cpu_seconds_per_game,
            "wall_seconds_per_game": result.wall_seconds_per_game or None,
            "format_version": BENCHMARK_VERSION,
            **(_columns_of_savings(result.saves) if result.saves else {}),
            **{_column_of(name): mean for name, mean in result.counters.items()},
        }
        for method in report.methods
        for env, result in method.finished.items()
    ]
    return as_csv({column: None for row in rows for column in row}, rows)


def _column_of(counter: str) -> str:
    is_taken = counter in ("cpu_seconds", "wall_seconds")
    return f"counter_{counter}_per_game" if is_taken else f"{counter}_per_game"


def _columns_of_savings(saves: Saves) -> dict[str, Any]:
    columns = {"saves_bound": saves.bound}
    for name in ("cpu_seconds", "width"):
        low, high = getattr(saves.intervals, name) or (None, None)
        columns[f"saves_{name}"] = getattr(saves, name)
        columns[f"saves_{name}_low"] = low
        columns[f"saves_{name}_high"] = high
    return columns


def _savings(report: Report, env: str, column: str) -> Table:
    table = [[f"saves on {column}", "as width", "95% interval", "CPU time", "95% interval"]]
    for method in report.methods:
        result = method.finished.get(env)
        if result and (saves := result.saves):
            sign = {"lower": "> ", "upper": "< ", None: ""}[saves.bound]
            width = [sign + _roughly(saves.width), _range(saves.intervals.width)]
            time = f"{sign}{_roughly(saves.cpu_seconds)}x" if saves.cpu_seconds else "unknown"
            table.append([method.name, *width, time, _range(saves.intervals.cpu_seconds)])
    return table


def _range(interval: Range | None) -> str:
    if interval is None:
        return ""
    low, high = interval
    return f"{_roughly(low)}-{_roughly(high)}" if high else f"{_roughly(low)} or more"


def _roughly(number: float) -> str:
    return f"{number:,.0f}" if number >= 99.95 else f"{number:.3g}"


def _steps_of(agents: Sequence[str], report: Report) -> str:
    """Those of each seed's weights, and of any runs that they were started from."""
    texts = []
    for run in filter(None, map(report.runs.get, agents)):
        if run.steps is not None:
            earlier = f" + {run.parents_steps:,} earlier" if run.parents_steps else ""
            texts.append(f"{run.steps:,}{earlier}")
    if len(set(texts)) > 1:
        return f"seeds at steps {'; '.join(texts)}"
    return f"at step {texts[0]}" if texts else ""


def _notes_on_runs(report: Report) -> list[str]:
    names: dict[str, list[str]] = {}
    for name, run in report.runs.items():
        names.setdefault(run.differences, []).append(name)
    notes = [f"Settings of {', '.join(names[text])}: {text}." for text in names if text]
    return notes + [
        f"The weights of {name} are the untrained ones, from before its first update."
        for name, run in report.runs.items()
        if run.steps == run.parents_steps == 0
    ]


def _note_if_unfinished(report: Report) -> list[str]:
    return [f"Not finished: {', '.join(report.unfinished)}"] if report.unfinished else []


def _pairs_to_show(report: Report) -> list[Pair]:
    """Of many methods, each is set beside one: the control at its width, or else the first."""
    if len({(pair.first, pair.second) for pair in report.pairs}) <= _MOST_PAIRS_SHOWN:
        return report.pairs
    rivals: dict[str, dict[str, list[Pair]]] = {}
    for pair in report.pairs:
        for seen in (pair, _turned(pair)):
            rivals.setdefault(seen.first, {}).setdefault(seen.second, []).append(seen)
    shown = []
    for method in report.methods:
        own = rivals.get(method.name, {})
        # In a merged report, a method has pairs only with those of its own file.
        peers = [row.name for row in report.methods if row.name in own or row is method]
        shown += own.get(method.control if method.control in peers else peers[0], [])
    return shown


def _turned(pair: Pair) -> Pair:
    low, high = pair.interval
    # Subtracting from zero gives no negative zero, which would be printed with its sign.
    turned = {"difference": 0 - pair.difference, "interval": (0 - high, 0 - low)}
    return replace(pair, first=pair.second, second=pair.first, **turned)


def _points(pair: Pair, places: int) -> list[str]:
    middle, low, high = (f"{100 * x:+.{places}f}" for x in (pair.difference, *pair.interval))
    return [middle, f"{low} to {high}"]


def _cell(result: Result | None, games: int) -> str:
    if not isinstance(result, Finished):
        return "" if result is None else str(result.__struct_config__.tag)
    rate, low, high = map(_percent, (result.win_rate, *result.interval))
    costs = [
        _in_seconds(result.cpu_seconds_per_game),
        *_other_costs(result, games, _SHORT_COUNTERS),
    ]
    return "\n".join([f"{rate}%", f"{low}-{high}", *costs])


def _other_costs(result: Finished, games: int, short_names: Mapping[str, str]) -> list[str]:
    costs = [f"{_roughly(n)} {short_names.get(name, name)}" for name, n in result.counters.items()]
    if result.has_hidden_time(games):
        costs.append(f"{_in_seconds(result.wall_seconds_per_game or 0)} wall")
    return costs


def _in_seconds(seconds: float) -> str:
    if seconds >= 0.1:
        return f"{seconds:.2f} s"
    milliseconds = float(f"{1000 * seconds:.2g}")
    return f"{milliseconds:g} ms"


def _percent(share: float) -> str:
    """Rounding must not pass off one loss in 2,000 as a perfect score."""
    return f"{100 * share:.2f}" if 0.999 < share < 1 - 1e-9 else f"{100 * share:.1f}"


def _notes(report: Report) -> list[str]:
    notes = _note_if_unfinished(report) + _notes_on_runs(report)
    for method in report.methods:
        for env, result in method.results.items():
            if isinstance(result, CannotPlay):
                notes.append(f"{method.name} cannot play {env}: {result.reason}.")
            elif isinstance(result, Finished) and (result.truncations or result.illegal_actions):
                notes.append(
                    f"{method.name} on {env}: {result.truncations:,} games were truncated, "
                    f"and {result.illegal_actions:,} actions illegal."
                )
    if any(len(method.agents) > 1 for method in report.methods):
        notes.append("With several seeds, an interval covers the seeds as well as the deals.")
    if report.control:
        notes.append(
            "To win as often, the control, unguided, needs that width, and so many times the CPU "
            "time. Under 1, the agent saves nothing. It is unknown if the agent worked elsewhere, "
            "as on a server or a GPU. > marks a lower bound, where the control's widest beam wins "
            "less often, and < an upper bound, where its narrowest wins more often."
        )
        notes.append(
            f"This departs from the standard setting: {'; '.join(report.departures)}."
            if report.departures
            else "This is the standard setting."
        )
    if not report.sources:
        return [*notes, _listed(report.versions)]
    notes.append("Times from different machines do not compare. These files were merged:")
    return notes + [
        f"{source.name} has {'; '.join(source.methods)}, from {_listed(source.versions)}"
        for source in report.sources
    ]


def _listed(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {number}" for name, number in versions.items())
