"""Several benchmarks' reports as one, with no game played again."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import msgspec

from gaps_env.checks import InputError
from gaps_env.formats.files import check_format, decode, parse_json, read_limited
from gaps_env.options import STEP_LIMIT

from .lineup import Name
from .report import BENCHMARK, Report

MAX_REPORT_BYTES = 1 << 26
_SHARED = ("deals", "games", "max_steps")
_FIGURES = {"win_rate", "interval", "cpu_seconds_per_game", "truncations", "illegal_actions"}

Rate = Annotated[float, msgspec.Meta(ge=0, le=1)]


class _Saves(TypedDict):
    boards: float | None
    cpu_seconds: float | None
    intervals: dict[Literal["boards", "cpu_seconds"], tuple[float, float | None] | None]
    bound: Literal["lower", "upper"] | None
    width: float


class _Cell(TypedDict, total=False):
    status: str
    win_rate: Rate
    interval: tuple[Rate, Rate]
    truncations: int
    illegal_actions: int
    cpu_seconds_per_game: float
    wall_seconds_per_game: float
    counters: dict[str, float]
    saves: _Saves


class _Method(TypedDict):
    name: str
    curve: NotRequired[str]
    agents: list[str]
    results: dict[str, _Cell]


class _Pair(TypedDict):
    env: str
    first: str
    second: str
    difference: float
    interval: tuple[float, float]


class _Run(TypedDict):
    steps: int | None
    parents_steps: int
    differences: str


class _Source(TypedDict):
    name: str
    methods: list[str]
    versions: dict[str, str]


class _Benchmark(TypedDict):
    """What the tables and the plot read."""

    deals: str
    games: int
    seed: int
    envs: list[str]
    versions: dict[str, str]
    methods: list[_Method]
    pairs: list[_Pair]
    runs: NotRequired[dict[str, _Run]]
    control: NotRequired[list[_Method]]
    departures: NotRequired[list[str]]
    sources: NotRequired[list[_Source]]


def merge_benchmarks(reports: Sequence[Name] | Mapping[str, Name | Report]) -> Report:
    """One report of all, for `plot_benchmark`. They must have played the same deals of an env.

    `reports` lists JSON files of `gaps benchmark`, or maps labels to files or to what `benchmark`
    returned. A name that several use gets the label, or the file's name, in brackets.
    """
    if isinstance(reports, str | os.PathLike) or not reports:
        raise InputError("give a list of the benchmarks' JSON files")
    if not isinstance(reports, Mapping):
        has_own_stems = len({Path(path).stem for path in reports}) == len(reports)
        reports = {Path(path).stem if has_own_stems else str(path): path for path in reports}
    parts = {label: _checked(label, given) for label, given in reports.items()}
    (first_label, first), *others = parts.items()
    for label, part in others:
        for key in _SHARED:
            if part[key] != first[key]:
                raise InputError(
                    f"{first_label} has {key} {first[key]} and {label} has {part[key]}, "
                    "so their results do not compare"
                )
    uses = Counter(name for part in parts.values() for name in _names_in(part))
    shared = {name for name, count in uses.items() if count > 1}
    parts = {label: _relabelled(part, label, shared) for label, part in parts.items()}

    def of_all(key: str) -> list[Any]:
        return [one for part in parts.values() for one in part.get(key, ())]

    envs = list(dict.fromkeys(of_all("envs")))
    unplayed = {env: {"status": "not played"} for env in envs}
    merged = first | {
        "envs": envs,
        "runs": {name: run for part in parts.values() for name, run in part["runs"].items()},
        "methods": [one | {"results": unplayed | one["results"]} for one in of_all("methods")],
        "pairs": of_all("pairs"),
    }
    if others:
        merged["sources"] = [one for item in parts.items() for one in _sources(*item)]
    if of_all("control"):
        merged["control"] = of_all("control")
        merged["departures"] = list(dict.fromkeys(of_all("departures")))
    return merged


def _sources(label: str, report: Report) -> list[Report]:
    methods = [one["name"] for one in report["methods"]]
    own = {"name": label, "methods": methods, "versions": report["versions"]}
    return report.get("sources", [own])


def _checked(label: str, given: Name | Report) -> Report:
    raw = None if isinstance(given, dict) else read_limited(given, MAX_REPORT_BYTES)
    try:
        report = given if raw is None else parse_json(decode(raw))
        report = check_format(report, "gaps-benchmark", 1)
        msgspec.convert(report, _Benchmark)
        for method in report["methods"]:
            for cell in method["results"].values():
                if cell.get("status", "finished") == "finished" and not cell.keys() > _FIGURES:
                    raise InputError(f"a result of {method['name']} lacks some of its figures")
    except (InputError, msgspec.ValidationError) as error:
        raise InputError(f"{label if raw is None else given}: {error}") from None
    return {"max_steps": STEP_LIMIT, "runs": {}} | report | BENCHMARK


def _names_in(report: Report) -> set[str]:
    methods = [*report["methods"], *report.get("control", ())]
    return {name for one in methods for name in (one["name"], _curve(one), *one["agents"])}


def _curve(method: Report) -> str:
    return str(method.get("curve", method["name"]))


def _relabelled(report: Report, label: str, shared: set[str]) -> Report:
    def new(name: str) -> str:
        return f"{name} ({label})" if name in shared else name

    def renamed(method: Report) -> Report:
        names = {"name": new(method["name"]), "curve": new(_curve(method))}
        return method | names | {"agents": list(map(new, method["agents"]))}

    rows: Report = {
        key: list(map(renamed, report[key])) for key in ("methods", "control") if key in report
    }
    return {
        **report,
        **rows,
        "runs": {new(name): run for name, run in report["runs"].items()},
        "pairs": [
            pair | {"first": new(pair["first"]), "second": new(pair["second"])}
            for pair in report["pairs"]
        ],
    }
