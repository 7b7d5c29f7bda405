"""Beam search: of the boards at each depth, go on from the best. It finds wins, never proofs.

It has the depth-first search's reductions, so it tries each plan in one order only, and drops the
boards that are doomed. A step of depth is one choice, with any moves after it that are the only
ones awake. The 2s float in a search for a win. A place to stop must be a real board, so they do not
float in a search for that.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gaps_env import counting
from gaps_env.compiled import (
    CELLS,
    GAP,
    Record,
    borrow,
    cell_of,
    column_of,
    gap_of,
    inline,
    int64,
    kernel,
    local_array,
    local_copy,
    pop_move,
    routine,
    slide,
    uint8,
    uint32,
)

from ...core.cancelling import stop_if_unwanted
from ..floating import POSITION, float_twos, is_win, moves_of, moving_card, play, real_line
from ..reduction import DOOMED, next_move, relaxed_effort, still_asleep
from .value import SCALE, SUMS, learned_score, plain_score, sum_layout, swap_card

MAX_DEPTH = 400
NODES_PER_PLACE = 420  # Most beams through a full round cost less than this for a unit of width.
RUN_TABLE_SIZE = 13**4
_CHILDREN = 4  # room for children, per place in the beam; boards have about 2 on average
_MEMORY = 32  # least room for hashes of recent boards, likewise
_BINS = 512
_SLICE = 1 << 15  # boards between two looks at the clock
_LONGEST_STEP = 24  # moves
_NO_WORTH = -(2**31)

NODE = np.dtype(
    [
        ("position", POSITION),
        ("awake", np.uint16),  # the moves that are still to be tried
        ("asleep", np.uint16),
        ("shuttles", np.int16),  # on the way here; while 2s float, those of 3s between seats
        ("effort", np.int16),  # of the relaxed game
        ("link", np.int32),  # the parent's place, and the move that was chosen there
        ("hash", np.uint64),
        ("sums", SUMS),
    ],
    align=True,
)
PROGRESS = np.dtype(
    [
        ("nodes", np.int64),
        ("depth", np.int64),
        ("size", np.int64),  # the boards that are kept at that depth
        ("pruned", np.bool_),
        ("won", np.bool_),
        # The best board to stop at: the win, or the best of those that allow a redeal.
        ("best_worth", np.int64),
        ("best_depth", np.int64),
        ("best_link", np.int64),
    ],
    align=True,
)
BYTES_PER_PLACE = _CHILDREN * (2 * NODE.itemsize + 4) + 8 * _MEMORY + 4 * MAX_DEPTH + 4


class Goal(NamedTuple):
    """What a beam looks for, short of a win. The tables are indexed by `run_index`."""

    worth: np.ndarray  # int32: how good it is to stop with these runs
    steering: np.ndarray  # int32: added to the score of a board with these runs
    must_win: bool = False  # whether to drop the boards that are seen to be lost
    stop_anywhere: bool = False  # whether to consider boards on which cards can still move
    # Shuttling 2s spends depth and changes little, so without a cost it would fill the beam.
    shuttle_cost: int = 3 * SCALE**2


_NOTHING = np.zeros(RUN_TABLE_SIZE, np.int32)
WIN_ONLY = Goal(_NOTHING, _NOTHING, must_win=True)


class Beam:
    """One search, which goes a depth further at each call to `advance`.

    Args:
        root: From `Game.engine_board`.
        width: The most boards that are kept at a depth.
        weights: Those of the learned score, or `NO_WEIGHTS` for the plain score alone.
        goal: What to look for.
    """

    def __init__(
        self, root: np.ndarray, width: int, weights: np.ndarray, goal: Goal = WIN_ONLY
    ) -> None:
        self.width = width
        self._weights, self._goal = weights, goal
        self._layers = np.empty((2, _CHILDREN * width + 16), NODE)
        self._scores = np.empty(self._layers.shape[1], np.int32)
        self._kept = np.zeros(width, np.int32)  # where each place's board is in its layer
        self._seen = np.zeros(1 << max(13, (_MEMORY * width - 1).bit_length()), np.uint32)
        self._links = np.empty((MAX_DEPTH, width), np.int32)
        self._progress = np.zeros(1, PROGRESS)
        self._root = np.zeros(1, NODE)
        _plant(root, weights, goal.must_win, self._root, self._layers[0], self._progress)
        if goal.stop_anywhere:
            missing = root["ranks"][0] - 1 - root["runs"][0]
            self._progress["best_worth"] = goal.worth.reshape((13,) * 4)[tuple(missing)]

    @property
    def nodes(self) -> int:
        return self._progress["nodes"].item()

    @property
    def depth(self) -> int:
        return self._progress["depth"].item()

    @property
    def size(self) -> int:
        return self._progress["size"].item()

    @property
    def won(self) -> bool:
        return self._progress["won"].item()

    @property
    def pruned(self) -> bool:
        """Whether a limit has ever cut a board off. If not, no wider beam would do better."""
        return self._progress["pruned"].item()

    @property
    def best_worth(self) -> int:
        return self._progress["best_worth"].item()

    def nodes_at(self, places: np.ndarray) -> np.ndarray:
        """Copies of some of the present depth's nodes."""
        return self._layers[self.depth % 2].take(self._kept[places])

    def advance(self, node_limit: int = 2**62, nodes: int = 0) -> bool:
        """Go one step deeper, and on until `nodes` more boards are made. False once finished.

        It makes at most `node_limit` boards in all.
        """
        stop_if_unwanted()
        nodes_before = self.nodes
        goes_on = _advance(
            self._layers, self._kept, self._scores, self._seen, self._links, self._weights,
            *self._goal, self._progress, node_limit, nodes_before + nodes,
        )  # fmt: skip
        counting.boards.total += self.nodes - nodes_before
        return goes_on

    def run(self, node_limit: int = 2**62, in_time: Callable[[], bool] = lambda: True) -> "Beam":
        while in_time() and self.advance(node_limit, _SLICE):
            pass
        return self

    def best_line(self) -> list[int]:
        """The actions that lead to the win, or else to the best place to stop, if there is one."""
        return real_line(self.best_path().positions)

    def best_path(self) -> "Path":
        return self._path(*self._progress[["best_depth", "best_link"]].item())

    def path_to(self, place: int) -> "Path":
        """The way to a board of the present depth."""
        return self._path(self.depth, self._links[self.depth - 1, place])

    def _path(self, depth: int, link: int) -> "Path":
        choices = np.empty(depth, np.int64)
        for earlier in reversed(range(depth)):
            choices[earlier] = link & 15
            link = self._links[earlier - 1, link >> 4] if earlier else 0
        nodes = np.empty(depth, NODE)
        positions = np.empty(1 + depth * _LONGEST_STEP, POSITION)
        goal = self._goal
        count = _replay(
            self._root, choices, self._weights, goal.must_win, goal.stop_anywhere, nodes, positions
        )
        return Path(positions[: count + 1], nodes)


class Path(NamedTuple):
    """A line through a beam."""

    positions: np.ndarray  # the root, and the one after each move
    nodes: np.ndarray  # the one at each depth, from 1 on


@inline
def run_index(board: Record) -> int:
    """Rows count by the cards that they miss, so one table serves every board size."""
    index = 0
    for row in range(4):
        index = index * 13 + board.ranks - 1 - board.runs[row]
    return uint32(index)


# For each card and cell: a hash of its standing there, and one of its sleeping move to there.
_ZOBRIST, _ZOBRIST_ASLEEP = np.random.PCG64(0).random_raw((2, GAP, CELLS))


@inline
def _hash_of(card: int, cell: int, floats: bool) -> np.uint64:
    """Where 2s float, the rows in which they stand mean nothing."""
    return _ZOBRIST[uint8(card), uint8(0 if floats and column_of(cell) == 0 else cell)]


@inline
def _put_to_sleep(node: Record, move: int) -> None:
    node.awake &= ~(1 << move)
    node.asleep |= 1 << move


@inline
def _play(node: Record, move: int, weights: np.ndarray, floats: bool) -> None:
    board, gap = node.position.board, gap_of(move)
    card = moving_card(board, move)
    source, target = cell_of(board, card), board.gaps[gap]
    asleep = still_asleep(board, int64(node.asleep), gap, card)
    node.shuttles += column_of(source) == column_of(target) and column_of(source) <= int64(floats)
    is_afloat = floats and board.can_shuttle
    node.hash ^= _hash_of(card, source, is_afloat) ^ _hash_of(card, target, is_afloat)
    if len(weights):
        swap_card(board, source, card, GAP, weights, node.sums)
    if floats:
        play(node.position, gap, card)
    else:
        slide(board, gap, card)
    if len(weights):
        swap_card(board, target, GAP, card, weights, node.sums)
    moves = moves_of(node.position)
    node.asleep = moves & asleep
    node.awake = moves & ~asleep


@inline
def _forced_move(node: Record, stop_anywhere: bool) -> int:
    """The only move that is awake, or -1. A board that may be a stop is never passed over."""
    move, others = pop_move(int64(node.awake))
    return -1 if others or stop_anywhere or not node.awake else move


@inline
def _is_new(seen: np.ndarray, node: Record) -> bool:
    """A board counts as new if other moves sleep on it, since it then has other lines to try.

    Hashes get overwritten and may collide. That may cost a win, but no proof rests on it.
    """
    board, digest, asleep = node.position.board, node.hash, int64(node.asleep)
    digest ^= _ZOBRIST[uint8(node.position.floating), CELLS - 1]  # No card is ever in that cell.
    while asleep:
        move, asleep = pop_move(asleep)
        digest ^= _ZOBRIST_ASLEEP[uint8(moving_card(board, move)), uint8(board.gaps[gap_of(move)])]
    slot, tag = digest & np.uint64(len(seen) - 1), uint32(digest >> np.uint64(32))
    is_new = seen[slot] != tag
    seen[slot] = tag
    return is_new


@inline
def _measure_effort(node: Record, must_win: bool, stop_anywhere: bool) -> None:
    """Where the game may stop at any board, none is doomed for its sleeping moves."""
    asleep = int64(node.asleep)
    moves = asleep | int64(node.awake)
    node.effort = relaxed_effort(node.position, moves, 0 if stop_anywhere else asleep, must_win)


@kernel
def _plant(
    board: np.ndarray,
    weights: np.ndarray,
    floats: bool,
    root: np.ndarray,
    layer: np.ndarray,
    progress: np.ndarray,
) -> None:
    node = root[0]
    node.position.board = board[0]
    if floats:
        float_twos(node.position)
    node.awake = moves_of(node.position)
    if len(weights):
        sum_layout(board[0], weights, node.sums)
    layer[0] = node
    progress[0].size = 1
    progress[0].best_worth = _NO_WORTH


@kernel
def _advance(
    layers: np.ndarray,
    kept: np.ndarray,
    scores: np.ndarray,
    seen: np.ndarray,
    links: np.ndarray,
    weights: np.ndarray,
    worth: np.ndarray,
    steering: np.ndarray,
    must_win: bool,
    stop_anywhere: bool,
    shuttle_cost: int,
    all_progress: np.ndarray,
    node_limit: int,
    pause: int,
) -> bool:
    progress = all_progress[0]
    goal = worth, steering, must_win, stop_anywhere, shuttle_cost
    while True:
        old, new = layers[progress.depth % 2], layers[1 - progress.depth % 2]
        count = _expand(old, kept, new, scores, seen, weights, goal, progress, node_limit)
        progress.size = _keep_best(scores, count, kept)
        progress.pruned |= progress.size < count
        for place in range(progress.size):
            links[progress.depth, place] = new[uint32(kept[place])].link
        progress.depth += 1
        if progress.size == 0 or progress.depth == MAX_DEPTH:
            progress.pruned |= progress.size > 0
            return False
        if progress.nodes >= pause:
            return True


@routine
def _expand(
    old: np.ndarray,
    kept: np.ndarray,
    new: np.ndarray,
    scores: np.ndarray,
    seen: np.ndarray,
    weights: np.ndarray,
    goal: tuple[np.ndarray, np.ndarray, bool, bool, int],
    progress: Record,
    node_limit: int,
) -> int:
    """Put the children of the kept boards into the new layer, and return their number.

    It is 0 once the search is over.
    """
    worth, steering, must_win, stop_anywhere, shuttle_cost = goal
    seen, weights = borrow(seen), borrow(weights)
    count = 0
    for place in range(progress.size):
        parent = old[uint32(kept[place])]
        while parent.awake:
            if progress.nodes >= node_limit:
                progress.pruned = True
                return 0
            if count == len(new):
                progress.pruned = True
                break
            move = next_move(parent.position.board, int64(parent.awake))
            new[uint32(count)] = parent
            _put_to_sleep(parent, move)
            child = new[uint32(count)]
            child.link = place << 4 | move
            for _ in range(min(_LONGEST_STEP, node_limit - progress.nodes)):
                progress.nodes += 1
                _play(child, move, weights, must_win)
                move = _forced_move(child, stop_anywhere)
                if move < 0:
                    break
            if move >= 0 and progress.nodes == node_limit:
                progress.pruned = True
                return 0

            runs = run_index(child.position.board)
            if stop_anywhere or child.awake | child.asleep == 0:
                progress.won = is_win(child.position)
                if progress.won or (worth[runs] > progress.best_worth and not must_win):
                    progress.best_worth = worth[runs]
                    progress.best_depth, progress.best_link = progress.depth + 1, child.link
                if progress.won:
                    return 0
            if child.awake == 0 or not _is_new(seen, child):
                continue
            _measure_effort(child, must_win, stop_anywhere)
            if child.effort == DOOMED:
                continue
            score = plain_score(child) + steering[runs] - child.shuttles * shuttle_cost
            if len(weights):
                score += learned_score(child, weights)
            scores[uint32(count)] = score
            count += 1
    return count


@routine
def _keep_best(scores: np.ndarray, count: int, kept: np.ndarray) -> int:
    """Fill `kept` with the indices of the best of the first `count` scores, by a histogram."""
    low, high = 2**31, -(2**31)
    for index in range(count):
        low, high = min(low, scores[index]), max(high, scores[index])
    shift = 0
    while (high - low) >> shift >= _BINS:
        shift += 1
    bins = local_array(_BINS, np.int32)
    bins[:] = 0
    for index in range(count):
        bins[uint32((scores[index] - low) >> shift)] += 1
    last_bin, room = _BINS - 1, len(kept)
    while last_bin > 0 and bins[last_bin] < room:
        room -= bins[last_bin]
        last_bin -= 1
    size = 0
    for index in range(count):
        own_bin = (scores[index] - low) >> shift
        fits = (own_bin == last_bin) & (room > 0)
        room -= fits
        if fits | (own_bin > last_bin):
            kept[uint32(size)] = index
            size += 1
    return size


@kernel
def _replay(
    root: np.ndarray,
    choices: np.ndarray,
    weights: np.ndarray,
    must_win: bool,
    stop_anywhere: bool,
    nodes: np.ndarray,
    positions: np.ndarray,
) -> int:
    """Follow a line as `_advance` made it, and return the number of its moves."""
    node, count = local_copy(root[0]), 0
    positions[0] = node.position
    for depth in range(len(choices)):
        move = next_move(node.position.board, int64(node.awake))
        while move != choices[depth]:
            _put_to_sleep(node, move)
            move = next_move(node.position.board, int64(node.awake))
        for _ in range(_LONGEST_STEP):
            _play(node, move, weights, must_win)
            count += 1
            positions[count] = node.position
            move = _forced_move(node, stop_anywhere)
            if move < 0:
                break
        _measure_effort(node, must_win, stop_anywhere)
        nodes[depth] = node
    return count
