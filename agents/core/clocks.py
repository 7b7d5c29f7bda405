"""What play costs: time, and boards made. Work that is done only once does not count."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba.core import event

from gaps_env import counting

_ONE_OFF = "numba:compiler_lock"  # it lasts while Numba compiles or loads code


def _now() -> np.ndarray:
    times = os.times()
    cpu = time.process_time() + times.children_user + times.children_system
    return np.array([cpu, time.perf_counter(), counting.boards.total])


@contextmanager
def clocks() -> Iterator[Callable[[], list[float]]]:
    """CPU seconds, with those of finished child processes; wall seconds; and boards."""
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


class FewShapes:
    """Calls a user's function of batches. JAX compiles anew for each size, so it gets few.

    While JAX is loaded, batches are padded to powers of two, and a new size is first tried off the
    clock.
    """

    def __init__(self) -> None:
        self._sizes: set[int] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return FewShapes, ()  # another process compiles for itself

    def __call__(self, function: Callable[..., Any], *arrays: np.ndarray) -> Any:
        jax = sys.modules.get("jax")
        if jax is None:
            return function(*arrays)
        count = len(arrays[0])
        size = 1 << (count - 1).bit_length()
        padded = [one[np.arange(size) % count] for one in arrays]
        if size not in self._sizes:
            with off_the_clock():
                jax.block_until_ready(function(*padded))
            self._sizes.add(size)
        answer = function(*padded)
        if isinstance(answer, tuple):  # a guide's logits and values
            return tuple(None if part is None else np.asarray(part)[:count] for part in answer)
        return np.asarray(answer)[:count]
