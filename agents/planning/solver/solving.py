"""Whether a round can be won. Beams, which find easy wins, take turns with an exhaustive search."""

import functools
import math
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gaps_env import Game, Rules
from gaps_env.checks import check_int, check_positive
from gaps_env.game import check_game
from gaps_env.lines import play_legal_part

from ...core.clocks import off_the_clock
from ..by_round import with_fixed_twos
from ..search.beam import BYTES_PER_PLACE, Beam
from ..search.tables import weights_for
from .exhaustive import EXHAUSTED, FOUND_WIN, SEARCHING, ExhaustiveSearch
from .shortening import STEP, shorten
from .visited import WORDS, copy_visits

Verdict = Literal["winnable", "unwinnable", "unknown"]
DEFAULT_SECONDS = 5.0
DEFAULT_MEMORY = 2 * 10**9
MIN_MEMORY, MAX_MEMORY = 10**6, 64 * 10**9

_FIRST_WIDTH, _WIDENING = 50, 4
_PROOF_MEMORY, _BEAM_MEMORY = 0.8, 0.1  # shares of the budget
# Exhaustive nodes for each beam node. Narrow beams win most deals, but wide ones seldom pay.
_PROOF_EFFORT = 5
_LEAST_SHORTENING = 2000  # boards
_WON = "\n".join(f"2{suit} 3{suit} 4{suit} --" for suit in "CDHS")


@dataclass(frozen=True)
class Solution:
    """Whether a round can be won, and how."""

    verdict: Verdict
    """`winnable`, `unwinnable`, or `unknown` if the budget ran out."""
    actions: list[int] | None
    """A short winning line: empty if the game is won already, and None if there is none to play."""
    nodes: int
    """Boards that the searches looked at."""
    seconds: float
    """The time that they took."""
    barred: bool = False
    """Whether `stop_loops` bars the only win that was found. There are then no `actions`."""


class Budget:
    """With neither limit given, the time is DEFAULT_SECONDS."""

    def __init__(self, seconds: float | None, nodes: int | None, memory: int) -> None:
        if seconds is None and nodes is None:
            seconds = DEFAULT_SECONDS
        self.seconds = None if seconds is None else check_positive("seconds", seconds)
        self.nodes = None if nodes is None else check_int("nodes", nodes, 1, 2**62)
        self.memory = check_int("memory (in bytes)", memory, MIN_MEMORY, MAX_MEMORY)

    def times(self, share: float) -> "Budget":
        nodes = self.nodes and math.ceil(self.nodes * share)
        return Budget(self.seconds and self.seconds * share, nodes, self.memory)

    def less(self, seconds: float, nodes: int) -> "Budget":
        """What is left after spending this much: at the least, next to nothing."""
        return Budget(
            self.seconds and max(self.seconds - seconds, 1e-9),
            self.nodes and max(self.nodes - nodes, 1),
            self.memory,
        )


def solve(
    game: Game,
    seconds: float | None = None,
    *,
    nodes: int | None = None,
    memory: int = DEFAULT_MEMORY,
) -> Solution:
    """Can this round be won, with no redeal?

    The search stops after `seconds` or `nodes`, whichever comes first; with neither, after 5
    seconds.

    Args:
        game: The position. It is left as it is.
        seconds: The most time to search for, without compiling.
        nodes: The most boards to look at. Alone, it gives the same answer on every machine.
        memory: The most bytes to use, by default 2 GB.

    Returns:
        The verdict, a winning line if there is one, and what the search cost.
    """
    check_game("solve", game)
    budget = Budget(seconds, nodes, memory)
    if game.won:
        return Solution("winnable", [], 0, 0.0)
    load_kernels()
    solution = _Attempt(game, budget).run()
    if solution.actions is None or is_winning_line(game, solution.actions):
        return solution
    # `stop_loops` bars a shuttle that the line needs. A line with none may still be played.
    retry = _Attempt(with_fixed_twos(game), budget.less(solution.seconds, solution.nodes)).run()
    return Solution(
        "winnable",
        retry.actions,
        solution.nodes + retry.nodes,
        solution.seconds + retry.seconds,
        barred=retry.actions is None,
    )


def is_winning_line(game: Game, actions: Iterable[int]) -> bool:
    """Whether the game allows these actions, and they win it."""
    game = game.copy(exact=True)
    return play_legal_part(game, actions) and game.won


class _Attempt:
    def __init__(self, game: Game, budget: Budget) -> None:
        self._started, self._budget = time.monotonic(), budget
        self._root = game.engine_board()
        self._proof = ExhaustiveSearch(self._root, int(budget.memory * _PROOF_MEMORY))
        self._widest = int(budget.memory * _BEAM_MEMORY) // BYTES_PER_PLACE
        self._beam_nodes = 0

    def run(self) -> Solution:
        width = min(_FIRST_WIDTH, self._widest)
        while width and self._proof.status not in (FOUND_WIN, EXHAUSTED):
            line, width = self._search_beam(width)
            if line is not None:
                return self._solution("winnable", line)
            share = self._beam_nodes * _PROOF_EFFORT if width else 2**62
            self._proof.run(min(share, self._proof.nodes + self._nodes_left), self._in_time)
        if self._proof.status == FOUND_WIN:
            return self._solution("winnable", self._proof.winning_line())
        return self._solution("unwinnable" if self._proof.status == EXHAUSTED else "unknown", None)

    def _search_beam(self, width: int) -> tuple[list[int] | None, int]:
        """A winning line if this width finds one, and the next width worth trying, or 0."""
        beam = Beam(self._root, width, weights_for(self._root))
        beam.run(self._nodes_left, self._in_time)
        self._beam_nodes += beam.nodes
        if beam.won or not beam.pruned:
            return beam.best_line() if beam.won else None, 0
        # A beam that is cut short finds nothing, so the last one is sized to just fit.
        proof_effort = _PROOF_EFFORT if self._proof.status == SEARCHING else 0
        affordable = 0.9 * width * self._expected_nodes_left / (beam.nodes * (1 + proof_effort))
        wider = _WIDENING * width if affordable > 3 * _WIDENING * width else int(affordable)
        wider = min(wider, self._widest)
        return None, wider if wider > 1.2 * width else 0

    @property
    def _nodes(self) -> int:
        return self._beam_nodes + self._proof.nodes

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def _nodes_left(self) -> int:
        return (self._budget.nodes or 2**62) - self._nodes

    @property
    def _expected_nodes_left(self) -> float:
        if self._budget.nodes is not None or self._budget.seconds is None:
            return self._nodes_left
        return self._nodes * (self._budget.seconds / max(self._seconds, 1e-6) - 1)

    def _in_time(self) -> bool:
        return self._seconds < (self._budget.seconds or math.inf)

    def _solution(self, verdict: Verdict, actions: list[int] | None) -> Solution:
        if actions is not None:
            room = int(self._budget.memory * _BEAM_MEMORY) // (2 * STEP.itemsize)
            # In step with the search's own effort, so that easy boards stay quick.
            actions = shorten(self._root, actions, min(_LEAST_SHORTENING + 2 * self._nodes, room))
        return Solution(verdict, actions, self._nodes, self._seconds)


@functools.cache
@off_the_clock()
def load_kernels() -> None:
    """Load the kernels before the clock starts."""
    root = Game.deal(0, Rules()).engine_board()
    Beam(root, 1, weights_for(root)).run(1).best_line()
    ExhaustiveSearch(root, MIN_MEMORY).run(1, lambda: True)
    shorten(Game.from_text(_WON).engine_board(), [], 0)
    no_slots = np.zeros((0, WORDS), np.int64)
    copy_visits(no_slots, no_slots)
