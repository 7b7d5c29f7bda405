"""Depth-first search of every position that matters. It drops no win, so a loss is a proof."""

from collections.abc import Callable

import numpy as np

from gaps_env import counting
from gaps_env.compiled import (
    Record,
    borrow,
    cell_of,
    column_of,
    gap_of,
    inline,
    int64,
    kernel,
)

from ...core.cancelling import stop_if_unwanted
from ..floating import POSITION, float_twos, is_win, moves_of, moving_card, play, real_line
from ..reduction import DOOMED, next_move, relaxed_effort, still_asleep
from .visited import NEW, WORDS, cell_codes, copy_visits, prepare_visit, update_key, visit

SEARCHING, FOUND_WIN, EXHAUSTED, OUT_OF_MEMORY = range(4)

_FIRST_SLOTS = 1 << 12
_GROWTH = 4
_SLICE = 1 << 17  # nodes or slots between two looks at the clock

FRAME = np.dtype(
    [("position", POSITION), ("key", np.int64, WORDS), ("untried", np.int32), ("asleep", np.int32)],
    align=True,
)
PROGRESS = np.dtype([("nodes", np.int64), ("stored", np.int64), ("depth", np.int64)])


class ExhaustiveSearch:
    """A search that can be run a little at a time, within `memory` bytes.

    The root is one `BOARD`, or one `POSITION` of a search in which the 2s float.
    """

    def __init__(self, root: np.ndarray, memory: int) -> None:
        self.status = SEARCHING
        self._stack = np.zeros(min(memory // 8 // FRAME.itemsize, 1 << 18), FRAME)
        positions = self._stack["position"]
        (positions if root.dtype == POSITION else positions["board"])[0] = root[0]
        self._codes = cell_codes(positions["board"][0])
        # While the table grows, the old one and the new one both exist.
        self._most_slots = int((memory - self._stack.nbytes) / (8 * WORDS) / (1 + 1 / _GROWTH))
        slots = self._most_slots
        while slots > _GROWTH * _FIRST_SLOTS:
            slots //= _GROWTH
        self._table = np.zeros((slots, WORDS), np.int64)
        self._progress = np.zeros(1, PROGRESS)

    @property
    def nodes(self) -> int:
        return self._progress["nodes"].item()

    def run(self, node_limit: int, in_time: Callable[[], bool]) -> None:
        """Search until `node_limit` boards have been visited in all, or time is up."""
        while self.status == SEARCHING and self.nodes < node_limit and in_time():
            stop_if_unwanted()
            nodes_before = self.nodes
            self.status = _search(
                self._codes, self._table, self._stack, self._progress,
                min(node_limit, self.nodes + _SLICE),
            )  # fmt: skip
            counting.boards.total += self.nodes - nodes_before
            has_stack = self._progress["depth"].item() < len(self._stack) - 1
            may_grow = _GROWTH * len(self._table) <= self._most_slots
            if self.status == OUT_OF_MEMORY and has_stack and may_grow:
                self._grow(in_time)

    def _grow(self, in_time: Callable[[], bool]) -> None:
        table = np.zeros((_GROWTH * len(self._table), WORDS), np.int64)
        for start in range(0, len(self._table), _SLICE):
            stop_if_unwanted()
            if not in_time():
                return
            copy_visits(self._table[start : start + _SLICE], table)
        self._table, self.status = table, SEARCHING

    def path(self) -> np.ndarray:
        """The positions from the root to where the search stands."""
        return self._stack["position"][: self._progress["depth"].item() + 1]

    def winning_line(self) -> list[int]:
        return real_line(self.path())


@inline
def _branch(frame: Record, child: Record, codes: np.ndarray) -> bool:
    """Play a frame's next move in its copy `child`. Return whether it can be part of a cycle."""
    board = frame.position.board
    move = next_move(board, int64(frame.untried))
    gap, card = gap_of(move), moving_card(board, move)
    source, target = cell_of(board, card), board.gaps[gap]
    child.asleep = still_asleep(board, int64(frame.asleep), gap, card)
    update_key(child.key, codes, card, source, target)
    play(child.position, gap, card)
    frame.untried &= ~(1 << move)
    frame.asleep |= 1 << move
    return column_of(source) == column_of(target) == 1  # every cycle moves a 3 between seats


@kernel
def _search(
    codes: np.ndarray,
    table: np.ndarray,
    stack: np.ndarray,
    all_progress: np.ndarray,
    node_limit: int,
) -> int:
    codes, table, progress = borrow(codes), borrow(table), all_progress[0]
    if progress.nodes == 0:
        float_twos(stack[0].position)
        stack[0].untried = moves_of(stack[0].position)
        if is_win(stack[0].position):
            return FOUND_WIN
    while True:
        while stack[progress.depth].untried == 0:
            if progress.depth == 0:
                return EXHAUSTED
            progress.depth -= 1
        if progress.nodes >= node_limit:
            return SEARCHING
        if progress.depth + 1 == len(stack) or 5 * progress.stored >= 4 * len(table):
            return OUT_OF_MEMORY
        progress.nodes += 1
        progress.depth += 1
        stack[progress.depth] = stack[progress.depth - 1]
        frame = stack[progress.depth]
        may_cycle = _branch(stack[progress.depth - 1], frame, codes)
        moves = moves_of(frame.position)
        if moves == 0 and is_win(frame.position):
            return FOUND_WIN
        asleep = frame.asleep & moves
        awake = moves & ~asleep
        # Following a single move again costs less than remembering it.
        if awake & awake - 1 or (awake and may_cycle):
            prepare_visit(table, frame.position, frame.key)
            if relaxed_effort(frame.position, moves, asleep, True) == DOOMED:
                awake = 0
            else:
                slept = visit(table, frame.position, frame.key, asleep)
                progress.stored += slept == NEW
                if slept != NEW:  # round a cycle, what let those moves sleep may be unfinished
                    awake, asleep = awake & slept, asleep & slept
        frame.untried, frame.asleep = awake, asleep
