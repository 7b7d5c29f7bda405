"""A run's folder: what is in it, and the parts that can be read without torch."""

import json
import os
import platform
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from gaps_env import InputError
from gaps_env.formats.files import check_format, decode, parse_json, read_limited, write_atomically

from ..settings import ROLES, Settings, read_layer, read_settings
from .locking import exclusive
from .naming import Spec
from .versions import versions

SETTINGS_FILE = "settings.json"
POLICY_FILE = "policy.safetensors"
CHECKPOINT_FILE = "checkpoint.safetensors"
VERSIONS_FILE = "versions.json"
CURVE_FILE = "curve.json"
RESULTS_FILE = "results.json"
PARENT_FILE = "parent.safetensors"
CODE_FOLDER = "code"
SCRIPT_FILE = "main-script.py"  # It is in the folder of code.

_CURVE_FORMAT, _CURVE_VERSION = "gaps-curve", 1


@dataclass(frozen=True)
class Measurement:
    """A point of the learning curve: wins on the first validation deals."""

    steps: Annotated[int, Meta(ge=0)]
    """The steps that the run had trained on."""
    seconds: Annotated[float, Meta(ge=0, le=1e30)]
    """The seconds that it had taken."""
    wins: Annotated[int, Meta(ge=0)]
    """The number of games won."""
    games: Annotated[int, Meta(ge=1)]
    """The number of games played."""

    @property
    def win_rate(self) -> float:
        """The share of the games that were won, from 0 to 1."""
        return self.wins / self.games


def require_unused(folder: Path) -> None:
    """A run that was killed before it had settings leaves nothing that counts."""
    if folder.exists() and (not folder.is_dir() or not all(map(_is_litter, folder.iterdir()))):
        raise InputError(f"{folder} is in use, and is no run; choose another --out")


def _is_litter(path: Path) -> bool:
    return path.name in (".lock", VERSIONS_FILE) or path.match(".*.partial")


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Keep other processes from writing to a run."""
    with exclusive(folder / ".lock", folder):
        for left_by_a_kill in (*folder.glob(".*.partial"), *folder.glob(".tmp??????")):
            left_by_a_kill.unlink()
        yield


def create_run(folder: Path | None, settings: Settings) -> Path:
    """Make a run's folder: by default the first free `runs/run-N`."""
    if folder is None:
        folder = next(filter(_claim, (Path("runs", f"run-{n}") for n in count(1))))
    require_unused(folder)
    folder.mkdir(parents=True, exist_ok=True)
    about = {"format": "gaps-versions", "version": 1} | versions("sb3-contrib", "stable-baselines3")
    about |= {"system": platform.system(), "machine": platform.machine()}
    with held(folder):
        require_unused(folder)  # of two runs that race here, one fails
        save_json(folder / VERSIONS_FILE, about)
        save_settings(folder, settings)
    return folder


def save_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, content)


def changed_files(folder: Path, code: Mapping[str, bytes]) -> list[str]:
    """The names of the user's files that are no longer as the run copied them."""
    copies = {name: folder / CODE_FOLDER / name for name in code}
    return [
        name
        for name, copy in copies.items()
        if copy.is_file() and copy.read_bytes().splitlines() != code[name].splitlines()
    ]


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


def short_name(folder: Path) -> str:
    """From the current folder, if it is inside that."""
    return str(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)


def is_run(folder: Path) -> bool:
    return (folder / SETTINGS_FILE).is_file()


def is_finished(folder: Path) -> bool:
    """A run's last validation comes when its budget is spent."""
    if not (folder / CURVE_FILE).exists():
        return (folder / POLICY_FILE).exists()
    settings = settings_of(folder)
    return any(settings.progress(point.steps, point.seconds) == 1 for point in curve_of(folder))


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


def read_config(path: Path, given: Collection[str]) -> dict[str, Any]:
    """A file's settings, unless they need code that is neither here nor among those `given`."""
    layer = read_layer(path)
    require_objects(path.parent, layer.get("objects", ()), given)
    for role in (role for role in ROLES if role in layer and role not in given):
        file, _, name = Spec.parse(str(layer[role])).name.rpartition(":")
        copy = path.parent / CODE_FOLDER / Path(file).name
        if file.endswith(".py") and not os.path.exists(file) and copy.exists():
            raise InputError(
                f"there is no file {file}, but the run keeps a copy: give --{role} {copy}:{name}"
            )
    return layer


def require_objects(folder: Path, objects: Iterable[str], given: Collection[str]) -> None:
    """No file holds the Python objects that a run was given, so they must be given again."""
    if missing := [name for name in objects if name not in given]:
        script = folder / CODE_FOLDER / SCRIPT_FILE
        raise InputError(
            f"this run was given {' and '.join(missing)} in Python, and no file holds that. "
            f"Call gaps_agents.train with {missing[0]}=..."
            + (f", as {script} did" if script.exists() else "")
        )
