"""How a command ends: a user's mistake gets one line, and a bug keeps its traceback."""

import os
import signal
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Any

from gaps_env import InputError
from gaps_env.extras import MissingExtraError

from ..core.signals import stop_signals
from .streams import forgiving_streams, silence

_EXPLAINS_ITSELF = (InputError, OSError, FloatingPointError, MemoryError, MissingExtraError)


def run_to_an_end(name: str, command: Callable[[], int | None], is_quiet: bool = False) -> int:
    """Run a command, and return its exit status. A quiet one shows only tracebacks."""
    with forgiving_streams(), warnings.catch_warnings(), stop_signals() as signals:
        warnings.showwarning = _show_notice
        if is_quiet:
            warnings.simplefilter("ignore")
        try:
            status = command()
            sys.stdout.flush()
            return status or 0
        except KeyboardInterrupt as stop:
            if not is_quiet:
                print(f"gaps {name}: interrupted", file=sys.stderr)
            return 128 + getattr(stop, "signal_number", signals[0] if signals else signal.SIGINT)
        except SystemExit as stop:
            if _is_from_users_code(stop):  # or it is the parser's, after --help
                raise RuntimeError(f"your code raised {stop!r}") from stop
            raise
        except _EXPLAINS_ITSELF as error:
            if _needs_traceback(error):
                raise
            if isinstance(error, BrokenPipeError):  # the reader, such as `head`, has seen enough
                silence(sys.stdout)
            elif not is_quiet:
                show_error(f"gaps {name}: error", error)
            return 1


def show_error(heading: str, error: Exception) -> None:
    if _needs_traceback(error):
        print(f"{heading}:\n{''.join(traceback.format_exception(error))}", file=sys.stderr)
    elif isinstance(error, OSError) and error.strerror:
        print(heading, *filter(None, (error.filename, error.strerror)), sep=": ", file=sys.stderr)
    else:
        print(f"{heading}: {str(error) or type(error).__name__}", file=sys.stderr)


def _needs_traceback(error: Exception) -> bool:
    is_asked_for = bool(os.environ.get("GAPS_TRACEBACK"))
    return is_asked_for or not isinstance(error, _EXPLAINS_ITSELF) or _is_from_users_code(error)


def _is_from_users_code(error: BaseException) -> bool:
    from ..core.plugins import is_from_users_code

    return is_from_users_code(error)


def _show_notice(message: Warning | str, *where: Any, **more: Any) -> None:
    print(f"notice: {message}", file=sys.stderr)
