"""Users' own agents and networks, named as `module:Name` or `file.py:Name`."""

import hashlib
import importlib.util
import os
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from gaps_env.checks import InputError

_imported_files: set[Path] = set()


def is_plugin_name(name: str) -> bool:
    module, _, attribute = name.rpartition(":")
    is_module = all(part.isidentifier() for part in module.split("."))
    return attribute.isidentifier() and (is_module or module.endswith(".py"))


def import_plugin(name: str) -> Any:
    """Import what the user named. Nothing read from a checkpoint may be passed here."""
    source, _, attribute = name.rpartition(":")
    is_file = source.endswith(".py")
    if is_file and not os.path.isfile(source):
        raise InputError(f"cannot load {name}: there is no file {source}")
    path = Path(source).resolve()
    folder = path.parent if is_file else Path.cwd()
    _refuse_shadowed_helpers(folder)
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    try:
        module = _import_file(path) if is_file else importlib.import_module(source)
    except ModuleNotFoundError as error:
        raise InputError(f"cannot load {name}: {error}") from None
    if not hasattr(module, attribute):
        raise InputError(f"cannot load {name}: {module.__file__} has no {attribute}")
    if module.__file__ is not None:
        _imported_files.add(Path(module.__file__))
        if Path(module.__file__).parent == folder:
            cloudpickle.register_pickle_by_value(module)  # workers elsewhere lack the file
    return getattr(module, attribute)


def _import_file(path: Path) -> ModuleType:
    """The module is named after its whole path, so no other `agent.py` can stand in for it."""
    name = f"gaps_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:16]}"
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(name, path)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _refuse_shadowed_helpers(folder: Path) -> None:
    """Python keeps one module of each name, so a second agent would get the first one's helper."""
    for other in {file.parent for file in _imported_files} - {folder}:
        for helper in (*folder.glob("*.py"), *folder.glob("*/__init__.py")):
            within = helper.relative_to(folder)
            loaded = sys.modules.get(within.parts[0].removesuffix(".py"))
            if getattr(loaded, "__file__", None) == str(other / within):
                raise InputError(f"{helper} and {other / within} have the same name; rename one")


def line_in_plugin(error: BaseException) -> str | None:
    """The last line of the user's own code that led to an error, here or in a worker."""
    text = "".join(traceback.format_exception(error))
    for file, line, function in reversed(re.findall(r'File "(.+)", line (\d+), in (.+)', text)):
        if Path(file) in _imported_files:
            return f"{function} in {file}, line {line}"
        if file == "<dynamic-code>":  # cloudpickle sends code to workers without its file's name
            return f"{function} in your code, line {line}"
    return None
