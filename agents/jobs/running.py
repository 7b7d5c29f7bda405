"""Independent jobs, on this machine's cores or on a Ray cluster."""

import multiprocessing
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Any, TypeVar

import loky

from gaps_env.checks import check_int
from gaps_env.extras import require_extra

from .cores import run_on_cores
from .failures import Failure, attempt

Job = TypeVar("Job")
Result = TypeVar("Result")

MAX_WORKERS = 1024


def count_workers(workers: int | None) -> int:
    """None is every core, within any container's quota."""
    workers = loky.cpu_count() if workers is None else check_int("workers", workers, 1, MAX_WORKERS)
    return 1 if multiprocessing.current_process().daemon else workers  # it may have no children


def run_jobs(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    *,
    workers: int | None = 1,
    ray: str | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yield `(index, work(jobs[index]))` once for each job, as they finish.

    `work` travels to each worker once, so it should hold whatever is large. The job of a worker
    that dies is done again, and a job's error is raised here.
    """
    return _until_a_failure(attempt_jobs(work, jobs, workers=workers, ray=ray))


def map_jobs(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    workers: int | None = 1,
    ray: str | None = None,
    on_result: Callable[[Result], None] = lambda result: None,
) -> list[Result]:
    """The results of `run_jobs`, in the order of the jobs."""
    finished = {}
    for index, result in run_jobs(work, jobs, workers=workers, ray=ray):
        on_result(result)
        finished[index] = result
    return [finished[index] for index in range(len(jobs))]


def attempt_jobs(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    *,
    workers: int | None = 1,
    ray: str | None = None,
) -> Generator[tuple[int, Result | Failure], None, None]:
    """Like `run_jobs`, but a job that fails yields its `Failure`, and the others go on."""
    workers = count_workers(workers)
    if ray is not None:
        require_extra("ray")
        from .cluster import run_on_cluster

        return run_on_cluster(work, jobs, ray)
    if min(workers, len(jobs)) <= 1:
        return ((index, attempt(work, job)) for index, job in enumerate(jobs))
    return run_on_cores(work, jobs, min(workers, len(jobs)))


def _until_a_failure(outcomes: Generator[tuple[int, Any], None, None]) -> Iterator[tuple[int, Any]]:
    with closing(outcomes):  # which stops the workers
        for index, outcome in outcomes:
            if isinstance(outcome, Failure):
                raise outcome.error
            yield index, outcome
