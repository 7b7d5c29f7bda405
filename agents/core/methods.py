"""Which runs are seeds of one method.

Settings and files can be compared, but live Python objects cannot. So a run that was given one
stands alone, unless the user has put it in a group.
"""

import os
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gaps_env import InputError

from ..settings import OF_THE_MACHINE, ROLES, Settings
from .run_folder import CODE_FOLDER, PARENT_FILE, SCRIPT_FILE, is_run

_LONGEST_LIST_OF_SETTINGS = 48  # Beyond so many characters, the folders make a better name.


@dataclass
class Method:
    """Runs that differ only in their seed."""

    settings: Settings
    """What they share. Those that do not change what is learned have their defaults."""
    paths: list[Path]
    """A folder or a weights file for each seed."""
    name: str = ""
    """Its group, or else the few settings that set it apart, or else its paths."""


def pool_seeds(runs: Sequence[tuple[Path, Settings]]) -> list[Method]:
    """The methods of some runs, in the order in which they first come."""
    methods: dict[Hashable, Method] = {}
    seeds = set()
    for path, settings in dict(runs).items():
        shared = _without_incidentals(settings)
        key = settings.group or _evidence(path, settings)
        if key in methods and (names := shared.differences(methods[key].settings)):
            raise InputError(
                f"{methods[key].paths[0]} and {path} are both in the group {settings.group}, "
                f"but differ in {', '.join(names)}"
            )
        if (key, settings.seed) in seeds:  # The same seed twice would narrow the intervals.
            key = path
        seeds.add((key, settings.seed))
        methods.setdefault(key, Method(shared, [])).paths.append(path)
    _name(list(methods.values()))
    return list(methods.values())


def _without_incidentals(settings: Settings) -> Settings:
    names = ["seed", "test_games", "checkpoint_seconds", "objects"]
    if settings.steps is not None:  # With a budget in minutes, more cores learn more.
        names += OF_THE_MACHINE
    incidentals = {name: getattr(Settings, name) for name in names}
    return settings.sized().changed(incidentals)


def _evidence(path: Path, settings: Settings) -> Hashable:
    """What is equal for two runs only if they are known to be one method."""
    folder = path if path.is_dir() else path.parent
    has_own_code = any(":" in getattr(settings, role) for role in ROLES)
    if settings.objects or (has_own_code and not (is_run(folder) and _code_of(folder))):
        return path
    files = _code_of(folder) if has_own_code else None
    parent = folder / PARENT_FILE
    first_weights = parent.read_bytes() if settings.init_from and parent.exists() else None
    return _without_incidentals(settings), files, first_weights


def _code_of(folder: Path) -> frozenset[tuple[str, bytes]]:
    """Each version of each file that the run has used, whatever its line endings."""
    return frozenset(
        (file.name, b"\n".join(file.read_bytes().splitlines()))
        for file in (folder / CODE_FOLDER).rglob("*")
        if file.suffix in (".py", ".txt") and file.name != SCRIPT_FILE
    )


def differences_of(runs: Sequence[Settings]) -> list[str]:
    """For each run, the settings that set it apart from the others, as `name=value, ...`."""
    values = [_without_incidentals(settings).flat() | {"group": None} for settings in runs]
    return [
        ", ".join(
            f"{name}={value}"
            for name, value in own.items()
            if value is not None and any(other.get(name) != value for other in values)
        )
        for own in values
    ]


def _name(methods: Sequence[Method]) -> None:
    differences = differences_of([method.settings for method in methods])
    for method, own in zip(methods, differences, strict=True):
        is_telling = 0 < len(own) <= _LONGEST_LIST_OF_SETTINGS and differences.count(own) == 1
        method.name = method.settings.group or (own if is_telling else _pattern_of(method.paths))
    uses = Counter(method.name for method in methods)
    for method in methods:
        if uses[method.name] > 1 and (len(method.paths) == 1 or not method.settings.group):
            method.name = " + ".join(map(str, method.paths))


def _pattern_of(paths: Sequence[Path]) -> str:
    """Such as `runs/drc/seed-*`, or the paths themselves if they have nothing in common."""
    texts = list(map(str, paths))
    start = os.path.commonprefix(texts)  # noqa: RUF071  A name may be cut in the middle.
    return f"{start}*" if start and len(texts) > 1 else " + ".join(texts)
