"""The search agent."""

from pathlib import Path

from gaps_env import Game
from gaps_env.checks import check_bool, check_int

from ..by_round import PlanningAgent
from .beam import NODES_PER_PLACE, WIN_ONLY, Beam, Goal
from .redeals import StopGoals
from .tables import load_tables, shipped_tables, weights_for
from .value import NO_WEIGHTS

DEFAULT_NODES = 5_000_000
MAX_NODES = 300_000_000
_NARROWEST = 20
_WIDENING = 3
# Shares of the budget, with 0, 1 and more redeals left. A redeal makes a missed win cost less.
_SHARES_TO_WIN = (0.98, 0.7, 0.45)
_SHARES_TO_STOP = (0.02, 0.1, 0.06)
_LEAST_TO_STOP = 20_000  # With a small budget, a good stop is worth more than a try for a win.


class SearchAgent(PlanningAgent):
    """Looks for a win with ever wider beams, and failing that for the best place to redeal.

    Args:
        nodes: The most boards that it looks at in a round. It spends that many only in the last.
        tables: A file from `gaps tune`, or None for the shipped tables.
        score: Whether to add the learned score to the plain one. False is the control. With None,
            it is added if `tables` is given, and otherwise where it wins at equal time.
    """

    def __init__(
        self,
        nodes: int = DEFAULT_NODES,
        tables: str | Path | None = None,
        score: bool | None = None,
    ) -> None:
        super().__init__()
        self._nodes = check_int("nodes", nodes, 1, MAX_NODES)
        loaded = shipped_tables() if tables is None else load_tables(Path(tables))
        self._weights = None if tables is None else loaded.weights
        if score is not None:
            self._weights = loaded.weights if check_bool("score", score) else NO_WEIGHTS
        self._stop_goals = StopGoals(loaded.chances)

    def find_line(self, game: Game) -> list[int]:
        redeals = min(game.redeals_left, 2)
        to_stop = int(self._nodes * _SHARES_TO_STOP[redeals])
        if redeals:
            to_stop = max(to_stop, min(self._nodes // 2, _LEAST_TO_STOP))
        nodes_left = min(int(self._nodes * _SHARES_TO_WIN[redeals]), self._nodes - to_stop)
        for width in _widths(nodes_left):
            beam = self._search(game, width, WIN_ONLY, nodes_left)
            nodes_left -= beam.nodes
            if beam.won:
                return beam.best_line()
            if not beam.pruned:  # No wider beam would find more.
                break

        goals = self._stop_goals.of(game)
        nodes = to_stop // len(goals)
        width = max(1, nodes // NODES_PER_PLACE)
        beams = [self._search(game, width, goal, nodes) for goal in goals]
        best = max(beams, key=lambda beam: (beam.won, beam.best_worth))
        line = best.best_line()
        return [*line, game.rules.redeal_action] if redeals and not best.won else line

    def _search(self, game: Game, width: int, goal: Goal, nodes: int) -> Beam:
        root = game.engine_board()
        weights = weights_for(root) if self._weights is None else self._weights
        beam = Beam(root, width, weights, goal).run(nodes)
        self.counters["nodes"] += beam.nodes
        return beam


def _widths(nodes: int) -> list[int]:
    """Rising widths whose beams together cost about `nodes`."""
    widths = [max(1, int(nodes / NODES_PER_PLACE * (1 - 1 / _WIDENING)))]
    while widths[0] // _WIDENING >= _NARROWEST:
        widths.insert(0, widths[0] // _WIDENING)
    return widths
