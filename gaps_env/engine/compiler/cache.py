"""Compiled kernels on disk. A damaged, full or foreign cache costs a compilation and no more.

Numba's own cache misses a changed callee or constant in another file, raises on a damaged file or
a full disk, and numbers its files through an index, so that two writers can swap their code.
"""

import functools
import hashlib
import os
import pickle
import re
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs

_config: Any = numba.config
_ENGINE_FOLDER = Path(__file__).parent.parent
_IS_COMPILED = re.compile(rb"^@((atomic_)?kernel|routine|inline|intrinsic)", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_KEPT_SECONDS = 30 * 24 * 3600
_failures: list[Exception] = []  # these turn the cache off
_failed_writes: list[Exception] = []


def cache_folder() -> Path:
    return Path(_config.CACHE_DIR or platformdirs.user_cache_dir(), "gaps-env")


def require_cached() -> None:
    """Raise unless all that this process has compiled is on disk."""
    for error in _failures + _failed_writes:
        raise OSError(f"the cache cannot be written ({error}); NUMBA_CACHE_DIR says where it goes")


def cache_on_disk(kernel: Any) -> None:
    """This rests on Numba's insides, so any error in it turns the cache off, with one warning."""
    function = kernel.py_func
    # Its source files must say all that it does, which they do not for a closure or a prompt.
    if function.__closure__ is None and Path(function.__code__.co_filename).is_file():
        _attempt(KernelCache, kernel)


def _attempt(action: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    try:
        return None if _failures else action(*arguments, **keywords)
    except Exception as error:
        _failures.append(error)
        cause = f"its cache failed with Numba {numba.__version__}: {error!r}"
        warnings.warn(f"gaps-env will compile at every start, as {cause}", stacklevel=1)


class KernelCache:
    """A file for each signature and kind of CPU, which begins with a checksum of the rest.

    So a file that is half written, by a full disk or by two writers, is just a missing one.
    """

    def __init__(self, kernel: Any) -> None:
        function = kernel.py_func
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._sources = _digest_of_package(function.__module__.partition(".")[0])
        self._own_source = hashlib.sha256(Path(function.__code__.co_filename).read_bytes()).digest()
        for hook in (self.load_overload, self.save_overload):
            getattr(kernel._cache, hook.__name__)  # a hook that has moved would fail in silence
            setattr(kernel._cache, hook.__name__, functools.partial(_attempt, hook))

    def load_overload(self, signature: Any, context: Any) -> Any:
        from numba.core import compiler, runtime

        # Numba's own cache calls `context.refresh()`, whose imports take a third of a warm start.
        # Compiled code needs only the runtime.
        runtime.rtsys.initialize(context)
        stored = b""
        with suppress(OSError, RuntimeError):
            path = self._path(signature, context.codegen())
            stored = path.read_bytes()
            os.utime(path)  # it is still in use
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum == hashlib.sha256(code).digest():
            return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        from numba.core import serialize

        if compiled.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        code = serialize.dumps(compiled._reduce())
        try:
            path = self._path(signature, compiled.codegen)
            if not path.parent.exists():
                _prune()
                path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(hashlib.sha256(code).digest() + code)
        except (OSError, RuntimeError) as error:  # with nowhere to write, every start compiles
            _failed_writes.append(error)

    def _path(self, signature: Any, codegen: Any) -> Path:
        build = (codegen.magic_tuple(), _config.BOUNDSCHECK, _config.OPT)
        key = hashlib.sha256(repr((self._own_source, signature, build)).encode()).hexdigest()
        return cache_folder() / self._sources / f"{self._name}-{key[:16]}.bin"


def _prune() -> None:
    """Delete the kernels of each version of the sources that nothing has loaded for a month."""
    for folder in cache_folder().glob("[0-9a-f]" * 16):
        with suppress(OSError):  # it may be another user's, or another process may be pruning
            files = list(folder.glob("*.bin"))
            # Released versions leave no mark but the time of their reading.
            uses = [folder.stat().st_mtime, *(file.stat().st_atime for file in files)]
            if max(uses) < time.time() - _KEPT_SECONDS:
                for file in files:
                    file.unlink()
                folder.rmdir()


@functools.cache
def _digest_of_package(package: str) -> str:
    """Of all that a package's kernels are built from: the engine, and its own compiled modules."""
    digest = hashlib.sha256(f"{sys.version} {numba.__version__}".encode())
    for path in sorted(_ENGINE_FOLDER.rglob("*.py")):
        digest.update(path.read_bytes())
    for folder in getattr(sys.modules.get(package), "__path__", ()):
        for source in map(Path.read_bytes, sorted(Path(folder).rglob("*.py"))):
            digest.update(source if _IS_COMPILED.search(source) else b"")
    return digest.hexdigest()[:16]
