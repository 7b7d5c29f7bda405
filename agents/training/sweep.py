"""Many training runs, each in a folder of its own."""

import re
import tempfile
import time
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
from ..learners.base import Context
from ..learners.group import Group
from .configuring import Layer, new_context
from .opening import find_run, require_same_run, run_in
from .trainer import Run

MAX_RUNS = 10_000
_SECONDS_AWAY = 600  # that a run trains on a cluster, before its files come back
Files = dict[str, bytes]


def plan_sweep(
    layers: Sequence[Layer], varied: Mapping[str, Sequence[Any]], seeds: Sequence[int], out: Path
) -> dict[Path, Context]:
    """Every run, by its folder."""
    axes = {**varied, "seed": varied.get("seed", seeds)}
    check_int("the number of runs", prod(map(len, axes.values())), 1, MAX_RUNS)
    plan: dict[Path, Context] = {}
    for values in product(*axes.values()):
        changes = dict(zip(axes, values, strict=True))
        name = "_".join(f"{key}-{value}" for key, value in changes.items())
        folder = out / re.sub(r"[^\w.-]", "-", name)
        # A run's settings, as a config, would otherwise put all arms in that run's group.
        own = {"group": None, "processes": 1} | changes
        context = new_context([{"threads": 1}, *layers, own], Group())
        if plan.setdefault(folder, context).settings != context.settings:
            raise InputError(f"two different runs would both be called {folder.name}")
    return plan


def run_sweep(
    plan: Mapping[Path, Context],
    on_failure: Callable[[Path, Exception], None],
    workers: int | None = None,
    ray: str | None = None,
) -> Iterator[Path]:
    """Yield each run's folder once it is finished. A run that fails never stops the others."""
    begun = [folder for folder in plan if run_folder.is_run(folder)]
    for folder in begun:
        require_same_run(plan[folder], find_run(folder))
    finished = set(filter(run_folder.is_finished, begun))
    yield from (folder for folder in plan if folder in finished)
    waiting = [folder for folder in plan if folder not in finished]
    while waiting:
        folders, waiting = waiting, []
        work: Any = _train_here if ray is None else _train_away
        jobs = [
            (plan[path], path.absolute() if ray is None else _files_in(path)) for path in folders
        ]
        with closing(attempt_jobs(work, jobs, workers=workers, ray=ray)) as outcomes:
            for index, outcome in outcomes:
                folder = folders[index]
                if isinstance(outcome, Failure):
                    on_failure(folder, outcome.error)
                    continue
                run_folder.save_files(folder, outcome)
                if run_folder.is_finished(folder):
                    yield folder
                else:
                    waiting.append(folder)


def _train_here(job: tuple[Context, Path]) -> Files:
    context, folder = job
    run_in(folder, context, find_run(folder)).train()
    return {}


def _train_away(job: tuple[Context, Files]) -> Files:
    """On a machine that may share no disk with the sweep's."""
    context, files = job
    deadline = time.monotonic() + _SECONDS_AWAY

    def stop_in_time(run: Run) -> None:
        if time.monotonic() > deadline:
            run.stop()

    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        run_folder.save_files(folder, files)
        run_in(folder, context, find_run(folder)).train(on_progress=stop_in_time)
        return _files_in(folder)


def _files_in(folder: Path) -> Files:
    """The settings come first, as they make it a run, and last the curve, which may finish it."""
    places = {run_folder.SETTINGS_FILE: -1, run_folder.CURVE_FILE: 1}
    paths = sorted(
        filter(Path.is_file, folder.rglob("[!.]*")), key=lambda path: places.get(path.name, 0)
    )
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
