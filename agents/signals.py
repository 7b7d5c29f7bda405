"""Signals that ask a run to stop."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, after a checkpoint was saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Note Ctrl-C, SIGTERM and SIGHUP, so that the update in progress ends. A second one acts."""
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        if received and time.monotonic() > first_at[0] + 1:  # `make` and `timeout` send it twice
            raise KeyboardInterrupt
        first_at.append(time.monotonic())
        received.append(number)

    first_at: list[float] = []
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, signal.SIGTERM] if is_main else []
    if is_main and hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)  # but `nohup` has its way
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
