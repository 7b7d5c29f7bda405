"""Running a kernel over a batch, on several threads."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")

# Helpers leave the last games to the caller. So they are done first, and it need not be woken.
_CALLERS_SHARE = 512


class KernelThreads:
    """The caller and its helper threads. It survives copying, pickling and forking."""

    def __init__(self, threads: int, size: int) -> None:
        self._threads, self._size = threads, size
        self._helpers = min(threads - 1, (size - 1) // _CALLERS_SHARE)
        self._pool: ThreadPoolExecutor | None = None
        self._pool_process = 0

    def run(self, kernel: Callable[..., None], arguments: tuple[Any, ...]) -> None:
        """Call `kernel(*arguments, taken, spare)` once on each thread.

        The kernel counts the games that it takes in `taken`, and leaves the last `spare` alone.
        """
        taken = np.zeros(1, np.int64)
        if not self._helpers:
            kernel(*arguments, taken, 0)
            return
        if self._pool is None or self._pool_process != os.getpid():
            self._pool, self._pool_process = ThreadPoolExecutor(self._helpers), os.getpid()
        helpers = [
            self._pool.submit(kernel, *arguments, taken, _CALLERS_SHARE)
            for _ in range(self._helpers)
        ]
        try:
            kernel(*arguments, taken, 0)
        finally:
            errors = [helper.exception() for helper in helpers if not helper.cancel()]
        for error in filter(None, errors):
            raise error

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None

    def __reduce__(self) -> tuple[Any, ...]:
        return KernelThreads, (self._threads, self._size)


def map_on_threads(work: Callable[[slice], Result], count: int, threads: int) -> list[Result]:
    """Call `work` on equal slices of `count` rows, each on a thread, and list the results."""
    slices = [slice(count * n // threads, count * (n + 1) // threads) for n in range(threads)]
    helpers = [_shared_pool(os.getpid()).submit(work, rows) for rows in slices[1:]]
    return [work(slices[0]), *(helper.result() for helper in helpers)]


@functools.cache
def _shared_pool(process: int) -> ThreadPoolExecutor:
    """A forked process needs its own, since threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count())
