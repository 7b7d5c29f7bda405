"""Users' own code, named as `module:Name` or `file.py:Name`."""

import ast
import filecmp
import hashlib
import importlib.abc
import importlib.util
import os
import re
import site
import sys
import sysconfig
import traceback
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from gaps_env import InputError

Sources = dict[str, tuple[str, bytes]]  # a module's name, its file's path and what the file holds

_FILE_PREFIX = "gaps_plugin_"
_OUR_PACKAGES = ("gaps_env", "gaps_agents")
_INSTALLED = {
    *map(Path, [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()])
}
_imported_files = {Path("<dynamic-code>")}  # cloudpickle sends code without its file's name.
_folders: set[Path] = set()
_added_to_path: set[str] = set()
_sources_at_import: dict[str, Sources] = {}


def is_plugin_name(name: str) -> bool:
    module, _, attribute = name.rpartition(":")
    is_module = all(part.isidentifier() for part in module.split("."))
    return attribute.isidentifier() and (is_module or module.endswith(".py"))


def module_name(name: str) -> str:
    """A file's module is named after its whole path, so no other `agent.py` can stand in for it."""
    source = name.rpartition(":")[0]
    if not source.endswith(".py"):
        return source
    return _FILE_PREFIX + hashlib.sha256(bytes(Path(source).resolve())).hexdigest()[:16]


def import_plugin(name: str) -> Any:
    """Import what the user named. Nothing read from a checkpoint may be passed here."""
    source, _, attribute = name.rpartition(":")
    is_file = source.endswith(".py")
    if is_file and not os.path.isfile(source):
        raise InputError(f"cannot load {name}: there is no file {source}")
    path = Path(source).resolve()
    folder = path.parent if is_file else Path.cwd()
    _refuse_shadowed_helpers(folder)
    _folders.add(folder)
    _put_on_path(str(folder))
    importlib.invalidate_caches()
    module = _import_file(module_name(name), path) if is_file else _import_module(source, name)
    file = getattr(module, "__file__", None)
    if not hasattr(module, attribute):
        raise InputError(f"cannot load {name}: {file or source} has no {attribute}")
    if file is not None and Path(file).parent == folder:
        cloudpickle.register_pickle_by_value(module)  # so that a saved copy needs no such file
    return getattr(module, attribute)


def _put_on_path(folder: str) -> None:
    """It comes before the folders of earlier plugins, whose helpers may have the same names."""
    if folder in sys.path and folder not in _added_to_path:
        return
    earlier = [entry for entry in sys.path if entry in _added_to_path and entry != folder]
    _added_to_path.add(folder)
    sys.path[:] = [*(entry for entry in sys.path if entry not in _added_to_path), folder, *earlier]


def _import_module(source: str, name: str) -> ModuleType:
    """Only a missing `source` is a wrong name. An import that fails inside it is its own bug."""
    parts = source.split(".")
    for end in range(1, len(parts) + 1):
        part = ".".join(parts[:end])
        if part in sys.modules:
            file = getattr(sys.modules[part], "__file__", None)
        elif spec := _find_spec(part):
            file = spec.origin
        else:
            raise InputError(f"cannot load {name}: No module named {part!r}")
        if file is not None:
            _imported_files.add(Path(file))
        module = importlib.import_module(part)
    return module


def _find_spec(name: str) -> ModuleSpec | None:
    try:
        return importlib.util.find_spec(name)
    except ModuleNotFoundError:  # its parent is no package
        return None


def _import_file(name: str, path: Path) -> ModuleType:
    """An edited file is imported again, so that what runs is what a run copies and compares."""
    _imported_files.add(path)
    earlier = _sources_at_import.get(name, {})
    if any(_was_edited(module, source) for module, (_, source) in earlier.items()):
        for module in earlier:
            sys.modules.pop(module, None)
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(name, path)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            # Python's cache of bytecode misses an edit that is made within a second.
            exec(spec.loader.source_to_code(path.read_bytes(), path), vars(sys.modules[name]))
            _sources_at_import[name] = sources_of(name)
            _refuse_stand_ins(path, _sources_at_import[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _was_edited(module: str, source: bytes) -> bool:
    path = Path(getattr(sys.modules.get(module), "__file__", ""))
    return path.is_file() and path.read_bytes() != source


def _refuse_shadowed_helpers(folder: Path) -> None:
    """Python keeps one module of each name, so a second agent would get the first one's helper."""
    if _folders <= {folder}:
        return
    helpers = (*folder.glob("*.py"), *folder.glob("*/__init__.py"))
    for module, (file, source) in users_sources().items():
        other = _root_of(module, file)
        if other == folder:
            continue
        for helper in helpers:
            within = helper.relative_to(folder)
            name = within.parts[0].removesuffix(".py")
            if (other / within).exists() and (name == module or _will_import(source, name)):
                raise _clash(helper, other / within)


def _refuse_stand_ins(plugin: Path, sources: Sources) -> None:
    """A folder that was on the path already, such as the script's, comes before the plugin's."""
    for name in {name for _, source in sources.values() for name in _imported_names(source)}:
        own = PathFinder.find_spec(name, [str(plugin.parent)])
        if own is None or own.origin is None or own.origin == str(plugin):
            continue
        used = getattr(_find_spec(name), "origin", None)
        if used and is_users_file(used) and not _is_same_module(own.origin, used):
            raise _clash(own.origin, used)


def _is_same_module(file: str, other: str) -> bool:
    """A copy, such as a run's, is as good as the original. One file cannot vouch for a package."""
    if file.endswith("__init__.py"):
        return os.path.samefile(file, other)
    return filecmp.cmp(file, other, shallow=False)


def _clash(one: Path | str, other: Path | str) -> InputError:
    return InputError(f"{one} and {other} have the same name; rename one")


def _will_import(source: bytes, name: str) -> bool:
    """Whether an import of that name has yet to run, as one inside a function may."""
    return name not in sys.modules and name in _imported_names(source)


def _imported_names(source: bytes) -> set[str]:
    """The top-level modules that a source imports, whether or not those lines have run."""
    names = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(aliases):
                names += [alias.name for alias in aliases]
            case ast.ImportFrom(str(name), level=0):
                names.append(name)
            case ast.Call(function, [ast.Constant(str(name)), *_]):
                if ast.unparse(function).endswith("import_module"):
                    names.append(name)
    return {name.partition(".")[0] for name in names}


def is_from_users_code(error: BaseException | None) -> bool:
    """Whether an error, or its cause, came through the user's code. A worker says so itself."""
    if error is None:
        return False
    files = {Path(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(error.__traceback__)}
    is_said = getattr(error, "is_from_users_code", False)
    return is_said or not files.isdisjoint(_imported_files) or is_from_users_code(error.__cause__)


def is_users_module(name: str | None) -> bool:
    """Whether it is a script, a notebook or a file outside Python's and our own folders."""
    file = getattr(sys.modules.get(name or ""), "__file__", None)
    if name == "__main__" or not isinstance(file, str):
        return name == "__main__"
    return str(name).partition(".")[0] not in _OUR_PACKAGES and is_users_file(file)


def is_users_file(file: str) -> bool:
    return file.endswith(".py") and _INSTALLED.isdisjoint(Path(file).parents)


def users_sources(*more_folders: Path) -> Sources:
    """The plugins, and what they imported from their folders."""
    sources = {}
    folders = {*_folders, *more_folders}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(file, str) or not file.endswith(".py"):
            continue
        is_own = name.partition(".")[0] in (*_OUR_PACKAGES, "__main__", "__mp_main__")
        if not is_own and _root_of(name, file) in folders and os.path.isfile(file):
            sources[name] = file, Path(file).read_bytes()
    return sources


def _root_of(name: str, file: str) -> Path:
    """The folder from which a module is imported."""
    return Path(file.removesuffix(os.path.normpath(_short_path(name, file))))


def sources_of(module: str) -> Sources:
    """A module's source, and that of the user's modules which it imports, however indirectly.

    Names in import statements and in strings count, so the other plugins in use make no difference.
    The paths are from the folder of imports.
    """
    file = getattr(sys.modules.get(module), "__file__", None)
    if not isinstance(file, str) or not file.endswith(".py") or not os.path.isfile(file):
        return {}
    sources = users_sources(_root_of(module, file)) if is_users_module(module) else {}
    sources[module] = file, Path(file).read_bytes()
    reached = [module]
    for name in reached:
        words = set(name.split("."))
        for node in ast.walk(ast.parse(sources[name][1])):
            if isinstance(node, ast.alias | ast.ImportFrom | ast.Constant):
                texts = (str(getattr(node, part, "")) for part in ("name", "module", "value"))
                words.update(word for text in texts for word in re.split(r"[.:]", text))
        reached += [
            other
            for other in sorted(sources)
            if other not in reached and set(other.split(".")) <= words
        ]
    return {name: (_short_path(name, sources[name][0]), sources[name][1]) for name in reached}


def _short_path(name: str, file: str) -> str:
    depth = name.count(".") + file.endswith("__init__.py")
    return "/".join(Path(file).parts[-depth - 1 :])


def provide_sources(sources: Sources) -> None:
    """Let a worker import the user's modules, whether or not its machine has their files."""
    _imported_files.update(Path(file) for file, _ in sources.values())
    sys.meta_path.insert(0, _SourceImporter(sources))


class _SourceImporter(importlib.abc.SourceLoader):
    def __init__(self, sources: Sources) -> None:
        self._sources = sources

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        return importlib.util.spec_from_loader(name, self) if name in self._sources else None

    def get_filename(self, name: str) -> str:
        return self._sources[name][0]

    def get_data(self, path: str) -> bytes:
        shipped = dict(self._sources.values())
        return shipped[path] if path in shipped else Path(path).read_bytes()
