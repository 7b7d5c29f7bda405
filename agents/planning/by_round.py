"""Agents that plan one round at a time, and so never need a future shuffle."""

from abc import ABC, abstractmethod
from dataclasses import replace

from gaps_env import Game
from gaps_env.lines import play_legal_part
from gaps_env.options import STEP_LIMIT

from ..core.baselines import GreedyAgent
from ..core.interface import require_unfinished


class PlanningAgent(ABC):
    """Follows a line for as long as the game does, and then plans another."""

    def __init__(self) -> None:
        self.counters = {"nodes": 0}
        self._plan: dict[object, int] = {}

    @abstractmethod
    def find_line(self, game: Game) -> list[int]:
        """The actions to play from here, up to a redeal at the latest."""

    def reset(self, seed: int | None = None) -> None:
        self._plan = {}

    def act(self, game: Game) -> int:
        require_unfinished(game)
        legal = game.legal_actions()
        if len(legal) == 1:
            return legal[0]
        position = _position(game)
        if self._plan.get(position) not in legal:
            self._plan = _by_position(game, self.find_line(game))
        if self._plan.get(position) not in legal:  # A new search at each move would overspend.
            self._plan = _by_position(game, _greedy_line(game))
        return self._plan[position]


def with_fixed_twos(game: Game) -> Game:
    """The position in a smaller game, without shuttles, whose wins are wins in this one too."""
    return Game.from_cards(game.cards, replace(game.rules, twos_move=False))


def _greedy_line(game: Game) -> list[int]:
    """Its ties always go the same way, so that a search's games repeat with no seed."""
    agent = GreedyAgent()
    agent.reset(0)
    ahead = game.copy(seed=0)
    line: list[int] = []
    while not ahead.over and ahead.redeals_left == game.redeals_left and len(line) < STEP_LIMIT:
        line.append(agent.act(ahead))
        ahead.play(line[-1])
    return line


def _position(game: Game) -> object:
    return game.rules, game.redeals_left, game.grid.tobytes()


def _by_position(game: Game, line: list[int]) -> dict[object, int]:
    plan, ahead = {}, game.copy(seed=0)
    for action in line:
        position = _position(ahead)
        # The last round may end before it is stuck, and `stop_loops` may bar a shuttle.
        if not play_legal_part(ahead, [action]):
            break
        plan[position] = action
    return plan
