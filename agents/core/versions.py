"""Which code is running, for results that must come from the same."""

import functools
import hashlib
import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import gaps_env

_LIBRARIES = ("gymnasium", "numba", "numpy", "torch")
_BEHAVIOUR = (".py", ".npz", ".safetensors")  # sources, and the tables and weights that ship


@functools.cache
def code_digest() -> str:
    """Tells apart two commits with one version number, however each was installed."""
    digest = hashlib.sha256()
    for package in (Path(gaps_env.__file__).parent, Path(__file__).parents[1]):
        for path in sorted(package.rglob("[!.]*"), key=Path.as_posix):
            if path.suffix in _BEHAVIOUR:
                digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]


def versions(*more_libraries: str) -> dict[str, str]:
    found = {"gaps-env": gaps_env.__version__, "code": code_digest()}
    found["python"] = platform.python_version()
    for library in (*_LIBRARIES, *more_libraries):
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found
