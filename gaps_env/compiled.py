"""What agents may use of the compiled engine. Nothing here checks its arguments or its bounds.

Start from `Game.engine_board()`. Only compiled code, such as a `@kernel` of your own, can call the
functions of the board.
"""

from .engine.board import (
    BOARD,
    CELLS,
    GAP,
    ROW,
    SUIT,
    TWOS,
    action_of,
    card_at,
    card_of,
    cell_of,
    column_of,
    gap_of,
    has_follower,
    height_of,
    is_after_run,
    is_locked,
    is_won,
    left_of,
    legal_moves,
    lowest_cards,
    make_move,
    moves_into,
    pop_move,
    row_of,
    slide,
)
from .engine.compiler.intrinsics import borrow, local_array, local_copy, prefetch, spread
from .engine.compiler.jit import Record, inline, int64, intrinsic, kernel, routine, uint8, uint32
from .engine.features import MOVE_FEATURES, POSITION_FEATURES
from .engine.numbering import fill_action
from .engine.observations import FIRST_SUIT_PLANE, GAP_PLANE, PLANES, REDEALS_PLANE
from .engine.rounds import REDEAL, action_for
from .engine.shuffle import draw, mix

__all__ = [
    "BOARD",
    "CELLS",
    "FIRST_SUIT_PLANE",
    "GAP",
    "GAP_PLANE",
    "MOVE_FEATURES",
    "PLANES",
    "POSITION_FEATURES",
    "REDEAL",
    "REDEALS_PLANE",
    "ROW",
    "SUIT",
    "TWOS",
    "Record",
    "action_for",
    "action_of",
    "borrow",
    "card_at",
    "card_of",
    "cell_of",
    "column_of",
    "draw",
    "fill_action",
    "gap_of",
    "has_follower",
    "height_of",
    "inline",
    "int64",
    "intrinsic",
    "is_after_run",
    "is_locked",
    "is_won",
    "kernel",
    "left_of",
    "legal_moves",
    "local_array",
    "local_copy",
    "lowest_cards",
    "make_move",
    "mix",
    "moves_into",
    "pop_move",
    "prefetch",
    "routine",
    "row_of",
    "slide",
    "spread",
    "uint8",
    "uint32",
]
