"""A job's error, which comes back from any worker with its message and its traceback."""

import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import cloudpickle

from ..core.plugins import is_from_users_code


@dataclass
class Failure:
    error: Any

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickling drops a traceback, and many classes of errors do not survive it at all."""
        pickled, error = b"", self.error
        with suppress(Exception):
            pickled = cloudpickle.dumps(error)
        shown = "".join(traceback.format_exception(error))
        return _received, (
            pickled,
            type(error).__name__,
            str(error),
            shown,
            is_from_users_code(error),
        )


class WorkerTraceback(Exception):
    """Stands as the cause of an error from another process, so that Python prints it."""

    is_from_users_code = False


def attempt(work: Callable[[Any], Any], job: Any) -> Any:
    try:
        return work(job)
    except (StopIteration, SystemExit) as stop:  # either would end the work as if all were well
        loud = RuntimeError(f"a job raised {stop!r}")
        loud.__cause__ = stop
        return Failure(loud)
    except Exception as error:
        return Failure(error)


def _received(pickled: bytes, kind: str, message: str, shown: str, is_users: bool) -> Failure:
    error: Exception = RuntimeError(f"{kind}: {message}")
    with suppress(Exception):
        if str(copy := cloudpickle.loads(pickled)) == message:
            error = copy
    error.__cause__ = cause = WorkerTraceback(f"\n{shown}")
    cause.is_from_users_code = is_users
    return Failure(error)
