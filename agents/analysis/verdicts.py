"""A verdict for each move of a position."""

from collections.abc import Iterator, Sequence

from gaps_env import Game
from gaps_env.game import check_game

from ..planning.solver.solving import DEFAULT_MEMORY, Budget, Verdict, is_winning_line, solve


def solve_moves(
    game: Game,
    seconds: float | None = None,
    *,
    nodes: int | None = None,
    memory: int = DEFAULT_MEMORY,
) -> dict[int, Verdict]:
    """Find out, for each legal fill, whether the round can still be won after it.

    The limits hold anew for the position and for each move.

    Args:
        game: The position. It is left as it is.
        seconds: A limit on the time. With neither this nor `nodes`, it is 5 seconds.
        nodes: A limit on the boards to look at. Given alone, it makes the answer the same on every
            machine.
        memory: A limit on the solver's memory, in bytes.

    Returns:
        A verdict for each legal action but the redeal. It is `"unknown"` where a limit was reached.
    """
    check_game("solve_moves", game)
    return MoveJudge(Budget(seconds, nodes, memory)).verdicts(game)


def solve_history(budget: Budget, game: Game) -> list[dict[int, Verdict]]:
    """`solve_moves` for each position of a played game."""
    return list(map(MoveJudge(budget).verdicts, game.positions()))


class MoveJudge:
    """Judges the positions of one game in turn, and carries its proofs from each to the next."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._lines: dict[bytes, list[int]] = {}  # by `cards`: wins after the last moves judged
        self._lost: set[bytes] = set()

    def verdicts(self, game: Game, line: list[int] | None = None) -> dict[int, Verdict]:
        """`line` is a win from this position, if one is known."""
        before, line = self._solve(game) if line is None else ("winnable", line)
        self._lines = {}
        verdicts: dict[int, Verdict] = {}
        for action, after in fills(game):
            verdict: Verdict
            if before == "unwinnable":
                verdict, rest = "unwinnable", None
            elif (rest := line_after(after, action, line or ())) is not None:
                verdict = "winnable"
            else:
                verdict, rest = self._solve(after)
            if rest is not None:
                self._lines[after.cards.tobytes()] = rest
            elif verdict == "unwinnable":
                self._lost.add(after.cards.tobytes())
            verdicts[action] = verdict
        return verdicts

    def _solve(self, game: Game) -> tuple[Verdict, list[int] | None]:
        position, budget = game.cards.tobytes(), self._budget
        if position in self._lost:
            return "unwinnable", None
        if position in self._lines:
            return "winnable", self._lines[position]
        solution = solve(game, budget.seconds, nodes=budget.nodes, memory=budget.memory)
        return solution.verdict, solution.actions


def fills(game: Game) -> Iterator[tuple[int, Game]]:
    """Each legal action but the redeal, with a copy of the game after it."""
    for action in game.legal_actions():
        if action != game.rules.redeal_action:
            after = game.copy(exact=True)
            after.play(action)
            yield action, after


def line_after(after: Game, action: int, line: Sequence[int]) -> list[int] | None:
    """The rest of a winning line, if it still wins with `action` played early. Most moves do."""
    if action not in line:
        return None
    rest = list(line)
    rest.remove(action)
    return rest if is_winning_line(after, rest) else None
