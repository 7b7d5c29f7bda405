"""The limits of a variant, and how its actions and planes are numbered.

This is plain Python, so that `Rules` can use it with no compiler. The engine compiles it.
"""

from typing import Literal

RedealGaps = Literal["after_run", "random", "last_column"]
MIN_RANKS, MAX_RANKS, MAX_REDEALS = 4, 13, 8
SHUTTLE_LIMIT = 64  # in a round, under `stop_loops`
FIRST_SUIT_PLANE, GAP_PLANE, LOCKED_PLANE, REDEALS_PLANE, PLANES = 12, 16, 17, 18, 19
_MORE_TWOS = 3  # a first-column gap has an action for each 2, and any other gap has one


def fill_action(ranks: int, row: int, column: int, suit: int) -> int:
    """`suit` picks the 2 for column 0, and must be 0 elsewhere."""
    return row * (ranks + _MORE_TWOS) + suit + column + _MORE_TWOS * (column > 0)


def redeal_action(ranks: int) -> int:
    return 4 * (ranks + _MORE_TWOS)


def read_fill(ranks: int, action: int) -> tuple[int, int, int]:
    """The row, column and suit that `fill_action` was given."""
    row, slot = divmod(action, ranks + _MORE_TWOS)
    return (row, 0, slot) if slot <= _MORE_TWOS else (row, slot - _MORE_TWOS, 0)
