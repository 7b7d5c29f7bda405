"""The user's code behind a function or a class, as files that a run can keep and compare."""

import argparse
import dataclasses
import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from .code import Code
from .plugins import is_users_module, sources_of

MAIN_SCRIPT = "main-script.py"  # it is kept, but only its definitions are compared
_GENERATED = ("__init__", "__repr__", "__setattr__", "__delattr__", "__eq__", "__hash__")


def copies_of(codes: Mapping[str, Code]) -> dict[str, bytes]:
    """Each imported file, and for each role the constants and the script's definitions it uses."""
    files: dict[str, bytes] = {}
    for role, code in codes.items():
        lines = []
        for name, part in _parts_of(code):
            module = _module_of(part)
            if module is None:
                lines.append(f"{name} = {_shown(part)}")
            elif module != "__main__" and sources_of(module):
                files |= dict(sources_of(module).values())
            elif inspect.isfunction(part):
                lines.append(_source_of(part.__code__))
        if lines:
            files[f"{role}.txt"] = "\n".join(lines).encode(errors="backslashreplace")
    script = Path(getattr(sys.modules["__main__"], "__file__", ""))
    if "__main__" in modules_behind(codes) and script.is_file():
        files[MAIN_SCRIPT] = script.read_bytes()
    return files


def modules_behind(codes: Mapping[str, Code]) -> set[str]:
    parts = (part for code in codes.values() for _, part in _parts_of(code))
    return set(filter(None, map(_module_of, parts)))


def _parts_of(code: Code) -> Iterator[tuple[str, Any]]:
    """The user's functions, classes and modules that it reaches, and the constants among them."""
    waiting = [("", code.function)]
    # The name holds the plain keywords. Of a list elsewhere nothing is kept, as it may be a log.
    waiting += [
        (key, tuple(one) if isinstance(one, list) else one)
        for key, one in code.keywords.items()
        if f"{key}=<" in code.text
    ]
    seen = set()
    for name, part in waiting:
        if isinstance(part, int | float | str | bytes | np.ndarray | np.generic | None):
            if name:
                yield name, part
        elif id(part) not in seen:
            seen.add(id(part))
            module = _module_of(part)
            if module is None or is_users_module(module):
                waiting += _members(name, part)
            if module is not None and is_users_module(module):
                yield name, part


def _members(name: str, part: Any) -> list[tuple[str, Any]]:
    members: Mapping[Any, Any] = {}
    if inspect.isfunction(part):
        names = (name for code in _nested(part.__code__) for name in code.co_names)
        members = {name: part.__globals__[name] for name in names if name in part.__globals__}
        for free, cell in zip(part.__code__.co_freevars, part.__closure__ or (), strict=True):
            with suppress(ValueError):  # it has no value yet
                members[free] = cell.cell_contents
        members[f"{part.__name__}.defaults"] = *(part.__defaults__ or ()), part.__kwdefaults__ or {}
        return list(members.items())
    if isinstance(part, type):
        own = vars(part).items()
        members = {key: one for key, one in own if not key.startswith("__") or callable(one)}
        if dataclasses.is_dataclass(part):  # its generated methods list our own settings too
            members = {key: one for key, one in members.items() if key not in _GENERATED}
        members["bases"] = part.__bases__
        name = part.__name__
    elif isinstance(part, partial):
        members = {"func": part.func, "args": part.args, **part.keywords}
    elif isinstance(part, staticmethod | classmethod | property) or inspect.ismethod(part):
        members = {
            key: getattr(part, key)
            for key in ("__func__", "fget", "__self__")
            if hasattr(part, key)
        }
    elif isinstance(part, Mapping | tuple):
        members = dict(enumerate(part)) if isinstance(part, tuple) else part
    elif isinstance(part, argparse.Namespace) or is_users_module(type(part).__module__):
        members = {"class": type(part), **getattr(part, "__dict__", {})}
    elif not isinstance(part, ModuleType) and callable(part) and hasattr(part, "__wrapped__"):
        members = {"wrapped": part.__wrapped__}
    return [(f"{name}.{key}", one) for key, one in members.items()]


def _module_of(part: Any) -> str | None:
    if isinstance(part, ModuleType):
        return part.__name__
    return part.__module__ if inspect.isfunction(part) or isinstance(part, type) else None


def _nested(code: CodeType) -> list[CodeType]:
    inner = (one for one in code.co_consts if isinstance(one, CodeType))
    return [code, *(deeper for one in inner for deeper in _nested(one))]


def _source_of(code: CodeType) -> str:
    try:
        return inspect.getsource(code)
    except OSError:  # typed at a prompt
        parts = [
            (
                one.co_code.hex(),
                one.co_names,
                [c for c in one.co_consts if not isinstance(c, CodeType | frozenset)],
            )
            for one in _nested(code)
        ]
        return f"{code.co_qualname}: {parts}"


def _shown(constant: Any) -> str:
    if isinstance(constant, np.ndarray):
        return f"{constant.dtype} {constant.shape} {hashlib.sha256(constant.tobytes()).hexdigest()}"
    return repr(constant)
