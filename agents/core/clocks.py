"""What play costs: time, and boards made. Work that is done only once does not count."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import psutil
from numba.core import event

from gaps_env import counting

_ONE_OFF = "numba:compiler_lock"  # it lasts while Numba compiles or loads code


def _now() -> np.ndarray:
    children = multiprocessing.active_children()  # This also reaps those that have ended.
    times = os.times()
    cpu = time.process_time() + times.children_user + times.children_system
    for child in children:
        with suppress(psutil.Error):
            cpu += sum(psutil.Process(child.pid).cpu_times()[:4])
    return np.array([cpu, time.perf_counter(), counting.boards.total])


@contextmanager
def clocks() -> Iterator[Callable[[], list[float]]]:
    """CPU seconds, wall seconds and boards. The first count ended children, and live pools."""
    started = _now()
    one_off = _OneOffCosts()
    with event.install_listener(_ONE_OFF, one_off):
        yield lambda: (_now() - started - one_off.costs).clip(0).tolist()


@contextmanager
def off_the_clock() -> Iterator[None]:
    with event.trigger_event(_ONE_OFF):
        yield


class _OneOffCosts(event.Listener):
    def __init__(self) -> None:
        self.costs = np.zeros(3)
        self._starts: list[np.ndarray] = []  # the compiler calls itself

    def on_start(self, work: Any) -> None:
        self._starts.append(_now())

    def on_end(self, work: Any) -> None:
        if len(self._starts) == 1:
            self.costs += _now() - self._starts[0]
        del self._starts[-1:]


class Padding:
    """Calls a function that compiles anew for each size of batch, so that it meets few sizes.

    Batches are padded to powers of two, and a new size is first tried off the clock.
    """

    def __init__(self) -> None:
        self._sizes: set[int] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return Padding, ()  # Another process compiles for itself.

    def __call__(self, function: Callable[..., Any], *arrays: np.ndarray) -> Any:
        count = len(arrays[0])
        size = 1 << (count - 1).bit_length()
        padded = [array[np.arange(size) % count] for array in arrays]
        if size not in self._sizes:
            with off_the_clock():
                _first_rows(function(*padded), count)
            self._sizes.add(size)
        return _first_rows(function(*padded), count)


def _first_rows(answer: Any, count: int) -> Any:
    if isinstance(answer, tuple):  # A guide gives logits and values.
        return tuple(_first_rows(part, count) for part in answer)
    return None if answer is None else np.asarray(answer)[:count]
