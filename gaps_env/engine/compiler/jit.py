"""How functions are compiled and cached."""

import functools
import hashlib
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba import extending
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])
Record: TypeAlias = Any  # one element of a structured array, which Numba passes by reference

# Numba passes any integer where another is expected, so type checkers should see these as `int`.
int64: Callable[[Any], int] = cast(Any, np.int64)
uint8: Callable[[Any], int] = cast(Any, np.uint8)
uint32: Callable[[Any], int] = cast(Any, np.uint32)

# Its callers leave out the typing context, which Numba's own annotations do not know.
intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic

_config: Any = numba.config
_njit: Any = functools.partial(cast(Any, numba.njit), error_model="numpy", no_cfunc_wrapper=True)
_ENGINE_FOLDER = Path(__file__).parent.parent
_IS_COMPILED = re.compile(rb"^@(kernel|routine|inline|intrinsic)", re.MULTILINE)
_kernels: set[Any] = set()


def routine(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    # Left unsaid, `forceinline` would be inherited from whichever caller is compiled first.
    compiled = _njit(function, no_cpython_wrapper=True, forceinline=False)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A routine that is too small or too hot to be worth a call."""
    compiled = _njit(function, no_cpython_wrapper=True, forceinline=True)
    return cast(Function, compiled)


def pasted(function: Function) -> Function:
    """A thin layer over large routines. Compiled on its own, it would optimise them all again."""
    return cast(Function, _njit(function, inline="always"))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    compiled = _njit(function, nogil=True)
    folder = _cache_folder(function.__module__.partition(".")[0])
    if folder is not None and not _config.DISABLE_JIT:
        # Numba reads this setting when caching is enabled, so other libraries never see ours.
        users_folder, _config.CACHE_DIR = _config.CACHE_DIR, str(folder)
        try:
            compiled.enable_caching()
        finally:
            _config.CACHE_DIR = users_folder
    _kernels.add(compiled)
    return cast(Function, compiled)


@functools.cache
def _cache_folder(package: str) -> Path | None:
    """A writable folder named after all that a package's kernels are built from.

    Numba's own key misses a changed callee or constant in another file, and the bounds-check flag.
    """
    digest = hashlib.sha256(f"{numba.__version__} {_config.BOUNDSCHECK}".encode())
    for path in sorted(_ENGINE_FOLDER.rglob("*.py")):
        digest.update(path.read_bytes())
    for folder in getattr(sys.modules.get(package), "__path__", ()):
        for source in map(Path.read_bytes, sorted(Path(folder).rglob("*.py"))):
            digest.update(source if _IS_COMPILED.search(source) else b"")
    try:
        root = Path(_config.CACHE_DIR or platformdirs.user_cache_dir())
        folder = root / "gaps-env" / digest.hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):
        return None  # with nowhere to write, every start compiles
    return folder


class _CompileNotice(event.Listener):
    """Explains the pause of a cold start, once."""

    said = False

    def on_start(self, compilation: Any) -> None:
        if not self.said and compilation.data["dispatcher"] in _kernels:
            self.said = True
            print("gaps-env: compiling; later starts use a cache.", file=sys.stderr, flush=True)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
