"""What the chain network sees: a vector for the position, and one for each legal move.

Each move has one line: its own chain, then the chain of each other gap once, from left to right.
The line is fixed by the position. It never branches, and it never chooses between 2s.

No feature names a suit or a row, and ranks count from both ends. So relabelled positions share
their weights, and the same weights fit every board size.
"""

import numpy as np

from .board import (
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
from .compiler.intrinsics import borrow, view
from .compiler.jit import Record, inline, int64, kernel, routine, uint8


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
# The array `chains` holds those of the four gaps, and three to work in.
_CHOSEN, _LINE, _EARLIER_LINE, CHAINS = range(4, 8)
_TWELFTHS = np.arange(SUIT + 1) / 12
_ALIGNED_COLUMN = np.arange(GAP, dtype=np.uint8) % SUIT + 1
_IS_BELOW_KING = (_ALIGNED_COLUMN < SUIT).astype(np.uint8)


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
    out.last_round, out.one_redeal = redeals_left == 0, redeals_left == 1
    out.two_redeals, out.more_redeals = redeals_left >= 2, redeals_left > 2
    out.stuck = legal_moves(board) == 0
    _describe_layout(board, out.layout)
    chains[_EARLIER_LINE].board.cells[0] = NO_CARD
    for gap in range(4):
        chains[gap].board = board
        follow(chains[gap], gap, next_card(board, gap))
        add_summary(chains[gap], 0.5, out.chains)


@inline
def chain_of(board: Record, move: int, chains: np.ndarray) -> Record:
    """A move's chain. It is the gap's own, unless the move chooses a 2."""
    gap, card = gap_of(move), card_of(board, move)
    if card == next_card(board, gap):
        return chains[gap]
    chains[_CHOSEN].board = board
    follow(chains[_CHOSEN], gap, card)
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
    line = chains[_LINE]
    line.board = own.board
    _follow_other_gaps(line, gap_of(move), out.other_chains)
    if _is_same(line.board, chains[_EARLIER_LINE].board):  # chains often commute
        out.after_line = earlier.after_line
    else:
        _describe_change(line.board, position.layout, out.after_line)
        chains[_EARLIER_LINE].board = line.board


@inline
def _is_same(board: Record, other: Record) -> bool:
    differences = uint8(0)
    for cell in range(np.uint64(CELLS)):
        differences = uint8(differences | uint8(board.cells[cell] ^ other.cells[cell]))
    return differences == 0


@inline
def _follow_other_gaps(chain: Record, first_gap: int, out: Record) -> None:
    board, done = chain.board, 1 << first_gap
    for _ in range(3):
        leftmost = 1 << 30
        for gap in range(4):
            cell = board.gaps[gap]
            place = column_of(cell) << 8 | row_of(cell) << 2 | gap
            leftmost = min(leftmost, place | (done >> gap & 1) << 29)
        gap = leftmost & 3
        done |= 1 << gap
        follow(chain, gap, next_card(board, gap))
        add_summary(chain, 0.5, out)


@inline
def _describe_change(board: Record, before: Record, out: Record) -> None:
    _describe_layout(board, out)
    for index in range(np.uint64(len(view(out, np.float32)))):
        view(out, np.float32)[index] -= view(before, np.float32)[index]


@routine
def _describe_layout(board: Record, out: Record) -> None:
    """Most of the features' time goes here, so it counts in integers and avoids branches."""
    out.won = is_won(board)
    out.few_missing = 8 / (8 + 4 * (board.ranks - 1) - board.locked)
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
    out.live_gaps, out.gaps_after_runs = live / 2, after_runs
    out.first_column_gaps, out.gaps_behind_gaps = in_first_column, behind_gaps


@inline
def _describe_order(board: Record, out: Record) -> None:
    """Loose cards with their follower behind them, and those whose King would end the row."""
    links = aligned = uint8(0)
    for card in range(np.uint64(GAP - 1)):
        follows = uint8(board.cell_of[card + np.uint64(1)] - board.cell_of[card]) == uint8(1)
        links = uint8(links + (follows & _IS_BELOW_KING[card]))
    for card in range(np.uint64(GAP)):
        aligned = uint8(aligned + (uint8(column_of(board.cell_of[card])) == _ALIGNED_COLUMN[card]))
    last, locked_links, kings_at_end = board.ranks - 1, int64(board.locked), 0
    for row in range(4):
        locked_links -= board.runs[row] > 0
        kings_at_end += height_of(card_at(board, row * ROW + last)) == last - 1
    out.links, out.aligned = (int64(links) - locked_links) / 4, (int64(aligned) - kings_at_end) / 4


@inline
def _describe_row_ends(board: Record, out: Record) -> None:
    last, kings, queens = board.ranks - 1, 0, 0
    blocked = behind_kings = np.float32(0)
    for index in range(4):
        end = card_at(board, index * ROW + last)
        kings += is_king(board, end)
        queens += height_of(end) == last - 2
        blocked = np.float32(blocked + _TWELFTHS[uint8(max(last - 1 - height_of(end), 0))])
        behind = height_of(card_at(board, cell_of(board, index * SUIT + last - 1) + 1))
        behind_kings = np.float32(behind_kings + _TWELFTHS[uint8(max(last - behind, 0))])
    out.kings_at_end, out.queens_at_end = kings, queens
    out.blocked_cards, out.cards_behind_kings = blocked, behind_kings


@inline
def _describe_runs(board: Record, out: Record) -> None:
    last = board.ranks - 1
    empty = full = fed = count = kings = twos = in_first_column = behind_kings = 0
    for row in range(4):
        run = int64(board.runs[row])
        front, longer_rows = row * ROW + run, 0
        empty += run == 0
        full += run == last
        if run < last:
            length, trail_end = feeders(board, front)
            count += length
            fed += trail_end == GAP
            twos += height_of(trail_end) == 0
            kings += is_king(board, card_at(board, front))
            needed = cell_of(board, left_of(board, front) + 1)
            in_first_column += (run > 0) & (column_of(needed) == 0)
            behind_kings += (run > 0) & is_king(board, left_of(board, needed))
        for other in range(4):
            longer_rows += 4 * board.runs[other] + other > 4 * run + row
        out.missing[uint8(longer_rows)] = (last - run) / 4
    out.empty_rows, out.full_rows, out.feeders, out.fed_rows = empty, full, count / 8, fed
    out.blocking_kings, out.blocking_twos = kings, twos
    out.needed_in_first_column, out.needed_behind_kings = in_first_column, behind_kings


@routine
def add_summary(chain: Record, weight: float, out: Record) -> None:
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
    board: Record, gap: int, card: int, own: Record, chains: np.ndarray, out: Record
) -> None:
    """How the move's chain meets the other gaps'. Only cards of adjacent rank can clash."""
    neighbours, rescue = 0, NEVER
    for other in range(4):
        chain = chains[other]
        if other == gap:
            continue
        neighbours |= (chain.moved << 1) & ~TWOS | (chain.moved & ~TWOS) >> 1
        rescue = min(rescue, step_moving(chain, own.last_left))
        out.rescues += step_moving(own, chain.last_left) < NEVER
        if height_of(card) > 0 and step_moving(chain, card - 1) < NEVER:
            out.anchor_taken, out.anchor_taken_soon = 1, _soon(step_moving(chain, card - 1))
            add_summary(chain, 1.0, out.anchor_chain)
        if not is_king(board, card) and step_moving(chain, card + 1) < NEVER:
            out.follower_coming, out.follower_coming_soon = 1, _soon(step_moving(chain, card + 1))
            add_summary(chain, 1.0, out.follower_chain)
    out.rescued, out.rescued_soon = rescue < NEVER, _soon(rescue)
    clashes, first_clash = own.moved & neighbours, NEVER
    while clashes:
        clashing, clashes = pop_move(clashes)
        first_clash = min(first_clash, own.step_of[clashing])
    out.clash_soon, out.never_clashes = _soon(first_clash), first_clash == NEVER
