"""Keeping two processes from writing the same results."""

import errno
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from gaps_env import InputError

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)  # as on some network file systems


@contextmanager
def exclusive(lock_file: Path, guarded: Path) -> Iterator[None]:
    """The system drops the lock when its holder dies, so a crash leaves nothing to clean up."""
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(lock_file, timeout=0, fallback_to_soft=False))
        except Timeout:
            raise InputError(f"another process is writing to {guarded}") from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            warnings.warn(
                f"the file system of {guarded} has no locks, so take care that no second process "
                "writes there",
                stacklevel=3,
            )
        yield
