"""Keeping two processes from writing the same results."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from gaps_env.checks import InputError


@contextmanager
def exclusive(lock_file: Path, guarded: Path) -> Iterator[None]:
    """The system drops the lock when its holder dies, so a crash leaves nothing to clean up."""
    lock = FileLock(lock_file)
    try:
        held = lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"another process is writing to {guarded}") from None
    with held:
        yield
