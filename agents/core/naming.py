"""Names with keywords after commas, as in `search,nodes=1000` or `mine.py:Agent,depth=2`."""

import inspect
import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from gaps_env.checks import InputError, check_keys


@dataclass(frozen=True)
class Spec:
    """A name with its options. It is parsed once, and `str` prints it as it was typed."""

    name: str
    texts: Mapping[str, str] = field(default_factory=dict)
    """The options, as they were typed."""

    @classmethod
    def parse(cls, text: str) -> "Spec":
        """A path may itself hold commas, and so may an option's value."""
        pieces = re.split(",(?=[^,=]*=)", text)
        texts: dict[str, str] = {}
        while len(pieces) > 1 and not os.path.exists(",".join(pieces)):
            key, _, value = pieces.pop().partition("=")
            if key in texts:
                raise InputError(f"{text} gives {key} twice")
            texts = {key: value} | texts
        return cls(",".join(pieces), texts)

    def __str__(self) -> str:
        return ",".join([self.name, *(f"{key}={text}" for key, text in self.texts.items())])

    @property
    def options(self) -> dict[str, Any]:
        return {key: read_value(text) for key, text in self.texts.items()}

    def plus(self, texts: Mapping[str, str]) -> "Spec":
        return Spec(self.name, {**self.texts, **texts})

    def without(self, key: str) -> "Spec":
        return Spec(self.name, {name: text for name, text in self.texts.items() if name != key})


class _Spelled(float):
    """A number that prints as it was typed, since a version 3.10 is not 3.1."""

    def __init__(self, text: str | float) -> None:
        self._text = str(text)

    def __repr__(self) -> str:
        return self._text


def read_value(text: str) -> Any:
    """A number, true, false, none or JSON if the text spells one, and otherwise the text."""
    with suppress(ValueError, RecursionError):
        if text.startswith(("[", "{", '"')):
            return json.loads(text)
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        number = float(text)
        if number.is_integer() and "e" in text.lower():  # 1e6
            return int(number)
        return _Spelled(text) if re.fullmatch(rf"{re.escape(str(number))}0+", text) else number
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def spell(value: Any) -> str:
    """Text that `read_value` reads back. For what JSON cannot hold, its type, as `<ndarray>`."""
    value = value.item() if getattr(value, "ndim", None) == 0 else value
    value = list(value) if isinstance(value, tuple) else value
    texts = [str(value)] if isinstance(value, int | float | str | None) else []
    with suppress(TypeError, ValueError):
        texts.append(json.dumps(value, separators=(",", ":")).replace("=", "\\u003d"))
    for text in texts:
        if Spec.parse(f",value={text}").options == {"value": value}:
            return text
    return f"<{type(value).__name__}>"


def keywords_of(role: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Among the options, those such as `network.ticks`, by their last names."""
    prefix = f"{role}."
    return {key.removeprefix(prefix): options[key] for key in options if key.startswith(prefix)}


def takes_option(function: Callable[..., Any], option: str) -> bool:
    parameters = inspect.signature(function).parameters
    return option in parameters or any(
        parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()
    )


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
