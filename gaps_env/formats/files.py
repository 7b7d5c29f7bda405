"""Reading users' files however they were saved, and writing files whole or not at all."""

import json
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..checks import InputError

MAX_NESTING = 16
_SECONDS_TO_REPLACE = 3


def read_limited(path: str | os.PathLike[str], limit: int) -> bytes:
    """A file's bytes. A longer file than `limit` is refused without reading the rest."""
    with open(path, "rb") as file:
        raw = file.read(limit + 1)
    if len(raw) > limit:
        raise InputError(f"{path} is larger than the limit of {limit:,} bytes")
    return raw


def decode(raw: bytes) -> str:
    """Text from UTF-8 or Windows-1252, or from whatever its byte-order mark names."""
    from bs4 import UnicodeDammit  # here, because every start would pay for it

    return UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def parse_json(text: str) -> Any:
    """`json.loads`, but deep nesting and repeated keys are refused with a plain message."""
    depth = 0
    for token in re.finditer(r'"(?:[^"\\]|\\.)*+"?|[][{}]', text, re.DOTALL):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth > MAX_NESTING:
            raise InputError(f"the JSON is nested deeper than the limit of {MAX_NESTING} levels")
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, character {error.colno}"
        raise InputError(f"the text is damaged or cut off at {place} (not valid JSON)") from None
    except ValueError:
        raise InputError("a number in the text has too many digits") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise InputError(f"the key {key[:40]!r} appears twice")
        result[key] = value
    return result


def check_format(data: Any, name: str, version: int) -> dict[str, Any]:
    """Check the `format` and `version` entries that every stored format begins with."""
    if not isinstance(data, dict) or data.get("format") != name:
        raise InputError(f'not a {name} file: it lacks "format": "{name}"')
    found = data.get("version")
    if type(found) is not int or found < 1:
        raise InputError(f"this {name} file has no valid version")
    if found > version:
        raise InputError(
            f"this {name} file has version {found}, but this gaps-env reads up to {version}; "
            "upgrade gaps-env"
        )
    return data


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Whatever goes wrong, `path` holds either what it held before or all of `content`."""
    raw = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    if os.path.exists(path) and not os.path.isfile(path):  # /dev/null or a pipe is never replaced
        Path(path).write_bytes(raw)
        return
    with replacing(path) as partial:
        partial.write_bytes(raw)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Lend a new file to write. Only if nothing goes wrong does it take the place of `path`."""
    target = Path(os.path.realpath(path))  # A link stays a link.
    partial = target.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        partial.touch(exist_ok=False)
        yield partial
        with open(partial, "ab") as file:
            os.fsync(file.fileno())
        _replace(partial, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def _replace(new: Path, old: Path) -> None:
    """Windows refuses for as long as someone is reading the old file."""
    deadline = time.monotonic() + _SECONDS_TO_REPLACE
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return os.replace(new, old)
        time.sleep(0.02)
    os.replace(new, old)
