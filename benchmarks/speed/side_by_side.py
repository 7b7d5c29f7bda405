"""This checkout's speed beside the last release's. A script lists its `Row`s and calls `main`."""

import argparse
import io
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

from timers import Report, Timer

import gaps_agents
import gaps_env

RELEASE = "faee290"
ROOT = Path(__file__).resolve().parents[2]
LEAST_SPEED = 0.9
# A busy spell or an unlucky layout of memory can slow one process for its whole life.
ATTEMPTS, FEWEST_TURNS = 3, 3


class Row(NamedTuple):
    """Each side calls `make_timer` once, in a process of its own, and then the timer many times.

    So it is a function of a module, or a `partial` of one, and that module imports only names that
    both sides have. The timer's first result is left out, as it may have had to compile.
    """

    name: str
    make_timer: Callable[[], Timer]
    goal: float = 0  # our speed / the release's; one under LEAST_SPEED takes its place
    seconds: float = 10  # many short turns see through a busy host best


_timers: list[Timer] = []  # a worker has one


def _prepare(folder: Path, make_timer: Callable[[], Timer]) -> None:
    for package in (gaps_env, gaps_agents):
        assert Path(str(package.__file__)).is_relative_to(folder), package
    os.environ["PYTHONPATH"] = str(folder)  # for the processes that a timer starts
    os.chdir(folder)
    _timers.append(make_timer())
    _run()


def _run() -> float:
    return _timers[0]()


@contextmanager
def timer_in(folder: Path, row: Row) -> Iterator[Timer]:
    """The row's timer, in a new process that imports the packages from `folder`."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        sys.path.insert(0, str(folder))  # a spawned process starts with its parent's path
        prepared = worker.submit(_prepare, folder, row.make_timer)
        del sys.path[0]
        prepared.result()
        yield lambda: worker.submit(_run).result()


def ratios_of(ours: Timer, theirs: Timer, seconds: float) -> list[float]:
    """The sides go first in turn, so that a host that speeds up or slows down favours neither."""
    ratios: list[float] = []
    end = time.monotonic() + seconds
    while len(ratios) < FEWEST_TURNS or time.monotonic() < end:
        order = (theirs, ours) if len(ratios) % 2 else (ours, theirs)
        speeds = {side: side() for side in order}
        ratios.append(speeds[ours] / speeds[theirs])
    return ratios


def judge(report: Report, row: Row, measure: Callable[[], list[float]]) -> bool:
    """Print the row. Return whether it is a regression, which every attempt must show."""
    ratios: list[float] = []
    for _ in range(ATTEMPTS):
        latest = measure()
        ratios += latest
        is_slower = median(latest) < min(LEAST_SPEED, row.goal or 1)
        if not is_slower:
            break
    low, middle, high = quantiles(ratios, method="inclusive")
    details = f"quartiles {low:.2f} and {high:.2f} of {len(ratios)} turns"
    report.row(row.name, middle, f"{details}: REGRESSION" if is_slower else details, least=row.goal)
    return is_slower


@contextmanager
def both_sides(commit: str) -> Iterator[tuple[Path, Path]]:
    """Two folders that hold the packages under their import names: ours, and the commit's."""
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = Path(scratch, "ours"), Path(scratch, "theirs")
        command = ["git", "archive", "--format=zip", commit, "gaps_env", "agents"]
        zipfile.ZipFile(io.BytesIO(subprocess.check_output(command, cwd=ROOT))).extractall(theirs)
        (theirs / "agents").rename(theirs / "gaps_agents")
        ours.mkdir()
        (ours / "gaps_env").symlink_to(ROOT / "gaps_env")
        (ours / "gaps_agents").symlink_to(ROOT / "agents")
        yield ours, theirs


def main(rows: Sequence[Row]) -> None:
    parser = argparse.ArgumentParser(description="Fails if a row is slower than in the commit.")
    parser.add_argument("words", nargs="*", help="only the rows whose names hold one of these")
    parser.add_argument("--commit", default=RELEASE, help="by default the last release")
    given = parser.parse_args()
    rows = [row for row in rows if any(word in row.name for word in given.words or [""])]
    if not rows:
        parser.error("no row's name holds any of these words")
    report, regressions = Report(), []
    with both_sides(given.commit) as (our_folder, their_folder):
        for row in rows:

            def measure(row: Row = row) -> list[float]:
                with timer_in(our_folder, row) as ours, timer_in(their_folder, row) as theirs:
                    return ratios_of(ours, theirs, row.seconds)

            if judge(report, row, measure):
                regressions.append(row.name)
    if regressions:
        sys.exit(f"slower than {given.commit}: {'; '.join(regressions)}")
