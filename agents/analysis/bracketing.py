"""Finding where a played round was lost.

Within a round a lost board stays lost. So proofs close in from both ends: losses from the last
position back, and wins from the first one on. Positions near the loss cost the most, and some cost
too much, so every position is given a little effort before any is given more.
"""

from collections.abc import Sequence

from gaps_env import Game

from ..planning.solver.solving import Budget, Solution, solve
from .verdicts import line_after

_FIRST_EFFORT, _MORE_EFFORT = 20_000, 4  # nodes for each position tried


class Bracket:
    """What is proved of `positions[start : end + 1]`, which make up one round."""

    def __init__(self, positions: Sequence[Game], start: int, end: int) -> None:
        self.positions, self.start, self.end = positions, start, end
        self.winnable, self.unwinnable = start - 1, end + 1  # the last, and the first
        self.line: list[int] | None = None  # a win from `winnable`
        self._barred: set[int] = set()  # `stop_loops` bars their wins, so they prove nothing.
        if positions[end].won:
            self.winnable, self.line = end, []

    @property
    def is_closed(self) -> bool:
        return self.winnable + 1 == self.unwinnable

    @property
    def undecided(self) -> list[int]:
        """The positions whose solution could narrow it."""
        return [i for i in range(self.winnable + 1, self.unwinnable) if i not in self._barred]

    def next_position(self, stride: int) -> int:
        """`stride` on from the wins, or back from the losses if negative, but not past halfway."""
        undecided = self.undecided if stride > 0 else self.undecided[::-1]
        return undecided[min(abs(stride) - 1, len(undecided) // 2)]

    def record(self, index: int, solution: Solution) -> None:
        if solution.barred:
            self._barred.add(index)
        if solution.verdict == "unwinnable":
            self.unwinnable = index
        line = solution.actions
        while line is not None:  # the same line often wins from the next position too
            self.winnable, self.line = index, line
            if self.is_closed:
                break
            index += 1
            line = line_after(self.positions[index], self.positions[index].history[-1], line)


class Prover:
    """Shares one budget among the searches of several brackets."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self._seconds, self.nodes = budget, 0.0, 0

    def narrow(self, brackets: Sequence[Bracket]) -> None:
        effort, may_gain = _FIRST_EFFORT, True
        while may_gain:
            gallops = [
                self._gallop(bracket, way, effort) for bracket in brackets for way in (-1, 1)
            ]
            effort, may_gain = effort * _MORE_EFFORT, any(gallops)

    def _gallop(self, bracket: Bracket, stride: int, effort: int) -> bool:
        """Take ever longer strides until one is too hard. Return whether more effort may help."""
        while bracket.undecided and not self._is_spent:
            index = bracket.next_position(stride)
            left = self._budget.less(self._seconds, self.nodes)
            nodes = min(effort, left.nodes or effort)
            solution = solve(bracket.positions[index], left.seconds, nodes=nodes)
            self._seconds += solution.seconds
            self.nodes += solution.nodes
            if solution.verdict == "unknown":
                return solution.nodes >= effort
            bracket.record(index, solution)
            stride *= 2
        return False

    @property
    def _is_spent(self) -> bool:
        seconds, nodes = self._budget.seconds, self._budget.nodes
        return bool((seconds and self._seconds >= seconds) or (nodes and self.nodes >= nodes))
