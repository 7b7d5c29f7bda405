"""Jobs on this machine's cores."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from typing import Any

import loky

from .failures import Failure
from .packing import PackedWork, pack

ATTEMPTS = 4  # a job whose worker dies this often is probably what kills it
_THREADED_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR")
_ONE_THREAD = {
    **{f"{library}_NUM_THREADS": "1" for library in _THREADED_LIBRARIES},
    "VECLIB_MAXIMUM_THREADS": "1",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # an agent's growing table is no reason for a restart
}
_SAFE_PATH = "PYTHONSAFEPATH"
_packed: PackedWork  # in a worker


def run_on_cores(
    work: Callable[[Any], Any], jobs: Sequence[Any], workers: int
) -> Generator[tuple[int, Any], None, None]:
    _allow_many_pipes()
    # With neither psutil nor pgrep, loky says this at length, and then kills the worker anyway.
    warnings.filterwarnings("ignore", "Failed to kill subprocesses", module="loky")
    packed = PackedWork(work, same_disk=True)
    lifeline, our_end = multiprocessing.Pipe(duplex=False)
    everyone = [_Worker(packed, lifeline) for _ in range(workers)]
    idle, waiting = everyone.copy(), deque(range(len(jobs)))
    running: dict[Future[Any], tuple[_Worker, int]] = {}
    deaths: Counter[int] = Counter()
    try:
        while waiting or running:
            while waiting and idle:
                worker, index = idle.pop(), waiting.popleft()
                running[worker.submit(pack(jobs[index], same_disk=True))] = worker, index
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                worker, index = running.pop(future)
                idle.append(worker)
                if not isinstance(future.exception(), BrokenProcessPool):
                    yield index, future.result()
                    continue
                deaths[index] += 1
                if deaths[index] < ATTEMPTS:
                    waiting.appendleft(index)
                else:
                    problem = f"a job's worker died {ATTEMPTS} times; it may be out of memory"
                    yield index, Failure(ChildProcessError(problem))
    finally:
        with lifeline, our_end, ThreadPoolExecutor(workers) as at_once:
            for worker in everyone:  # an idle one exits in order, and so flushes its files
                at_once.submit(worker.stop, kill=worker not in idle)


class _Worker:
    """A pool of one process, because a death in a pool ends all the jobs of that pool."""

    def __init__(self, packed: PackedWork, lifeline: Any) -> None:
        self._packed, self._lifeline = packed, lifeline
        self._pool: loky.ProcessPoolExecutor | None = None

    def submit(self, job: bytes) -> Future[Any]:
        if self._pool is not None:
            with suppress(BrokenProcessPool):
                return self._pool.submit(_do, job)
        with safe_path():
            self._pool = loky.ProcessPoolExecutor(
                1, initializer=_follow_parent, initargs=(self._lifeline,), env=_ONE_THREAD
            )
            return self._pool.submit(_do, job, self._packed)

    def stop(self, kill: bool) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=kill)


def _allow_many_pipes() -> None:
    """The usual limit of 1,024 open files is too few for the pools of 150 cores."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_000)), hard))


@contextmanager
def safe_path() -> Iterator[None]:
    """Or the processes that loky starts would import a `random.py` of the current folder."""
    was_set = _SAFE_PATH in os.environ
    os.environ.setdefault(_SAFE_PATH, "1")
    try:
        yield
    finally:
        if not was_set:
            os.environ.pop(_SAFE_PATH, None)


def _follow_parent(lifeline: Any) -> None:
    os.environ.pop(_SAFE_PATH, None)  # a job's own children start as usual
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle

    def quit_with_parent() -> None:  # loky's workers would outlive one that is killed
        lifeline.poll(None)
        os._exit(1)

    threading.Thread(target=quit_with_parent, daemon=True).start()


def _do(job: bytes, packed: PackedWork | None = None) -> Any:
    global _packed
    _packed = packed or _packed
    return _packed.do(job)
