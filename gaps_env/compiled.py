"""What agents may use of the engine, beside the public names.

Only compiled code, such as a `@kernel` of your own, can call the functions of the board, and they
check nothing. Start from `Game.engine_board()`. What comes from `batching` is checked.
"""

from .batching.batch import MAX_ENVS, Batch, HasStarts, Outputs, info_of, observation_space
from .batching.observer import Observer
from .batching.positions import check_cards, describe, games_from_cards, masks_of, planes_from_cards
from .batching.starts import check_starts
from .batching.threads import map_on_threads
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
from .engine.compiler.cache import cache_folder, require_cached
from .engine.compiler.intrinsics import (
    borrow,
    count_bits,
    local_array,
    local_copy,
    prefetch,
    spread,
)
from .engine.compiler.jit import Record, inline, int64, intrinsic, kernel, routine, uint8, uint32
from .engine.loops import is_shuttle
from .engine.numbering import (
    FIRST_SUIT_PLANE,
    GAP_PLANE,
    LOCKED_PLANE,
    PLANES,
    REDEALS_PLANE,
    SHUTTLE_LIMIT,
    fill_action,
)
from .engine.rounds import REDEAL, action_for
from .engine.shuffle import draw, mix
from .features.features import MOVE_FEATURES, POSITION_FEATURES
