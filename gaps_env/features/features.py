"""What the chain network sees: a vector for the position, and one for each legal move.

Each move has one line: its own chain, then the chain of each other gap once, from left to right.
The line is fixed by the position. It never branches, and it never chooses between 2s.

No feature names a suit or a row, and ranks count from both ends. So relabelled positions share
their weights, and the same weights fit every board size.
"""

from typing import Any

import numpy as np

from ..engine.board import (
    CELLS,
    GAP,
    NO_CARD,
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
    pop_move,
    row_of,
)
from ..engine.compiler.intrinsics import borrow, local_array, local_copy, view
from ..engine.compiler.jit import Record, inline, int64, kernel, routine, uint8, uint32
from .chains import (
    IS_FOLLOWER,
    LONGEST,
    NEVER,
    follow,
    is_king,
    next_card,
    padded_cell_of,
    step_moving,
    trace_feeders,
)


def _floats(names: str, **parts: object) -> np.dtype:
    return np.dtype([*((name, np.float32) for name in names.split()), *parts.items()])


# Stored weights depend on these fields, their order and their scales.
LAYOUT = _floats(
    """live_gaps gaps_after_runs gaps_behind_gaps first_column_gaps kings_at_end queens_at_end
    blocked_cards cards_behind_kings links aligned needed_in_first_column needed_behind_kings
    feeders fed_rows blocking_kings blocking_twos empty_rows full_rows won few_missing""",
    missing=(np.float32, 4),  # cards that each row lacks, fewest first
)
SUMMARY = _floats(
    "length short locks any_lock lock_soon openings kings behind_king behind_gap first_column"
)
CELL = _floats("column first last next_to_last after_run near_run row_missing right_is_gap")
MOVE = _floats(
    """is_two is_king is_queen is_jack height depth unlocks aligned overshoots
    leaves_follower joins_follower follower_blocks_run source_behind_king source_behind_gap
    anchor_taken anchor_taken_soon follower_coming follower_coming_soon clash_soon never_clashes
    rescued rescued_soon rescues""",
    source=CELL,
    target=CELL,
    own_chain=SUMMARY,
    anchor_chain=SUMMARY,  # of the gap that wants the card which this move lands behind
    follower_chain=SUMMARY,  # of the gap that wants to put this card's follower behind it
    other_chains=SUMMARY,
    after_own_chain=LAYOUT,  # these two are changes from the present layout
    after_line=LAYOUT,
)
POSITION = _floats(
    "last_round one_redeal two_redeals more_redeals stuck", layout=LAYOUT, chains=SUMMARY
)
MOVE_FEATURES, POSITION_FEATURES = MOVE.itemsize // 4, POSITION.itemsize // 4
# The array `chains` holds those of the four gaps, and two to work in.
_CHOSEN, _EARLIER_LINE, CHAINS = range(4, 7)
# Tables spare divisions. Stored weights also depend on where sums are rounded to float32.
_FLAGS = np.array([0, 1], np.float32)
_COUNTS = np.arange(LONGEST + 1)
_HALF_ROOTS, _INVERSES = np.sqrt(_COUNTS) / 2, 1 / (1 + _COUNTS)
_SOON = np.append(2 * _INVERSES[:NEVER], 0)
_SIXTHS = (_COUNTS[: SUIT + 1] / 6).astype(np.float32)
_FEW_MISSING = (8 / (8 + _COUNTS[: GAP + 1])).astype(np.float32)
_TWELFTHS = np.maximum(np.arange(-SUIT, SUIT + 1), 0) / 12  # from -SUIT on
_ALIGNED_COLUMN = np.where(_COUNTS < GAP, _COUNTS % SUIT + 1, ROW)[:CELLS].astype(np.uint8)


@kernel
def count_moves(games: np.ndarray) -> int:
    return _count_moves(games, len(games))


@routine
def _count_moves(games: np.ndarray, stop: int) -> int:
    count = 0
    for index in range(stop):
        moves = legal_moves(games[index].board)
        while moves:
            count, moves = count + 1, pop_move(moves)[1]
    return count


@kernel
def describe_games(
    games: np.ndarray,
    start: int,
    stop: int,
    whole_line: bool,
    chains: np.ndarray,
    positions: np.ndarray,
    all_moves: np.ndarray,
    owners: np.ndarray,
    actions: np.ndarray,
) -> None:
    """Describe the games from `start` to `stop`, in their own rows of the arrays."""
    chains, count = borrow(chains), _count_moves(games, start)
    for index in range(start, stop):
        board, position = games[index].board, positions[index]
        describe_position(board, games[index].redeals_left, chains, position)
        moves = legal_moves(board)
        while moves:
            move, moves = pop_move(moves)
            out = all_moves[count]
            own = describe_move(board, move, chains, out)
            _describe_change(own.board, position.layout, out.after_own_chain)
            if whole_line:
                describe_line(own, move, chains, position, all_moves[max(count - 1, 0)], out)
            owners[count], actions[count] = index, action_of(board, move)
            count += 1


@routine
def describe_position(board: Record, redeals_left: int, chains: np.ndarray, out: Record) -> None:
    """Like all that follow, this adds to a record of zeros. It leaves the gaps' `chains`."""
    out.last_round, out.one_redeal = _flag(redeals_left == 0), _flag(redeals_left == 1)
    out.two_redeals, out.more_redeals = _flag(redeals_left >= 2), _flag(redeals_left > 2)
    out.stuck = legal_moves(board) == 0
    _describe_layout(board, out.layout)
    chains[_EARLIER_LINE].board.cells[0] = NO_CARD
    for gap in range(4):
        chains[gap].board = board
        follow(chains[gap], gap, next_card(board, board.gaps[gap]), True)
        add_summary(chains[gap], 0.5, out.chains)


@inline
def chain_of(board: Record, move: int, chains: np.ndarray) -> Record:
    """A move's chain. It is the gap's own, unless the move chooses a 2."""
    gap, card = gap_of(move), card_of(board, move)
    if card == next_card(board, board.gaps[gap]):
        return chains[gap]
    chains[_CHOSEN].board = board
    follow(chains[_CHOSEN], gap, card, True)
    return chains[_CHOSEN]


@inline
def describe_move(board: Record, move: int, chains: np.ndarray, out: Record) -> Record:
    """The card, its chain and the crossings. Return the chain."""
    gap, card, own = gap_of(move), card_of(board, move), chain_of(board, move, chains)
    _describe_card(board, gap, card, out)
    add_summary(own, 1.0, out.own_chain)
    _describe_crossings(board, gap, card, own, chains, out)
    return own


@inline
def describe_line(
    own: Record, move: int, chains: np.ndarray, position: Record, earlier: Record, out: Record
) -> None:
    """What follows the move's `own` chain. `earlier` describes the move before, if there is one."""
    line = local_copy(own)
    _follow_other_gaps(line, gap_of(move), out.other_chains)
    if _is_same(line.board, chains[_EARLIER_LINE].board):  # chains often commute
        out.after_line = earlier.after_line
    else:
        _describe_change(line.board, position.layout, out.after_line)
        chains[_EARLIER_LINE].board = line.board


@inline
def _is_same(board: Record, other: Record) -> bool:
    differences = 0
    for word in range(CELLS // 8):
        differences |= view(board, np.int64)[word] ^ view(other, np.int64)[word]
    return differences == 0


@inline
def _follow_other_gaps(chain: Record, first_gap: int, out: Record) -> None:
    """A gap moves only in its own chain, so their order can be settled first."""
    board, order = chain.board, local_array(4, np.int64)
    for gap in range(4):
        order[gap] = (gap == first_gap) << 8 | place_of(board.gaps[gap]) << 2 | gap
    sort_four(order)
    for turn in range(3):
        gap = order[turn] & 3
        follow(chain, gap, next_card(board, board.gaps[gap]), False)
        add_summary(chain, 0.5, out)


@inline
def place_of(cell: int) -> int:
    """Cells in order from left to right, and then from the top down."""
    return 4 * column_of(cell) + row_of(cell)


@inline
def _describe_change(board: Record, before: Record, out: Record) -> None:
    _describe_layout(board, out)
    for index in range(np.uint64(len(view(out, np.float32)))):
        view(out, np.float32)[index] -= view(before, np.float32)[index]


@routine
def _describe_layout(board: Record, out: Record) -> None:
    """Most of the features' time goes here, so it counts in integers and avoids branches."""
    out.won = is_won(board)
    out.few_missing = _FEW_MISSING[uint8(4 * (board.ranks - 1) - board.locked)]
    _describe_gaps(board, out)
    _describe_order(board, out)
    _describe_row_ends(board, out)
    _describe_runs(board, out)


@inline
def _describe_gaps(board: Record, out: Record) -> None:
    live = after_runs = in_first_column = behind_gaps = 0
    for gap in range(4):
        cell = board.gaps[gap]
        left, is_first = left_of(board, cell), column_of(cell) == 0
        is_live = has_follower(board, left) | is_first
        live += is_live
        after_runs += is_live & is_after_run(board, cell)
        in_first_column += is_first
        behind_gaps += left == GAP
    out.live_gaps, out.gaps_after_runs = _times(live, 0.5), after_runs
    out.first_column_gaps, out.gaps_behind_gaps = in_first_column, behind_gaps


@inline
def _describe_order(board: Record, out: Record) -> None:
    """Loose cards with their follower behind them, and those whose King would end the row."""
    links = aligned = uint8(0)
    for card in range(CELLS):
        cell = padded_cell_of(board, card)
        is_link = uint8(cell - padded_cell_of(board, card - 1)) == uint8(1)
        links = uint8(links + (is_link & IS_FOLLOWER[card]))
        aligned = uint8(aligned + (uint8(cell & (ROW - 1)) == _ALIGNED_COLUMN[card]))
    last, locked_links, kings_at_end = board.ranks - 1, int64(board.locked), 0
    for row in range(4):
        locked_links -= board.runs[row] > 0
        kings_at_end += height_of(card_at(board, row * ROW + last)) == last - 1
    out.links = _times(int64(links) - locked_links, 0.25)
    out.aligned = _times(int64(aligned) - kings_at_end, 0.25)


@inline
def _describe_row_ends(board: Record, out: Record) -> None:
    last, kings, queens = board.ranks - 1, 0, 0
    blocked = behind_kings = np.float32(0)
    for index in range(4):
        end = card_at(board, index * ROW + last)
        kings += is_king(board, end)
        queens += height_of(end) == last - 2
        blocked = np.float32(blocked + _TWELFTHS[uint8(SUIT + last - 1 - height_of(end))])
        behind = height_of(card_at(board, cell_of(board, index * SUIT + last - 1) + 1))
        behind_kings = np.float32(behind_kings + _TWELFTHS[uint8(SUIT + last - behind)])
    out.kings_at_end, out.queens_at_end = kings, queens
    out.blocked_cards, out.cards_behind_kings = blocked, behind_kings


@inline
def _describe_runs(board: Record, out: Record) -> None:
    last, trail_ends, missing = board.ranks - 1, local_array(4, np.uint8), local_array(4, np.int64)
    empty = full = fed = kings = twos = in_first_column = behind_kings = 0
    for row in range(4):
        run = int64(board.runs[row])
        front, missing[row] = row * ROW + run, last - run
        empty += run == 0
        full += run == last
        trail_ends[row] = card_at(board, row * ROW + run * (run < last))  # a full row: its 2
        kings += is_king(board, int64(trail_ends[row]))
        is_begun = (run > 0) & (run < last)
        needed = cell_of(board, (left_of(board, front) + 1) * is_begun)
        in_first_column += is_begun & (column_of(needed) == 0)
        behind_kings += is_begun & is_king(board, left_of(board, needed))
    out.empty_rows, out.full_rows, out.blocking_kings = empty, full, kings
    out.needed_in_first_column, out.needed_behind_kings = in_first_column, behind_kings
    sort_four(missing)
    for row in range(4):
        out.missing[row] = _times(missing[row], 0.25)
    out.feeders = _times(trace_feeders(board, trail_ends), 0.125)
    for row in range(4):
        fed += trail_ends[row] == GAP
        twos += height_of(int64(trail_ends[row])) == 0
    out.fed_rows, out.blocking_twos = fed, twos - full


@inline
def sort_four(keys: np.ndarray) -> None:
    """With no branch."""
    a, b, c, d = int64(keys[0]), int64(keys[1]), int64(keys[2]), int64(keys[3])
    a, b, c, d = min(a, b), max(a, b), min(c, d), max(c, d)
    a, b, c, d = min(a, c), min(b, d), max(a, c), max(b, d)
    keys[0], keys[1], keys[2], keys[3] = a, min(b, c), max(b, c), d


@inline
def _flag(condition: bool) -> Any:
    """A plain conversion would compile to a branch."""
    return _FLAGS[uint8(condition)]


@inline
def _times(count: int, power_of_two: float) -> Any:
    """This is exact, so it needs no detour through float64."""
    return np.float32(count) * np.float32(power_of_two)


@inline
def add_summary(chain: Record, weight: float, out: Record) -> None:
    """`weight` is a power of two."""
    length, locks, left = uint32(chain.length), chain.locks, chain.last_left
    out.length += weight * _HALF_ROOTS[length]
    out.short += weight * _INVERSES[length]
    out.locks += _times(locks, weight / 2)
    out.any_lock += _flag(locks > 0) * np.float32(weight)
    out.lock_soon += weight * _soon(chain.first_lock)
    out.openings += _times(chain.openings, weight / 2)
    out.kings += _times(chain.kings, weight)
    out.behind_king += _flag((left != GAP) & (left != NO_CARD)) * np.float32(weight)
    out.behind_gap += _flag(left == GAP) * np.float32(weight)
    out.first_column += _flag(left == NO_CARD) * np.float32(weight)


@inline
def _soon(step: int) -> float:
    return _SOON[uint8(step)]


@inline
def _describe_cell(board: Record, cell: int, out: Record) -> None:
    column, run, last = column_of(cell), board.runs[uint8(row_of(cell))], board.ranks - 1
    out.column = _SIXTHS[uint8(last - column)]
    out.first, out.after_run = _flag(column == 0), _flag(column == run)
    out.last, out.next_to_last = _flag(column == last), _flag(column == last - 1)
    out.near_run = _INVERSES[uint8(abs(column - run))]
    out.row_missing = _SIXTHS[uint8(last - run)]
    out.right_is_gap = _flag(card_at(board, cell + 1) == GAP)


@routine
def _describe_card(board: Record, gap: int, card: int, out: Record) -> None:
    source, target = cell_of(board, card), board.gaps[gap]
    height = height_of(card)
    depth = board.ranks - 2 - height
    _describe_cell(board, source, out.source)
    _describe_cell(board, target, out.target)
    out.is_two, out.is_king = _flag(height == 0), _flag(depth == 0)
    out.is_queen, out.is_jack = _flag(depth == 1), _flag(depth == 2)
    out.height, out.depth = _SIXTHS[uint8(height)], _SIXTHS[uint8(depth)]
    out.unlocks = _flag(is_locked(board, source))
    out.aligned = _flag(column_of(target) == height + 1)
    out.overshoots = _flag(column_of(target) > height + 1)
    if depth > 0:
        out.leaves_follower = _flag(card_at(board, source + 1) == card + 1)
        out.joins_follower = _flag(card_at(board, target + 1) == card + 1)
        out.follower_blocks_run = _flag(is_after_run(board, cell_of(board, card + 1)))
    out.source_behind_king = _flag(is_king(board, left_of(board, source)))
    out.source_behind_gap = _flag(left_of(board, source) == GAP)


@routine
def _describe_crossings(
    board: Record, gap: int, card: int, own: Record, chains: np.ndarray, out: Record
) -> None:
    """How the move's chain meets the other gaps'. Only cards of adjacent rank can clash."""
    anchor = card - 1 if height_of(card) > 0 else NO_CARD
    follower = card + 1 if has_follower(board, card) else NO_CARD
    moved, rescue, rescues = 0, NEVER, 0
    for other in range(3):
        chain = chains[uint8(other + (other >= gap))]
        moved |= chain.moved
        rescue = min(rescue, step_moving(chain, own.last_left))
        rescues += step_moving(own, chain.last_left) < NEVER
        if step_moving(chain, anchor) < NEVER:
            out.anchor_taken, out.anchor_taken_soon = 1, _soon(step_moving(chain, anchor))
            add_summary(chain, 1.0, out.anchor_chain)
        if step_moving(chain, follower) < NEVER:
            out.follower_coming, out.follower_coming_soon = 1, _soon(step_moving(chain, follower))
            add_summary(chain, 1.0, out.follower_chain)
    out.rescues = rescues
    neighbours = (moved << 1) & ~TWOS | (moved & ~TWOS) >> 1
    out.rescued, out.rescued_soon = _flag(rescue < NEVER), _soon(rescue)
    clashes, first_clash = own.moved & neighbours, NEVER
    while clashes:
        clashing, clashes = pop_move(clashes)
        first_clash = min(first_clash, step_moving(own, clashing))
    out.clash_soon, out.never_clashes = _soon(first_clash), _flag(first_clash == NEVER)
