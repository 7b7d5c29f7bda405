"""Running a kernel over a batch, on several threads."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")

# Helpers leave the last games to the caller. So they are done first, and it need not be woken.
CALLERS_SHARE = 512


def run_on_threads(kernel: Callable[..., None], arguments: tuple[Any, ...], helpers: int) -> None:
    """Call `kernel(*arguments, taken, spare)` on this thread, and on so many helpers.

    The kernel counts the games that it takes in `taken`, and leaves the last `spare` alone.
    """
    taken = np.zeros(1, np.int64)
    if not helpers:
        return kernel(*arguments, taken, 0)
    pool = _shared_pool(os.getpid())
    futures = [pool.submit(kernel, *arguments, taken, CALLERS_SHARE) for _ in range(helpers)]
    try:
        kernel(*arguments, taken, 0)
    finally:
        errors = [future.exception() for future in futures if not future.cancel()]
    for error in filter(None, errors):
        raise error


def map_on_threads(work: Callable[[slice], Result], count: int, threads: int) -> list[Result]:
    """Call `work` on equal slices of `count` rows, each on a thread, and list the results."""
    slices = [slice(count * n // threads, count * (n + 1) // threads) for n in range(threads)]
    helpers = [_shared_pool(os.getpid()).submit(work, rows) for rows in slices[1:]]
    try:
        first = work(slices[0])
    finally:
        wait(helpers)  # After an error too, none may go on writing to the caller's arrays.
    return [first, *(helper.result() for helper in helpers)]


@functools.cache
def _shared_pool(process: int) -> ThreadPoolExecutor:
    """A forked process needs its own, since threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count())
