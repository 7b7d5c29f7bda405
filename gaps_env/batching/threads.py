"""Running a kernel over a batch, on several threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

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
