"""Several benchmarks' reports as one, with no game played again."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from gaps_env import InputError

from .report import Method, NotPlayed, Report, Result, Source, read_report

Given = str | os.PathLike[str] | Mapping[str, Any]


def merge_benchmarks(reports: Iterable[Given] | Mapping[str, Given]) -> dict[str, Any]:
    """Join benchmarks that played the same deals, for one table or for `plot_benchmark`.

    Args:
        reports: JSON files of `gaps benchmark`, or what `benchmark` returned. A mapping gives each
            a label. By default that is the file's name, or the report's number from 1.

    Returns:
        One report like `benchmark`'s. A name that several use has its label in brackets.
    """
    return merge(reports).as_benchmark()


def merge(reports: Iterable[Given] | Mapping[str, Given]) -> Report:
    parts = {label: read_report(given, label) for label, given in _labelled(reports).items()}
    (first_label, first), *others = parts.items()
    for label, part in others:
        for key in ("deals", "games", "max_steps"):
            if getattr(part, key) != getattr(first, key):
                raise InputError(
                    f"{first_label} has {key} {getattr(first, key)} and {label} has "
                    f"{getattr(part, key)}, so their results do not compare"
                )
    if not others:
        return first
    uses = Counter(name for part in parts.values() for name in _names_in(part))
    for label, part in parts.items():
        _relabel(part, label, uses)

    def of_all(key: str) -> list[Any]:
        return [entry for part in parts.values() for entry in getattr(part, key) or ()]

    envs = list(dict.fromkeys(of_all("envs")))
    unplayed: dict[str, Result] = dict.fromkeys(envs, NotPlayed())
    return replace(
        first,
        envs=envs,
        runs={name: run for part in parts.values() for name, run in part.runs.items()},
        methods=[replace(row, results=unplayed | row.results) for row in of_all("methods")],
        pairs=of_all("pairs"),
        control=of_all("control") or UNSET,
        departures=list(dict.fromkeys(of_all("departures"))),
        unfinished=of_all("unfinished") or UNSET,
        sources=of_all("sources"),
    )


def _labelled(reports: Iterable[Given] | Mapping[str, Given]) -> Mapping[str, Given]:
    if isinstance(reports, Iterable) and not isinstance(reports, str | Mapping):
        listed = list(reports)
        paths = [Path(str(n) if isinstance(r, Mapping) else r) for n, r in enumerate(listed, 1)]
        has_own_stems = len({path.stem for path in paths}) == len(paths)
        labels = (path.stem if has_own_stems else str(path) for path in paths)
        reports = dict(zip(labels, listed, strict=True))
    if not isinstance(reports, Mapping) or not reports:
        raise InputError("give a list of the benchmarks' JSON files")
    return reports


def _rows_of(report: Report) -> list[Method]:
    return [*report.methods, *(report.control or ())]


def _names_in(report: Report) -> set[str]:
    return {name for row in _rows_of(report) for name in (row.name, row.curve, *row.agents)}


def _relabel(report: Report, label: str, uses: Counter[str]) -> None:
    """Give the names that other reports use too a label, which no name has yet."""
    shared = [name for name in _names_in(report) if uses[name] > 1]
    marks = (label if number == 1 else f"{label}, {number}" for number in count(1))
    mark = next(mark for mark in marks if not any(f"{name} ({mark})" in uses for name in shared))
    new_names = {name: f"{name} ({mark})" for name in shared}
    uses.update(new_names.values())

    def new(name: str) -> str:
        return new_names.get(name, name)

    for row in _rows_of(report):
        row.name = new(row.name)
        row.curve = new(row.curve)
        row.agents = list(map(new, row.agents))
        row.control = row.control and new(row.control)
    for pair in report.pairs:
        pair.first = new(pair.first)
        pair.second = new(pair.second)
    report.runs = {new(name): run for name, run in report.runs.items()}
    report.unfinished = [f"{name} ({mark})" for name in report.unfinished or ()]
    own = Source(mark, [row.name for row in report.methods], report.versions)
    report.sources = report.sources or [own]
    for source in report.sources:
        source.methods = list(map(new, source.methods))
