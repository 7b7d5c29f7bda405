"""Compiled kernels on disk. A damaged, full or foreign cache costs a compilation and no more.

Numba's own cache misses a changed callee or constant in another file, raises on a damaged file or
a full disk, and numbers its files through an index, so that two writers can swap their code.
"""

import functools
import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

_config: Any = numba.config
_ENGINE_FOLDER = Path(__file__).parent.parent
_IS_COMPILED = re.compile(rb"^@(kernel|routine|inline|pasted|intrinsic)", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(caching.NullCache):
    """A file for each signature and kind of CPU, which begins with a checksum of the rest.

    So a file that is half written, by a full disk or by two writers, is just a missing one.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._sources = _digest_of_package(function.__module__.partition(".")[0])
        self._own_source = _digest_of_file(function.__code__.co_filename)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own cache calls `context.refresh()`, whose imports take a third of a warm start.
        # Compiled code needs only the runtime.
        rtsys.initialize(context)
        with suppress(OSError, RuntimeError):
            stored = self._path(signature, context.codegen()).read_bytes()
            checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(code).digest():
                return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        code = serialize.dumps(compiled._reduce())
        with suppress(OSError, RuntimeError):  # with nowhere to write, every start compiles
            path = self._path(signature, compiled.codegen)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(hashlib.sha256(code).digest() + code)

    def _path(self, signature: Any, codegen: Any) -> Path:
        cpu = codegen.magic_tuple()
        build = (sys.version, numba.__version__, _config.BOUNDSCHECK, _config.OPT)
        key = hashlib.sha256(repr((self._own_source, signature, cpu, build)).encode()).hexdigest()
        root = Path(_config.CACHE_DIR or platformdirs.user_cache_dir())
        return root / "gaps-env" / self._sources / f"{self._name}-{key[:16]}.bin"


def can_be_cached(function: Callable[..., Any]) -> bool:
    """Its source files must say all that it does, which they do not for a closure or a prompt."""
    return function.__closure__ is None and Path(function.__code__.co_filename).is_file()


@functools.cache
def _digest_of_package(package: str) -> str:
    """Of all that a package's kernels are built from: the engine, and its own compiled modules."""
    digest = hashlib.sha256()
    for path in sorted(_ENGINE_FOLDER.rglob("*.py")):
        digest.update(path.read_bytes())
    for folder in getattr(sys.modules.get(package), "__path__", ()):
        for source in map(Path.read_bytes, sorted(Path(folder).rglob("*.py"))):
            digest.update(source if _IS_COMPILED.search(source) else b"")
    return digest.hexdigest()[:16]


def _digest_of_file(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
