"""The CPU time that play takes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event


@contextmanager
def cpu_clock() -> Iterator[Callable[[], float]]:
    """Seconds since the start, without compiling or loading code, which would dwarf fast games."""
    started, compiler = time.process_time(), _CompilerTime()
    with event.install_listener("numba:compiler_lock", compiler):
        yield lambda: max(time.process_time() - started - compiler.seconds, 0)


class _CompilerTime(event.Listener):
    def __init__(self) -> None:
        self.seconds = 0.0
        self._starts: list[float] = []  # the compiler calls itself

    def on_start(self, compilation: Any) -> None:
        self._starts.append(time.process_time())

    def on_end(self, compilation: Any) -> None:
        if len(self._starts) == 1:
            self.seconds += time.process_time() - self._starts[0]
        del self._starts[-1:]
