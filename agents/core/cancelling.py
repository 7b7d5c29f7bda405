"""Ending a search on another thread, as Ctrl-C ends one on the main thread."""

from collections.abc import Callable
from contextvars import ContextVar

# Each thread has its own. Our searches ask it between their slices.
IS_WANTED: ContextVar[Callable[[], bool]] = ContextVar("is_wanted", default=lambda: True)


class Cancelled(BaseException):
    """No `Exception`, so that an agent's own handlers let it through."""


def stop_if_unwanted() -> None:
    """End an agent's search if the player no longer waits for its hint.

    Call it now and then in a long search. It raises an exception that `except Exception` does not
    catch. Outside `gaps play` it does nothing.
    """
    if not IS_WANTED.get()():
        raise Cancelled
