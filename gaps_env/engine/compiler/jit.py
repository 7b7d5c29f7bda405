"""How functions are compiled."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba import extending
from numba.core import event
from numba.cpython.unsafe import numbers

from .cache import cache_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])
Record: TypeAlias = Any  # one element of a structured array, which Numba passes by reference

# Numba passes any integer where another is expected, so type checkers should see these as `int`.
int64: Callable[[Any], int] = cast(Any, np.int64)
uint8: Callable[[Any], int] = cast(Any, np.uint8)
uint32: Callable[[Any], int] = cast(Any, np.uint32)

# Its callers leave out the typing context, which Numba's own annotations do not know.
intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic
trailing_zeros: Callable[[int], int] = cast(Any, numbers.trailing_zeros)

_njit: Any = functools.partial(cast(Any, numba.njit), error_model="numpy", no_cfunc_wrapper=True)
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
    return _cached(function, nogil=True)


def atomic_kernel(function: Function) -> Function:
    """A short kernel that keeps the GIL, so that no other thread meets a half-moved card."""
    return _cached(function, nogil=False)


def _cached(function: Function, nogil: bool) -> Function:
    compiled = _njit(function, nogil=nogil)
    cache_on_disk(compiled)
    _kernels.add(compiled)
    return cast(Function, compiled)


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
