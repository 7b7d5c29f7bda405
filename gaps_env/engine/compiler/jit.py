"""How functions are compiled."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba import extending
from numba.core import event

from .cache import cache_on_disk
from .linking import RoutineCompiler, widen_integers

Function = TypeVar("Function", bound=Callable[..., Any])
Record: TypeAlias = Any  # one element of a structured array, which Numba passes by reference

# Numba passes any integer where another is expected, so type checkers should see these as `int`.
int64: Callable[[Any], int] = cast(Any, np.int64)
uint8: Callable[[Any], int] = cast(Any, np.uint8)
uint32: Callable[[Any], int] = cast(Any, np.uint32)

# Its callers leave out the typing context, which Numba's own annotations do not know.
intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic

KERNELS: list[Any] = []  # those of the modules imported so far
_numba: Any = numba


def routine(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    # Left unsaid, `forceinline` would be inherited from whichever caller is compiled first.
    return _routine(function, forceinline=False)


def inline(function: Function) -> Function:
    """A routine that is too small or too hot to be worth a call."""
    return _routine(function, forceinline=True)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and ours are cached on disk."""
    return _kernel(function, nogil=True)


def atomic_kernel(function: Function) -> Function:
    """A short kernel that keeps the GIL, so that no other thread meets a half-moved card."""
    return _kernel(function, nogil=False)


def _routine(function: Function, **options: Any) -> Function:
    if not _is_ours(function):
        return _njit(function, no_cpython_wrapper=True, **options)
    compiled = _njit(function, no_cpython_wrapper=True, pipeline_class=RoutineCompiler, **options)
    widen_integers(compiled)
    return compiled


def _kernel(function: Function, **options: Any) -> Function:
    compiled = _njit(function, **options)
    if _is_ours(function):  # a user's could take a constant from any file, and so go stale
        cache_on_disk(compiled)
    KERNELS.append(compiled)
    return compiled


def _is_ours(function: Callable[..., Any]) -> bool:
    return str(function.__module__).startswith(("gaps_env.", "gaps_agents."))


def _njit(function: Function, **options: Any) -> Function:
    with _jit_enabled():
        return _numba.njit(function, error_model="numpy", no_cfunc_wrapper=True, **options)


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """Intrinsics cannot run as Python, so `NUMBA_DISABLE_JIT` holds only for others' code."""
    was_disabled, _numba.config.DISABLE_JIT = _numba.config.DISABLE_JIT, False
    try:
        yield
    finally:
        _numba.config.DISABLE_JIT = was_disabled


class _WhileCompiling(event.Listener):
    """Explains the pause of a cold start, once. Numba's lock lets one thread in at a time."""

    def __init__(self) -> None:
        self._has_said = False
        self._undo: list[ExitStack] = []

    def on_start(self, compilation: Any) -> None:
        self._undo.append(undo := ExitStack())
        if compilation.data["dispatcher"] not in KERNELS:
            return
        undo.enter_context(_jit_enabled())
        if gc.isenabled():  # it would take a tenth of the time
            gc.disable()
            undo.callback(gc.enable)
        if not self._has_said and _is_ours(compilation.data["dispatcher"].py_func):
            self._has_said = True
            print("gaps-env: compiling; later starts use a cache.", file=sys.stderr, flush=True)

    def on_end(self, compilation: Any) -> None:
        if self._undo:  # this module may have been imported during a compilation
            self._undo.pop().close()


event.register("numba:compile", _WhileCompiling())
