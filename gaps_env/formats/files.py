"""Reading users' files however they were saved, and writing files whole or not at all."""

import codecs
import json
import os
import re
import secrets
from pathlib import Path
from typing import Any

from ..checks import InputError

MAX_NESTING = 16
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_limited(path: str | os.PathLike[str], limit: int) -> bytes:
    """A file's bytes. A longer file than `limit` is refused without reading the rest."""
    with open(path, "rb") as file:
        raw = file.read(limit + 1)
    if len(raw) > limit:
        raise InputError(f"{path} is larger than the limit of {limit:,} bytes")
    return raw


def decode(raw: bytes) -> str:
    """Text from UTF-8, UTF-16 or UTF-32, with or without a mark, or else Windows-1252."""
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if raw.startswith(mark)), None)
    if encoding is None and 4 * raw.count(0) > len(raw):
        order = "le" if raw[1::2].count(0) > raw[::2].count(0) else "be"
        encoding = f"utf-{32 if raw.count(0) > 0.6 * len(raw) else 16}-{order}"
    try:
        text = raw.decode(encoding or "utf-8")
    except UnicodeDecodeError:
        text = raw.decode(encoding or "cp1252", errors="replace")
    return text.lstrip("\ufeff").rstrip("\x1a\0")


def parse_json(text: str) -> Any:
    """`json.loads`, but deep nesting and repeated keys are refused with a plain message."""
    depth = 0
    for token in re.finditer(r'"(?:[^"\\]|\\.)*+"?|[][{}]', text, re.DOTALL):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth > MAX_NESTING:
            raise InputError(f"the JSON is nested deeper than the limit of {MAX_NESTING} levels")
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error}") from None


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
    path = Path(path)
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        with open(partial, "xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)
