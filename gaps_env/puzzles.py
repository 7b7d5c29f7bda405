"""The puzzles: one round with fixed 2s, on frozen lists of deals that are proven winnable."""

import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from .checks import InputError, check_choice, check_int
from .deals import FIRST_TRAINING_DEAL, MAX_DEAL, ORDERED_SETS
from .formats.files import check_format, write_atomically
from .rules import Rules

PUZZLE_RANKS = (5, 7, 9, 13)
PUZZLES_PER_SET = 2000
# The deals that each list is taken from, in order.
CANDIDATES = ORDERED_SETS | {"winnable": range(FIRST_TRAINING_DEAL, MAX_DEAL)}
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
    """The first deals of a set that can be won in one round with fixed 2s.

    Args:
        ranks: The size of the puzzle: 5, 7, 9 or 13.
        name: `"test"` or `"validation"`, which list 2,000 deals each. `"winnable"` lists 100,000
            training deals, or 20,000 at 13 ranks.

    Returns:
        The deals' numbers, in rising order.
    """
    name = check_choice("a set of puzzles", name, CANDIDATES)
    return _shipped_list(puzzle_rules(ranks).ranks, name)


@functools.cache
def _shipped_list(ranks: int, name: str) -> tuple[int, ...]:
    return tuple(read_lists(SHIPPED)[ranks, name].tolist())


def read_lists(path: Path) -> dict[tuple[int, str], np.ndarray]:
    lists = {}
    for entry in check_format(json.loads(path.read_bytes()), FORMAT, VERSION)["lists"]:
        is_winnable = np.unpackbits(np.frombuffer(bytes.fromhex(entry["winnable"]), np.uint8))
        lists[entry["ranks"], entry["set"]] = entry["first"] + np.flatnonzero(is_winnable)
    return lists


def write_lists(lists: Lists, path: Path) -> None:
    """Each list is a bit for every deal from its set's first on, in hexadecimal."""
    entries = []
    for (ranks, name), deals in lists.items():
        first = CANDIDATES[name].start
        bits = np.packbits(np.isin(np.arange(first, deals[-1] + 1), deals))
        entries.append({"ranks": ranks, "set": name, "first": first, "winnable": bytes(bits).hex()})
    content = {"format": FORMAT, "version": VERSION, "lists": entries}
    write_atomically(path, json.dumps(content, indent=1) + "\n")
