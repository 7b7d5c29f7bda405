"""Deal numbers, the named sets of them, and seeds."""

import hashlib
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .checks import InputError, check_choice, check_int

MAX_DEAL = 2**63 - 1
FIRST_TRAINING_DEAL = 2**32
ORDERED_SETS = {"test": range(1_000_000), "validation": range(1_000_000, 2_000_000)}
# The set "winnable" holds training deals too. Which ones depends on the size of the board.
SET_NAMES = ("train", "winnable", *ORDERED_SETS)
_SPELLED_OUT = re.compile(r"\d{1,20}(:-?\d{1,20}(:-?[1-9]\d{0,19})?|(,\d{1,20})*+)")


def check_deal(deal: Any) -> int:
    return check_int("a deal number", deal, 0, MAX_DEAL)


def ordered_deals(deals: Any) -> Sequence[int] | None:
    """The checked numbers that a `deals` argument stands for, or None for a set of training."""
    if isinstance(deals, str):
        if not _SPELLED_OUT.fullmatch(deals):
            return ORDERED_SETS.get(check_choice("deals", deals, SET_NAMES))
        numbers = list(map(int, re.split("[:,]", deals)))
        deals = range(*numbers) if ":" in deals else numbers
    if isinstance(deals, np.ndarray):
        deals = deals.tolist()
    if not isinstance(deals, Sequence) or isinstance(deals, bytes):
        raise InputError(
            "deals must be 'train', 'winnable', 'test', 'validation', a range or a list, "
            f"not a {type(deals).__name__}"
        )
    if not deals:
        raise InputError("deals is empty")
    if not isinstance(deals, range):
        return [check_deal(deal) for deal in deals]
    first, last = check_deal(deals[0]), check_deal(deals[-1])
    if first == last:
        return range(first, first + 1)
    if deals[MAX_DEAL:]:
        raise InputError(f"a range of deals may hold at most {MAX_DEAL} numbers")
    return deals


def is_deals_text(text: str) -> bool:
    """Whether this names a set, or spells one out as `START:STOP` or `3,5,8`."""
    return text in SET_NAMES or _SPELLED_OUT.fullmatch(text) is not None


def deals_as_text(deals: Sequence[int]) -> str:
    if isinstance(deals, range):
        return f"{deals.start}:{deals.stop}" + (f":{deals.step}" if deals.step != 1 else "")
    return ",".join(map(str, deals))


def hash_words(*words: int | str) -> int:
    """64 bits that depend on every word, and are the same on every platform."""
    digest = hashlib.blake2b(",".join(map(str, words)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def stream_seed(seed: Any) -> int:
    """A user's seed, of any size, as the 64 bits that start a stream of deals."""
    seed = check_int("seed", seed, 0)
    return seed if seed < 2**64 else hash_words("stream", seed)


def unnumbered_key(seed: Any) -> int:
    """The shuffle key for a seed. Its top bit is set, so it is no deal's key."""
    return hash_words("shuffles", check_int("seed", seed, 0)) | 2**63


def first_entry(seed: int, count: int) -> int:
    """Where a seed starts in a list of deals: seed 0 at its start, and nearby seeds far apart."""
    stride = int(count * (math.sqrt(5) - 1) / 2)  # the golden ratio spreads any run of seeds evenly
    while math.gcd(stride, count) != 1:
        stride += 1
    return seed * stride % count
