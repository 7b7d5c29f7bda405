"""Signals that ask us to stop."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")
STOP_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
_ECHO_SECONDS = 1  # `make`, `timeout` and a closing terminal each send their signal twice


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, after a checkpoint was saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


@contextmanager
def stop_signals(
    deferred: int = 0, on_signal: Callable[[int], None] = lambda number: None
) -> Iterator[list[int]]:
    """A kill or a hang-up unwinds the work as Ctrl-C does. The first `deferred` are only noted."""
    received: list[int] = []
    deaf_until = 0.0

    def stop(number: int, frame: object) -> None:
        nonlocal deaf_until
        if time.monotonic() > deaf_until:
            deaf_until = time.monotonic() + _ECHO_SECONDS
            received.append(number)
            on_signal(number)
            if len(received) > deferred:
                raise KeyboardInterrupt

    previous = {}
    if threading.current_thread() is threading.main_thread():
        for number in STOP_SIGNALS:
            # `nohup` has its way, but a shell's background job still saves at a Ctrl-C.
            is_wanted = deferred and number == signal.SIGINT
            if is_wanted or signal.getsignal(number) not in (signal.SIG_IGN, None):
                previous[number] = signal.signal(number, stop)
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def pass_on(number: int) -> NoReturn:
    """Give a deferred signal to the handler that it was kept from, and end the work."""
    handler = signal.getsignal(number)
    if callable(handler):
        with suppress(KeyboardInterrupt):
            handler(number, None)
    raise Interrupted(number)
