"""The `features` observation: the position's features, then a slot for each legal fill.

Its layout is frozen with `GapsFeatures-v0`. Slots hold the fills from the leftmost gap on, then
those that bring a 2 to the first column, and then the shuttles. The redeal has the last slot.
"""

import numpy as np

from ..engine.board import (
    action_of,
    card_of,
    cell_of,
    column_of,
    gap_of,
    legal_moves,
    pop_move,
    redeal_action,
)
from ..engine.compiler.intrinsics import borrow, local_array, local_copy, prefetch, view
from ..engine.compiler.jit import Record, atomic_kernel, inline, int64, kernel, routine
from ..engine.episodes import take_stretch
from ..engine.loops import is_shuttle, shuttles_of
from ..engine.numbering import SHUTTLE_LIMIT
from ..engine.rounds import PLAYING, REDEAL
from .chains import CHAIN
from .features import (
    CHAINS,
    LAYOUT,
    MOVE,
    MOVE_FEATURES,
    POSITION,
    POSITION_FEATURES,
    SUMMARY,
    add_summary,
    chain_of,
    describe_line,
    describe_move,
    describe_position,
    place_of,
    sort_four,
)

SLOTS, _FULL_SLOTS = REDEAL + 1, 6
# A slot starts with 1 if it is in use. Only moves of 2s come after the full slots, and seldom.
# They leave out the layout after the move's own chain, which would take a third more time.
_LAYOUT = LAYOUT.itemsize // 4
_FULL = 1 + MOVE_FEATURES - _LAYOUT
_BRIEF = 2 + SUMMARY.itemsize // 4  # whether the move is a shuttle, and its own chain
_FIRST_BRIEF = POSITION_FEATURES + _FULL_SLOTS * _FULL
FEATURES = _FIRST_BRIEF + (REDEAL - _FULL_SLOTS) * _BRIEF


@routine
def _fill_slots(game: Record, board: Record, slots: np.ndarray) -> int:
    """List the legal fills as moves on `board`, a copy of the game's, and return their number."""
    sort_four(board.gaps)  # in reading order, so that sums do not round as the past has it
    count, moves = 0, legal_moves(board) * (game.status == PLAYING)
    if game.shuttles >= SHUTTLE_LIMIT:
        moves &= ~shuttles_of(board)
    for gap in range(4):
        cell = board.gaps[gap]
        is_plain = (moves >> 4 * gap) & (column_of(cell) > 0)
        slots[gap] = (1 - is_plain) << 30 | place_of(cell) << 10 | 4 * gap
        count, moves = count + is_plain, moves & ~(is_plain << 4 * gap)
    sort_four(slots)
    while moves:  # those of 2s
        move, moves = pop_move(moves)
        target, source = board.gaps[gap_of(move)], cell_of(board, card_of(board, move))
        kind = 1 + is_shuttle(board, move)
        key = (kind << 12 | place_of(target) << 6 | place_of(source)) << 4 | move
        for earlier in range(count):
            slots[earlier], key = min(slots[earlier], key), max(slots[earlier], key)
        slots[count] = key
        count += 1
    for slot in range(REDEAL):
        slots[slot] &= 15
    return count


@inline
def _marks_redeal(game: Record) -> bool:
    return game.moves == 0 or game.moves >> REDEAL != 0


@inline
def _write_mask(game: Record, out: np.ndarray) -> None:
    count = 0
    for move in range(REDEAL):
        count += game.moves >> move & 1
    for slot in range(REDEAL):
        out[slot] = slot < count
    out[REDEAL] = _marks_redeal(game)


@atomic_kernel
def write_slot_masks(games: np.ndarray, masks: np.ndarray) -> None:
    for index in range(len(games)):
        _write_mask(games[index], borrow(masks)[index])


@atomic_kernel
def read_slots(games: np.ndarray, choices: np.ndarray, actions: np.ndarray) -> None:
    """Turn each game's row of `choices` into actions. An unused slot stands for a legal move."""
    slots = local_array(SLOTS, np.int64)
    for index in range(len(games)):
        game, board = games[index], local_copy(games[index].board)
        count, has_redeal = _fill_slots(game, board, slots), _marks_redeal(game)
        for column in range(choices.shape[1]):
            choice = int64(choices[index, column])
            # By way of 3, a choice seldom changes its meaning with the count, which helps learners.
            slot = choice if choice < count else choice % 3 % (count + has_redeal)
            slot = count if choice == REDEAL and has_redeal else slot
            is_fill = slot < count
            actions[index, column] = (
                action_of(board, slots[slot]) if is_fill else redeal_action(board)
            )


def slot_actions_of(games: np.ndarray) -> np.ndarray:
    """`int64 (games, slots)`: the action that each slot stands for."""
    choices = np.tile(np.arange(SLOTS, dtype=np.uint8), (len(games), 1))
    read_slots(games, choices, choices)
    return choices.astype(np.int64)


@kernel
def write_features(
    games: np.ndarray,
    chosen: np.ndarray,
    observations: np.ndarray,
    masks: np.ndarray,
    taken: np.ndarray,
    spare: int,
) -> None:
    """Describe the chosen games. Threads share the counter `taken`, as in `step_many`."""
    chains, positions, moves = np.zeros(CHAINS, CHAIN), np.zeros(1, POSITION), np.zeros(2, MOVE)
    while True:
        start, stop = take_stretch(taken, len(chosen), spare)
        if start >= stop:
            break
        for index in chosen[start:stop]:
            _describe(
                games[index],
                borrow(chains),
                positions[0],
                borrow(moves),
                borrow(observations)[index],
            )
            _write_mask(games[index], borrow(masks)[index])


@routine
def _describe(
    game: Record, chains: np.ndarray, position: Record, moves: np.ndarray, out: np.ndarray
) -> None:
    board, slots = local_copy(game.board), local_array(SLOTS, np.int64)
    count = _fill_slots(game, board, slots)
    _clear(view(position, np.float32))
    _prefetch(out, 0, FEATURES // 2)
    describe_position(board, game.redeals_left, chains, position)
    _prefetch(out, FEATURES // 2, FEATURES)
    _put(view(position, np.float32), out, 0)
    for slot in range(min(count, _FULL_SLOTS)):
        move, earlier, start = moves[slot & 1], moves[~slot & 1], POSITION_FEATURES + slot * _FULL
        _clear(view(move, np.float32))
        own = describe_move(board, slots[slot], chains, move)
        describe_line(own, slots[slot], chains, position, earlier, move)
        out[start] = 1
        _put(view(move, np.float32)[: -2 * _LAYOUT], out, start + 1)
        _put(view(move.after_line, np.float32), out, start + _FULL - _LAYOUT)
    _clear(out[POSITION_FEATURES + min(count, _FULL_SLOTS) * _FULL :])
    for slot in range(_FULL_SLOTS, count):
        start, summary = _FIRST_BRIEF + (slot - _FULL_SLOTS) * _BRIEF, moves[0].own_chain
        _clear(view(summary, np.float32))
        add_summary(chain_of(board, slots[slot], chains), 1.0, summary)
        out[start], out[start + 1] = 1, is_shuttle(board, slots[slot])
        _put(view(summary, np.float32), out, start + 2)


@inline
def _prefetch(out: np.ndarray, start: int, stop: int) -> None:
    """A batch's observations outgrow the cache, so they are fetched while the chains are played."""
    for index in range(start, stop, 16):
        prefetch(out, index)


@inline
def _clear(values: np.ndarray) -> None:
    for index in range(np.uint64(len(values))):
        values[index] = 0


@inline
def _put(values: np.ndarray, out: np.ndarray, start: int) -> None:
    for index in range(np.uint64(len(values))):
        out[np.uint64(start) + index] = values[index]
