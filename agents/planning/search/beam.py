"""Beam search: of the boards at each depth, go on from the best. It finds wins, never proofs."""

from typing import Any, NamedTuple

import numpy as np

from gaps_env import counting
from gaps_env.compiled import (
    BOARD,
    CELLS,
    GAP,
    Record,
    action_of,
    borrow,
    card_of,
    cell_of,
    draw,
    gap_of,
    inline,
    is_locked,
    is_won,
    kernel,
    legal_moves,
    local_array,
    local_copy,
    pop_move,
    prefetch,
    routine,
    slide,
    uint8,
    uint32,
)

from ...core.cancelling import stop_if_unwanted
from .value import SCALE, SUMS, score, sum_layout, swap_card

MAX_DEPTH = 400
NODES_PER_PLACE = 300  # what a beam through a full round costs, per unit of width
RUN_TABLE_SIZE = 13**4
_CHILDREN = 5  # room for children, per place in the beam; boards have under 3 on average
_MEMORY = 32  # least room for hashes of recent boards, likewise
_BINS = 512
_DROPPED = -(2**31)

NODE = np.dtype([("board", BOARD), ("sums", SUMS), ("unlocks", np.int64)], align=True)
CHILD = np.dtype([("hash", np.uint64), ("link", np.int32), ("score", np.int32)], align=True)
PROGRESS = np.dtype(
    [
        ("nodes", np.int64),
        ("children", np.int64),
        ("pruned", np.bool_),
        ("won", np.bool_),
        # The best board to stop at: the win, or the best of those that allow a redeal.
        ("best_worth", np.int64),
        ("best_depth", np.int64),
        ("best_link", np.int64),
    ],
    align=True,
)
BYTES_PER_PLACE = 2 * NODE.itemsize + _CHILDREN * CHILD.itemsize + 8 * _MEMORY + 4 * MAX_DEPTH + 8


class Goal(NamedTuple):
    """What a beam looks for, short of a win. The tables are indexed by `run_index`."""

    worth: np.ndarray  # int32: how good it is to stop with these runs
    steering: np.ndarray  # int32: added to the score of a board with these runs
    stop_anywhere: bool = False  # whether to consider boards on which cards can still move
    # Shuttling 2s spends depth and changes little, so without a cost it would fill the beam.
    unlock_cost: int = SCALE**2


WIN_ONLY = Goal(np.zeros(RUN_TABLE_SIZE, np.int32), np.zeros(RUN_TABLE_SIZE, np.int32))


class Beam:
    """One search, which goes a depth further at each call to `advance`."""

    def __init__(
        self, root: np.ndarray, width: int, weights: np.ndarray, goal: Goal = WIN_ONLY
    ) -> None:
        self.width, self.depth, self.size = width, 0, 1
        self._root, self._weights, self._goal = root, weights, goal
        self._layers = np.empty((2, width), NODE)
        self._children = np.empty(_CHILDREN * width + 16, CHILD)
        self._hashes = np.empty(width, np.uint64)
        self._seen = np.zeros(1 << max(13, (_MEMORY * width - 1).bit_length()), np.uint32)
        self._links = np.empty((MAX_DEPTH, width), np.int32)
        self._progress = np.zeros(1, PROGRESS)
        _plant(root, weights, self._layers[0], self._children, self._seen, self._progress)

    @property
    def nodes(self) -> int:
        return self._progress["nodes"].item()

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

    def boards_at(self, places: np.ndarray) -> np.ndarray:
        return self._layers[self.depth % 2].take(places)["board"]

    def advance(self, node_limit: int = 2**62) -> bool:
        """Go one move deeper, scoring at most `node_limit` boards in all. False once finished."""
        stop_if_unwanted()
        old, new = self._layers[self.depth % 2], self._layers[1 - self.depth % 2]
        nodes_before = self.nodes
        self.size = _advance(
            old, new, self._children, self._hashes, self._seen, self._links, self.depth,
            self._weights, *self._goal, self._progress, node_limit,
        )  # fmt: skip
        counting.boards.total += self.nodes - nodes_before
        self.depth += 1
        return self.size > 0 and self.depth < MAX_DEPTH

    def run(self, node_limit: int = 2**62) -> "Beam":
        while self.advance(node_limit):
            pass
        return self

    def best_line(self) -> list[int]:
        """The actions that lead to the win, or else to the best place to stop, if there is one."""
        return self._line(*self._progress[["best_depth", "best_link"]].item())

    def line_to(self, place: int) -> list[int]:
        """The actions that lead to a board of the present depth."""
        return self._line(self.depth, self._links[self.depth - 1, place])

    def _line(self, depth: int, link: int) -> list[int]:
        moves = np.empty(depth, np.int64)
        for earlier in reversed(range(depth)):
            moves[earlier] = link & 15
            link = self._links[earlier - 1, link >> 4] if earlier else 0
        return actions_of(self._root, moves)


def actions_of(root: np.ndarray, moves: np.ndarray) -> list[int]:
    actions = np.array(moves, np.int64)
    _to_actions(root, actions)
    return actions.tolist()


@kernel
def _to_actions(root: np.ndarray, line: np.ndarray) -> None:
    board = local_copy(root[0])
    for index, move in enumerate(line):
        line[index] = action_of(board, move)
        slide(board, gap_of(move), card_of(board, move))


@inline
def run_index(board: Record) -> int:
    """Rows count by the cards that they miss, so one table serves every board size."""
    index = 0
    for row in range(4):
        index = index * 13 + board.ranks - 1 - board.runs[row]
    return uint32(index)


_ZOBRIST = np.random.PCG64(0).random_raw((GAP, CELLS))


@inline
def _list_children(
    board: Record, digest: Any, parent: int, children: np.ndarray, count: int
) -> int:
    moves = legal_moves(board)
    while moves and count < len(children):
        move, moves = pop_move(moves)
        card, child = uint8(card_of(board, move)), children[np.uint64(count)]
        source, target = uint8(cell_of(board, card)), uint8(board.gaps[gap_of(move)])
        child.hash = digest ^ _ZOBRIST[card, source] ^ _ZOBRIST[card, target]
        child.link = parent << 4 | move
        count += 1
    return count


@inline
def _play(node: Record, move: int, weights: np.ndarray) -> None:
    board, gap = node.board, gap_of(move)
    card = card_of(board, move)
    source, target = cell_of(board, card), board.gaps[gap]
    node.unlocks += is_locked(board, source)
    swap_card(board, source, card, GAP, weights, node.sums)
    slide(board, gap, card)
    swap_card(board, target, GAP, card, weights, node.sums)


@inline
def _is_new(seen: np.ndarray, digest: Any) -> bool:
    """Hashes get overwritten and may collide. That may cost a win, but no proof rests on it."""
    slot, tag = digest & np.uint64(len(seen) - 1), uint32(digest >> np.uint64(32))
    is_new = seen[slot] != tag
    seen[slot] = tag
    return is_new


@kernel
def _plant(
    root: np.ndarray,
    weights: np.ndarray,
    layer: np.ndarray,
    children: np.ndarray,
    seen: np.ndarray,
    progress: np.ndarray,
) -> None:
    layer[0].board = root[0]
    layer[0].unlocks = 0
    sum_layout(root[0], weights, layer[0].sums)
    digest = draw(np.uint64(0), 0)
    _is_new(seen, digest)
    progress[0].children = _list_children(root[0], digest, 0, children, 0)
    progress[0].best_worth = _DROPPED


@kernel
def _advance(
    old: np.ndarray,
    new: np.ndarray,
    children: np.ndarray,
    hashes: np.ndarray,
    seen: np.ndarray,
    links: np.ndarray,
    depth: int,
    weights: np.ndarray,
    worth: np.ndarray,
    steering: np.ndarray,
    stop_anywhere: bool,
    unlock_cost: int,
    all_progress: np.ndarray,
    node_limit: int,
) -> int:
    """Score the children of the old layer, and build the new one from the best. Return its size."""
    children, seen, weights = borrow(children), borrow(seen), borrow(weights)
    progress, fresh = all_progress[0], 0
    for index in range(np.uint64(progress.children)):
        if index + 16 < progress.children:
            prefetch(seen, children[index + np.uint64(16)].hash & np.uint64(len(seen) - 1))
        children[np.uint64(fresh)] = children[index]
        fresh += _is_new(seen, children[index].hash)

    for index in range(np.uint64(fresh)):
        if progress.nodes >= node_limit:
            progress.pruned = True
            return 0
        progress.nodes += 1
        child = children[index]
        node = local_copy(old[uint32(child.link >> 4)])
        _play(node, child.link & 15, weights)
        runs = run_index(node.board)
        child.score = score(node.board, weights, node.sums) + steering[runs]
        child.score -= node.unlocks * unlock_cost
        if legal_moves(node.board) == 0:
            child.score = _DROPPED
        if child.score == _DROPPED or stop_anywhere:
            progress.won = is_won(node.board)
            if progress.won or worth[runs] > progress.best_worth:
                progress.best_worth = worth[runs]
                progress.best_depth, progress.best_link = depth + 1, child.link
            if progress.won:
                return 0

    size = _keep_best(children, fresh, len(new), progress)
    for index in range(np.uint64(size)):
        link = links[depth, index] = children[index].link
        hashes[index] = children[index].hash
        node = local_copy(old[uint32(link >> 4)])
        _play(node, link & 15, weights)
        new[index] = node
    count = 0
    for index in range(size):
        count = _list_children(new[index].board, hashes[index], index, children, count)
    progress.children = count
    progress.pruned |= count == len(children)
    return size


@routine
def _keep_best(children: np.ndarray, count: int, width: int, progress: Record) -> int:
    """Move the `width` best of the first `count` children to the front, by a histogram."""
    low, high = 2**31, _DROPPED
    for index in range(count):
        value = children[index].score
        low, high = low if value == _DROPPED else min(low, value), max(high, value)
    shift = 0
    while (high - low) >> shift >= _BINS:
        shift += 1
    bins = local_array(_BINS, np.int32)
    bins[:] = 0
    for index in range(count):
        if children[index].score != _DROPPED:
            bins[uint32((children[index].score - low) >> shift)] += 1
    last_bin, room = _BINS - 1, width
    while last_bin > 0 and bins[last_bin] < room:
        room -= bins[last_bin]
        last_bin -= 1
    kept = 0
    for index in range(count):
        value = children[index].score
        own_bin = -1 if value == _DROPPED else (value - low) >> shift
        fits = (own_bin == last_bin) & (room > 0)
        room -= fits
        children[np.uint64(kept)] = children[index]
        kept += fits | (own_bin > last_bin)
    progress.pruned |= kept == width
    return kept
