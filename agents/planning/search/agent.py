"""The search agent."""

from pathlib import Path

from gaps_env import Game
from gaps_env.checks import check_bool, check_int

from ..by_round import PlanningAgent
from .beam import NODES_PER_PLACE, WIN_ONLY, Beam
from .redeals import MOST_LOCKED, redeal_goal
from .tables import load_tables, shipped_tables

DEFAULT_NODES = 5_000_000
MAX_NODES = 300_000_000
_NARROWEST, _WIDENING = 30, 4
_STEERING_SHARE = 0.1  # of the budget


class SearchAgent(PlanningAgent):
    """Looks for a win with ever wider beams, and failing that for the best place to redeal.

    `nodes` is the most boards that it looks at in a round. `tables` is a file from `gaps tune`.
    With `score=False`, the control, the learned score of every board is zero.
    """

    def __init__(
        self, nodes: int = DEFAULT_NODES, tables: str | Path | None = None, score: bool = True
    ) -> None:
        super().__init__()
        self._nodes = check_int("nodes", nodes, 1, MAX_NODES)
        self._tables = shipped_tables() if tables is None else load_tables(Path(tables))
        if not check_bool("score", score):
            self._tables = self._tables._replace(weights=0 * self._tables.weights)
        self._redeal_goal = redeal_goal(self._tables.chances)

    def find_line(self, game: Game) -> list[int]:
        root, weights, may_redeal = game.engine_board(), self._tables.weights, game.redeals_left > 0
        steered = self._redeal_goal._replace(stop_anywhere=game.rules.redeal_anytime)
        goal = steered._replace(steering=WIN_ONLY.steering) if may_redeal else MOST_LOCKED
        for_steering = int(self._nodes * _STEERING_SHARE) if may_redeal else 0
        searches = [(width, goal) for width in _widths(self._nodes - for_steering)]
        if may_redeal:
            searches.append((max(1, for_steering // NODES_PER_PLACE), steered))

        nodes_left, best_worth, best_line = self._nodes, None, []
        for width, its_goal in searches:
            reserved = for_steering if its_goal is goal else 0
            beam = Beam(root, width, weights, its_goal).run(nodes_left - reserved)
            nodes_left -= beam.nodes
            self.counters["nodes"] += beam.nodes
            if beam.won:
                return beam.best_line()
            if best_worth is None or beam.best_worth > best_worth:
                best_worth, best_line = beam.best_worth, beam.best_line()
            if not beam.pruned:  # it has seen every board that this round offers
                break
        return [*best_line, game.rules.redeal_action] if may_redeal and best_line else best_line


def _widths(nodes: int) -> list[int]:
    """Rising widths whose beams together cost about `nodes`."""
    widths = [max(1, int(nodes / NODES_PER_PLACE * (1 - 1 / _WIDENING)))]
    while widths[0] // _WIDENING >= _NARROWEST:
        widths.insert(0, widths[0] // _WIDENING)
    return widths
