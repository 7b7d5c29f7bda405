"""The time that play takes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba.core import event


def _now() -> np.ndarray:
    return np.array([time.process_time(), time.perf_counter()])


@contextmanager
def clocks() -> Iterator[Callable[[], list[float]]]:
    """CPU and wall seconds so far, without compiling or loading code, which dwarfs fast games."""
    started, compiler = _now(), _CompilerTime()
    with event.install_listener("numba:compiler_lock", compiler):
        yield lambda: (_now() - started - compiler.seconds).clip(0).tolist()


class _CompilerTime(event.Listener):
    def __init__(self) -> None:
        self.seconds = np.zeros(2)
        self._starts: list[np.ndarray] = []  # the compiler calls itself

    def on_start(self, compilation: Any) -> None:
        self._starts.append(_now())

    def on_end(self, compilation: Any) -> None:
        if len(self._starts) == 1:
            self.seconds += _now() - self._starts[0]
        del self._starts[-1:]
