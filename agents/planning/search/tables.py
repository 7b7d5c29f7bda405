"""What the search has learned, which `gaps tune` rebuilds."""

import functools
import io
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gaps_env import InputError
from gaps_env.formats.files import check_format, read_limited, write_atomically

from .lanes import LANES
from .value import FEATURES, NO_WEIGHTS, SLEEPERS

SHIPPED = Path(__file__).parent / "tables.npz"
FORMAT, VERSION = "gaps-search-tables", 2
_MAX_BYTES = 1 << 20


class Tables(NamedTuple):
    weights: np.ndarray
    """int16 (FEATURES, LANES): the score that ranks boards."""
    chances: np.ndarray
    """float32 (13, 13, 13, 13): the chance to win the round after a redeal, by the cards that
    each row is missing."""


def save_tables(tables: Tables, path: Path) -> None:
    content = io.BytesIO()
    np.savez_compressed(content, format=FORMAT, version=VERSION, **tables._asdict())
    write_atomically(path, content.getvalue())


@functools.cache
def shipped_tables() -> Tables:
    return load_tables(SHIPPED)


def weights_for(root: np.ndarray) -> np.ndarray:
    """The shipped weights where they win at equal time, which is where 2s can shuttle."""
    return shipped_tables().weights if root["can_shuttle"].item() else NO_WEIGHTS


def load_tables(path: Path) -> Tables:
    try:
        with np.load(io.BytesIO(read_limited(path, _MAX_BYTES))) as file:
            header = {key: file[key].item() for key in ("format", "version")}
            version = check_format(header, FORMAT, VERSION)["version"]
            weights, chances = file["weights"], file["chances"]
    except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot load search tables from {path}: {error}") from None
    features = SLEEPERS if version == 1 else FEATURES  # Version 1 knew no sleeping moves.
    if weights.shape != (features, LANES) or chances.shape != (13,) * 4:
        raise InputError(f"the search tables in {path} have the wrong shapes")
    weights = np.pad(weights, ((0, FEATURES - features), (0, 0)))
    return Tables(np.array(weights, np.int16, order="C"), chances.astype(np.float32))
