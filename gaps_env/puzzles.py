"""The puzzles: one round with fixed 2s, on frozen lists of deals that are proven winnable."""

import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from .checks import InputError, check_choice, check_int
from .deals import ORDERED_SETS
from .formats.files import check_format, write_atomically
from .rules import Rules

PUZZLE_RANKS = (5, 7, 9, 13)
PUZZLES_PER_SET = 2000
SHIPPED = Path(__file__).with_name("puzzles.json")
FORMAT, VERSION = "gaps-puzzles", 1

Lists = Mapping[tuple[int, str], Sequence[int]]  # rising deal numbers, by ranks and set


def one_round(ranks: int) -> Rules:
    """The puzzles' rules, at any size."""
    return Rules(ranks=ranks, redeals=0, twos_move=False)


def puzzle_rules(ranks: int) -> Rules:
    if check_int("ranks", ranks, 0) not in PUZZLE_RANKS:
        raise InputError(f"puzzles have ranks of {PUZZLE_RANKS}, not {ranks}")
    return one_round(ranks)


def puzzle_deals(ranks: int, name: str) -> tuple[int, ...]:
    """The first 2,000 "test" or "validation" deals that can be won under `puzzle_rules(ranks)`."""
    key = puzzle_rules(ranks).ranks, check_choice("a set of puzzles", name, ORDERED_SETS)
    return read_lists(SHIPPED)[key]


@functools.cache
def read_lists(path: Path) -> dict[tuple[int, str], tuple[int, ...]]:
    lists = {}
    for entry in check_format(json.loads(path.read_bytes()), FORMAT, VERSION)["lists"]:
        is_winnable = np.unpackbits(np.frombuffer(bytes.fromhex(entry["winnable"]), np.uint8))
        deals = entry["first"] + np.flatnonzero(is_winnable)
        lists[entry["ranks"], entry["set"]] = tuple(deals.tolist())
    return lists


def write_lists(lists: Lists, path: Path) -> None:
    """Each list is a bit for every deal from its set's first on, in hexadecimal."""
    entries = []
    for (ranks, name), deals in lists.items():
        first = ORDERED_SETS[name].start
        bits = np.packbits(np.isin(np.arange(first, deals[-1] + 1), deals))
        entries.append({"ranks": ranks, "set": name, "first": first, "winnable": bytes(bits).hex()})
    content = {"format": FORMAT, "version": VERSION, "lists": entries}
    write_atomically(path, json.dumps(content, indent=1) + "\n")
