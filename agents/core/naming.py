"""Names with keywords after commas, as in `search,nodes=1000` or `mine.py:Agent,depth=2`."""

import inspect
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from gaps_env.checks import InputError, check_keys


def split_options(text: str) -> tuple[str, dict[str, Any]]:
    """A path may itself hold commas."""
    name = text
    options: dict[str, Any] = {}
    while not os.path.exists(name) and "," in name and "=" in name.rpartition(",")[2]:
        name, _, option = name.rpartition(",")
        key, _, value = option.partition("=")
        if key in options:
            raise InputError(f"{text} gives {key} twice")
        options = {key: read_value(value)} | options
    return name, options


class _Spelled(float):
    """A number that prints as it was typed, since a version 3.10 is not 3.1."""

    def __init__(self, text: str | float) -> None:
        self._text = str(text)

    def __repr__(self) -> str:
        return self._text


def read_value(text: str) -> Any:
    """A number, true, false or none if the text spells one, and otherwise the text."""
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        number = float(text)
        if number.is_integer() and "e" in text.lower():  # 1e6
            return int(number)
        return _Spelled(text) if re.fullmatch(rf"{re.escape(str(number))}0+", text) else number
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def takes_option(function: Callable[..., Any], option: str) -> bool:
    parameters = inspect.signature(function).parameters
    return option in parameters or any(one.kind is one.VAR_KEYWORD for one in parameters.values())


def check_call(
    function: Callable[..., Any], name: object, options: Mapping[str, Any], *arguments: Any
) -> None:
    """Refuse options that do not fit, so that any error in the call itself is the function's."""
    signature = inspect.signature(function)
    unknown = [option for option in options if not takes_option(function, option)]
    check_keys(f"option of {name}:", unknown, list(signature.parameters)[len(arguments) :])
    try:
        signature.bind(*arguments, **options)
    except TypeError as error:
        raise InputError(f"cannot make {name}: {error}") from None


def drawable(name: str) -> str:
    """A name may hold bytes that no font can draw, or codes that a terminal would obey."""
    name = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda code: repr(code[0])[1:-1], name)
    return name.encode(errors="backslashreplace").decode()
