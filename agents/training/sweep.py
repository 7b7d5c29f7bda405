"""Many training runs. Each trains in its worker's temporary folder and comes back as bytes."""

import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from gaps_env.checks import InputError, check_int

from ..core import run_folder
from ..jobs.failures import Failure
from ..jobs.running import attempt_jobs
from ..networks import storage
from ..networks.building import network_class
from ..settings import Settings
from .trainer import Run

MAX_RUNS = 10_000


def plan_sweep(
    base: Settings | Sequence[Mapping[str, Any]],
    varied: Mapping[str, Sequence[Any]],
    seeds: Sequence[int],
    out: Path,
) -> dict[Path, Settings]:
    """The settings of every run, by its folder. `base` may be layers, as for `Settings.new`."""
    layers = [vars(base)] if isinstance(base, Settings) else base
    axes = {**varied, "seed": varied.get("seed", seeds)}
    check_int("the number of runs", prod(map(len, axes.values())), 1, MAX_RUNS)
    plan: dict[Path, Settings] = {}
    for values in product(*axes.values()):
        changes = dict(zip(axes, values, strict=True))
        name = "_".join(f"{key}-{value}" for key, value in changes.items())
        folder, settings = out / re.sub(r"[^\w.-]", "-", name), Settings.new(*layers, changes)
        if plan.setdefault(folder, settings) != settings:
            raise InputError(f"two different runs would both be called {folder.name}")
    return plan


def run_sweep(
    plan: Mapping[Path, Settings],
    workers: int | None = None,
    ray: str | None = None,
    on_failure: Callable[[Path, Exception], None] | None = None,
) -> Iterator[Path]:
    """Yield each run's folder once it is complete. A folder appears whole or not at all.

    A run that fails never stops the others. Its error goes to `on_failure`, or is raised last.
    """
    folders = [folder for folder in plan if not folder.exists()]
    done = [folder for folder in plan if folder.exists()]
    for folder in done:
        if _as_run(run_folder.settings_of(folder)) != _as_run(plan[folder]):
            raise InputError(f"{folder} holds a run with other settings; choose another --out")
    jobs = [_job(plan[folder]) for folder in folders]
    for folder in folders:
        folder.parent.mkdir(parents=True, exist_ok=True)
    yield from done
    errors = []
    with closing(attempt_jobs(_train, jobs, workers=workers, ray=ray)) as outcomes:
        for index, outcome in outcomes:
            if not isinstance(outcome, Failure):
                _store(outcome, folders[index])
                yield folders[index]
            elif on_failure is not None:
                on_failure(folders[index], outcome.error)
            else:
                outcome.error.add_note(f"in the run {folders[index]}")
                errors.append(outcome.error)
    if errors:
        raise errors[0]


def _as_run(settings: Settings) -> Settings:
    """Earlier releases wrote no sizes. With `init_from`, the weights decide those not given."""
    return settings if settings.init_from else settings.sized()


def _store(files: Mapping[str, bytes], folder: Path) -> None:
    # One level down, so that what a kill leaves behind is never taken for one of the sweep's runs.
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as partial:
        for name, content in files.items():
            path = Path(partial, "run", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        Path(partial, "run").rename(folder)


def _job(settings: Settings) -> tuple[Settings, Any, storage.Stored | None]:
    start = None if settings.init_from is None else storage.load_policy(settings.init_from)
    return settings, network_class(settings.network), start


def _train(job: tuple[Settings, Any, storage.Stored | None]) -> dict[str, bytes]:
    settings, network, start = job
    with tempfile.TemporaryDirectory() as folder:
        try:
            Run.start(settings, Path(folder), network, start).train()
        except FloatingPointError as error:  # its advice names this folder, which is about to go
            clauses = re.split(r"[;.] ", str(error))
            raise FloatingPointError("; ".join(c for c in clauses if folder not in c)) from None
        run_folder.save_settings(Path(folder), _as_run(settings))  # as a second sweep plans it
        files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
