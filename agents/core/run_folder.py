"""A run's folder: what is in it, and the parts that can be read without torch."""

import json
import os
import platform
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from gaps_env.checks import InputError
from gaps_env.formats.files import check_format, decode, parse_json, read_limited, write_atomically

from ..settings import Settings, read_settings
from .locking import exclusive
from .versions import versions

SETTINGS_FILE = "settings.json"
POLICY_FILE = "policy.safetensors"
CHECKPOINT_FILE = "checkpoint.safetensors"
VERSIONS_FILE = "versions.json"
CURVE_FILE = "curve.json"
RESULTS_FILE = "results.json"

_CURVE_FORMAT, _CURVE_VERSION = "gaps-curve", 1


@dataclass(frozen=True)
class Measurement:
    """A point of the learning curve: wins on the first validation deals."""

    steps: Annotated[int, Meta(ge=0)]
    seconds: Annotated[float, Meta(ge=0, le=1e30)]
    wins: Annotated[int, Meta(ge=0)]
    games: Annotated[int, Meta(ge=1)]

    @property
    def win_rate(self) -> float:
        return self.wins / self.games


def require_unused(folder: Path) -> None:
    """A run that was killed before it had settings leaves nothing that counts."""
    if folder.exists() and (not folder.is_dir() or not all(map(_is_litter, folder.iterdir()))):
        raise InputError(f"{folder} is in use; choose another --out, or go on with --resume")


def _is_litter(path: Path) -> bool:
    return path.name in (".lock", VERSIONS_FILE) or path.match(".*.partial")


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Keep other processes from writing to a run."""
    with exclusive(folder / ".lock", folder):
        for left_by_a_kill in folder.glob(".*.partial"):
            left_by_a_kill.unlink()
        yield


def create_run(folder: Path | None, settings: Settings) -> Path:
    """Make a run's folder: by default the first free `runs/run-N`."""
    if folder is None:
        folder = next(path for n in count(1) if _claim(path := Path("runs", f"run-{n}")))
    require_unused(folder)
    folder.mkdir(parents=True, exist_ok=True)
    about = {"format": "gaps-versions", "version": 1} | versions("sb3-contrib", "stable-baselines3")
    about |= {"system": platform.system(), "machine": platform.machine()}
    with held(folder):
        require_unused(folder)  # of two runs that race here, one fails
        save_json(folder / VERSIONS_FILE, about)
        save_settings(folder, settings)
    return folder


def _claim(folder: Path) -> bool:
    folder.parent.mkdir(exist_ok=True)
    try:
        folder.mkdir()
    except FileExistsError:
        return False
    return True


def save_json(path: Path, data: object) -> None:
    write_atomically(path, json.dumps(data, indent=2) + "\n")


def save_settings(folder: Path, settings: Settings) -> None:
    save_json(folder / SETTINGS_FILE, settings.to_data())


def is_run(folder: Path) -> bool:
    return (folder / SETTINGS_FILE).is_file()


def runs_in(path: Path) -> list[Path]:
    """The runs in a folder of them, such as a sweep's. Anything else has none."""
    return sorted(filter(is_run, path.iterdir())) if path.is_dir() and not is_run(path) else []


def holds_weights(name: str | os.PathLike[str]) -> bool:
    """Whether this is a run, a folder of runs or a weights file. Those win over our names."""
    path = Path(name)
    if os.path.isfile(path):
        with open(path, "rb") as file:
            return file.read(10)[8:] == b'{"'  # safetensors has JSON after its length
    return os.path.isdir(path) and any([is_run(path), (path / POLICY_FILE).exists(), runs_in(path)])


def settings_of(folder: Path) -> Settings:
    if not is_run(folder):
        raise InputError(f"{folder} is not a run's folder: it has no {SETTINGS_FILE}")
    return read_settings(folder / SETTINGS_FILE)


def save_curve(folder: Path, curve: Iterable[Measurement]) -> None:
    header = {"format": _CURVE_FORMAT, "version": _CURVE_VERSION}
    save_json(folder / CURVE_FILE, header | {"points": [asdict(point) for point in curve]})


def curve_of(folder: Path) -> list[Measurement]:
    path = folder / CURVE_FILE
    try:
        data = parse_json(decode(read_limited(path, 1 << 27)))
        points = check_format(data, _CURVE_FORMAT, _CURVE_VERSION)["points"]
        return msgspec.convert(points, list[Measurement])
    except (KeyError, msgspec.ValidationError):
        raise InputError(f"{path} is damaged") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def group_by_seed(runs: Iterable[tuple[str, Settings]]) -> dict[Settings, list[str]]:
    """Gather the names of runs that differ only in their seed, or in nothing that they learn by."""
    names = ("seed", "device", "threads", "test_games", "checkpoint_seconds")
    incidental = {name: getattr(Settings, name) for name in names}
    groups: dict[Settings, list[str]] = {}
    for name, settings in runs:
        groups.setdefault(replace(settings.sized(), **incidental), []).append(name)
    return groups


def describe_settings(settings: Settings, everyone: Sequence[Settings]) -> str:
    """What sets one run apart from others, as `name=value, ...`."""

    def flat(one: Settings) -> dict[str, Any]:
        values = asdict(one)
        return values.pop("rules") | values

    return ", ".join(
        f"{name}={value}"
        for name, value in flat(settings).items()
        if value is not None and any(flat(other)[name] != value for other in everyone)
    )
