"""Independent jobs, on this machine's cores or on a Ray cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from typing import Any, TypeVar

import cloudpickle

from gaps_env.checks import check_int
from gaps_env.extras import require_extra

Job = TypeVar("Job")
Result = TypeVar("Result")

ATTEMPTS = 4  # a job whose worker dies this often is probably what kills it
MAX_WORKERS = 1024


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_jobs(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    *,
    workers: int | None = 1,
    ray: str | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yield `(index, work(jobs[index]))` once for each job, as they finish.

    `workers=None` uses every core. The job of a worker that dies is done again.
    """
    workers = usable_cores() if workers is None else check_int("workers", workers, 1, MAX_WORKERS)
    if ray is not None:
        require_extra("ray")
        from .cluster import run_on_cluster

        return run_on_cluster(work, jobs, ray)
    if min(workers, len(jobs)) <= 1:
        return enumerate(map(work, jobs))
    return _run_on_cores(cloudpickle.dumps(work), jobs, min(workers, len(jobs)))


def _run_on_cores(work: bytes, jobs: Sequence[Any], workers: int) -> Iterator[tuple[int, Any]]:
    unfinished, failures = dict.fromkeys(range(len(jobs))), 0
    context = multiprocessing.get_context("spawn")  # forking is unsafe once torch has threads
    while unfinished:
        # Workers quit when this pipe closes: at the end, on Ctrl-C, or if this process is killed.
        lifeline, our_end = context.Pipe(duplex=False)
        pool = ProcessPoolExecutor(workers, context, _start_worker, (lifeline,))
        waiting = iter(list(unfinished))
        running: dict[Future[Any], int] = {}
        try:
            while unfinished:
                for index in islice(waiting, 2 * workers - len(running)):
                    running[pool.submit(run_pickled, work, cloudpickle.dumps(jobs[index]))] = index
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    result, index = future.result(), running.pop(future)
                    del unfinished[index]
                    failures = 0
                    yield index, result
        except BrokenProcessPool:
            failures += 1
            if failures == ATTEMPTS:
                raise ChildProcessError(
                    f"worker processes died {ATTEMPTS} times in a row; they may be out of memory, "
                    'or the script may lack `if __name__ == "__main__":`'
                ) from None
        finally:
            if unfinished:
                our_end.close()
            pool.shutdown(cancel_futures=True)
            our_end.close()
            lifeline.close()


def _start_worker(lifeline: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["OMP_NUM_THREADS"] = "1"

    def quit_with_parent() -> None:
        lifeline.poll(None)
        os._exit(1)

    threading.Thread(target=quit_with_parent, daemon=True).start()


def run_pickled(work: bytes, job: bytes) -> Any:
    return cloudpickle.loads(work)(cloudpickle.loads(job))
