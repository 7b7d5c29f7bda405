"""What the chain network sees: a vector for the position, and one for each legal move.

Each move has one line: its own chain, then the chain of each other gap once, from left to right.
The line is fixed by the position. It never branches, and it never chooses between 2s.

No feature names a suit or a row, and ranks count from both ends. So relabelled positions share
their weights, and the same weights fit every board size.
"""

import numpy as np

from .board import (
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
    height_of,
    is_after_run,
    is_locked,
    is_won,
    legal_moves,
    moves_into,
    pop_move,
    row_of,
)
from .chains import (
    BEHIND_GAP,
    BEHIND_KING,
    FIRST_COLUMN,
    NEVER,
    feeders,
    follow,
    is_king,
    next_card,
    step_moving,
)
from .compiler.intrinsics import as_floats, borrow, local_copy
from .compiler.jit import Record, inline, kernel, routine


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
SCRATCH = 4  # the chains array holds the four gaps' chains, and then one to work in


@kernel
def count_moves(games: np.ndarray) -> int:
    count = 0
    for index in range(len(games)):
        moves = legal_moves(games[index].board)
        while moves:
            count, moves = count + 1, pop_move(moves)[1]
    return count


@kernel
def describe_games(
    games: np.ndarray,
    whole_line: bool,
    chains: np.ndarray,
    positions: np.ndarray,
    all_moves: np.ndarray,
    owners: np.ndarray,
    actions: np.ndarray,
) -> None:
    chains, count = borrow(chains), 0
    for index in range(len(games)):
        board, position = games[index].board, positions[index]
        moves, redeals_left = legal_moves(board), games[index].redeals_left
        position.last_round, position.one_redeal = redeals_left == 0, redeals_left == 1
        position.two_redeals, position.more_redeals = redeals_left >= 2, redeals_left > 2
        position.stuck = moves == 0
        _describe_layout(board, position.layout)
        for gap in range(4):
            follow(local_copy(board), gap, next_card(board, gap), chains[gap])
            _add_summary(chains[gap], 0.5, position.chains)
        while moves:
            move, moves = pop_move(moves)
            gap, card, out = gap_of(move), card_of(board, move), all_moves[count]
            _describe_card(board, gap, card, out)
            ahead = local_copy(board)
            follow(ahead, gap, card, chains[SCRATCH])
            _add_summary(chains[SCRATCH], 1.0, out.own_chain)
            _describe_crossings(board, gap, card, chains, out)
            _describe_change(ahead, position.layout, out.after_own_chain)
            if whole_line:
                _follow_other_gaps(ahead, gap, chains[SCRATCH], out.other_chains)
                _describe_change(ahead, position.layout, out.after_line)
            owners[count], actions[count] = index, action_of(board, move)
            count += 1


@routine
def _follow_other_gaps(board: Record, first_gap: int, chain: Record, out: Record) -> None:
    done = 1 << first_gap
    for _ in range(3):
        leftmost = 1 << 30
        for gap in range(4):
            cell = board.gaps[gap]
            if not done >> gap & 1:
                leftmost = min(leftmost, column_of(cell) << 8 | row_of(cell) << 2 | gap)
        gap = leftmost & 3
        done |= 1 << gap
        follow(board, gap, next_card(board, gap), chain)
        _add_summary(chain, 0.5, out)


@inline
def _describe_change(board: Record, before: Record, out: Record) -> None:
    _describe_layout(board, out)
    for index, value in enumerate(as_floats(before)):
        as_floats(out)[index] -= value


@routine
def _describe_layout(board: Record, out: Record) -> None:
    last = board.ranks - 1
    out.won, out.few_missing = is_won(board), 8 / (8 + 4 * last - board.locked)
    for gap in range(4):
        cell, is_live = board.gaps[gap], moves_into(board, gap) != 0
        out.live_gaps += is_live / 2
        out.gaps_after_runs += is_live and is_after_run(board, cell)
        out.first_column_gaps += column_of(cell) == 0
        out.gaps_behind_gaps += column_of(cell) > 0 and card_at(board, cell - 1) == GAP
    for suit in range(4):
        king = cell_of(board, suit * SUIT + last - 1)
        if column_of(king) < last and card_at(board, king + 1) != GAP:
            out.cards_behind_kings += (last - height_of(card_at(board, king + 1))) / 12
    for row in range(4):
        _describe_row(board, row, out)


@inline
def _describe_row(board: Record, row: int, out: Record) -> None:
    last, run = board.ranks - 1, board.runs[row]
    front, end = row * ROW + run, card_at(board, row * ROW + last)
    links = aligned = longer_rows = 0
    for cell in range(front, row * ROW + last):
        card = card_at(board, cell)
        links += (card_at(board, cell + 1) == card + 1) & (height_of(card) < last - 1)
        aligned += height_of(card) == column_of(cell) - 1  # its King would reach the last column
    out.links += links / 4
    out.aligned += aligned / 4
    out.kings_at_end += is_king(board, end)
    out.queens_at_end += height_of(end) == last - 2
    out.blocked_cards += (0 if end == GAP else last - 1 - height_of(end)) / 12
    out.empty_rows += run == 0
    out.full_rows += run == last
    if run < last:
        count, trail_end = feeders(board, front)
        out.feeders += count / 8
        out.fed_rows += trail_end == GAP
        out.blocking_kings += is_king(board, card_at(board, front))
        out.blocking_twos += height_of(trail_end) == 0
    if 0 < run < last:
        needed = cell_of(board, card_at(board, front - 1) + 1)
        if column_of(needed) == 0:
            out.needed_in_first_column += 1
        else:
            out.needed_behind_kings += is_king(board, card_at(board, needed - 1))
    for other in range(4):
        longer_rows += 4 * board.runs[other] + other > 4 * run + row
    out.missing[longer_rows] = (last - run) / 4


@routine
def _add_summary(chain: Record, weight: float, out: Record) -> None:
    out.length += weight * np.sqrt(chain.length) / 2
    out.short += weight / (1 + chain.length)
    out.locks += weight * chain.locks / 2
    out.any_lock += weight * (chain.locks > 0)
    out.lock_soon += weight * _soon(chain.first_lock)
    out.openings += weight * chain.openings / 2
    out.kings += weight * chain.kings
    out.behind_king += weight * (chain.ending == BEHIND_KING)
    out.behind_gap += weight * (chain.ending == BEHIND_GAP)
    out.first_column += weight * (chain.ending == FIRST_COLUMN)


@inline
def _soon(step: int) -> float:
    return 0.0 if step >= NEVER else 2 / (1 + step)


@routine
def _describe_cell(board: Record, cell: int, out: Record) -> None:
    column, run, last = column_of(cell), board.runs[row_of(cell)], board.ranks - 1
    out.column = (last - column) / 6
    out.first, out.last, out.next_to_last = column == 0, column == last, column == last - 1
    out.after_run = column == run
    out.near_run = 1 / (1 + abs(column - run))
    out.row_missing = (last - run) / 6
    out.right_is_gap = card_at(board, cell + 1) == GAP


@routine
def _describe_card(board: Record, gap: int, card: int, out: Record) -> None:
    source, target = cell_of(board, card), board.gaps[gap]
    height = height_of(card)
    depth = board.ranks - 2 - height
    _describe_cell(board, source, out.source)
    _describe_cell(board, target, out.target)
    out.is_two, out.is_king = height == 0, depth == 0
    out.is_queen, out.is_jack = depth == 1, depth == 2
    out.height, out.depth = height / 6, depth / 6
    out.unlocks = is_locked(board, source)
    out.aligned, out.overshoots = column_of(target) == height + 1, column_of(target) > height + 1
    if depth > 0:
        out.leaves_follower = card_at(board, source + 1) == card + 1
        out.joins_follower = card_at(board, target + 1) == card + 1
        out.follower_blocks_run = is_after_run(board, cell_of(board, card + 1))
    if column_of(source) > 0:
        out.source_behind_king = is_king(board, card_at(board, source - 1))
        out.source_behind_gap = card_at(board, source - 1) == GAP


@routine
def _describe_crossings(
    board: Record, gap: int, card: int, chains: np.ndarray, out: Record
) -> None:
    """How the move's chain meets the other gaps'. Only cards of adjacent rank can clash."""
    own, neighbours, rescue = chains[SCRATCH], 0, NEVER
    for other in range(4):
        chain = chains[other]
        if other == gap:
            continue
        neighbours |= (chain.moved << 1) & ~TWOS | (chain.moved & ~TWOS) >> 1
        rescue = min(rescue, step_moving(chain, own.last_left))
        out.rescues += step_moving(own, chain.last_left) < NEVER
        if height_of(card) > 0 and step_moving(chain, card - 1) < NEVER:
            out.anchor_taken, out.anchor_taken_soon = 1, _soon(step_moving(chain, card - 1))
            _add_summary(chain, 1.0, out.anchor_chain)
        if not is_king(board, card) and step_moving(chain, card + 1) < NEVER:
            out.follower_coming, out.follower_coming_soon = 1, _soon(step_moving(chain, card + 1))
            _add_summary(chain, 1.0, out.follower_chain)
    out.rescued, out.rescued_soon = rescue < NEVER, _soon(rescue)
    clashes, first_clash = own.moved & neighbours, NEVER
    while clashes:
        clashing, clashes = pop_move(clashes)
        first_clash = min(first_clash, own.step_of[clashing])
    out.clash_soon, out.never_clashes = _soon(first_clash), first_clash == NEVER
