"""Checks of users' arguments. Each returns a plain Python value or raises `InputError`."""

import difflib
import math
import numbers
import operator
import reprlib
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np


class InputError(ValueError):
    """A `ValueError` for a bad argument or file. Commands print it as one line."""


def check_int(name: str, value: Any, low: int, high: int | None = None) -> int:
    """A whole number counts in any type, such as the float 1e3."""
    if type(value) is int and low <= value and (high is None or value <= high):
        return value  # Lists of a million deals or seeds come through here.
    if isinstance(value, float | np.floating) and -(2**53) <= value <= 2**53 and value % 1 == 0:
        value = int(value)
    return check_index(name, value, low, high)


def check_index(name: str, value: Any, low: int, high: int | None = None) -> int:
    """For actions and the like, where a float is more likely a mistake."""
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or number < low or (high is not None and number > high):
        span = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise InputError(f"{name} must be an integer {span}, not {reprlib.repr(value)}")
    return number


def check_real(name: str, value: Any, low: float, high: float = math.inf) -> float:
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_real and low <= value <= high and abs(value) < 1e300):
        span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be a finite number {span}, not {reprlib.repr(value)}")
    return float(value)


def check_positive(name: str, value: Any) -> float:
    if check_real(name, value, 0) == 0:
        raise InputError(f"{name} must be above 0")
    return float(value)


def check_bool(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {reprlib.repr(value)}")
    return bool(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{name} must be one of {listed}, not {reprlib.repr(value)}")
    return str(value)


def check_keys(kind: str, keys: Iterable[Any], known: Collection[str]) -> None:
    """Refuse the first unknown key, and suggest the one that was probably meant."""
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(str(key)[:100], known, n=1)
            hint = (
                f"did you mean {close[0]!r}?" if close else f"known: {', '.join(known) or 'none'}"
            )
            raise InputError(f"unknown {kind} {reprlib.repr(key)}; {hint}")
