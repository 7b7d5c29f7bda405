"""The strongest player: exact search for a win, and beams for the best place to get stuck."""

import numpy as np

from gaps_env import Game
from gaps_env.checks import check_int
from gaps_env.deals import hash_words
from gaps_env.lines import play_legal_part

from ..by_round import PlanningAgent, with_fixed_twos
from ..floating import real_line
from ..search.beam import Beam, Goal
from ..search.redeals import StopGoals, chance_of
from ..search.tables import shipped_tables, weights_for
from .exhaustive import FOUND_WIN, SEARCHING, ExhaustiveSearch
from .shortening import shorten
from .solving import DEFAULT_MEMORY

DEFAULT_NODES = 200_000_000
MAX_NODES = 10**12

_FIRST_WIDTH, _WIDEST = 24, 24_576  # Wider beams seldom find more.
_PROOF_EFFORT = 2000  # nodes of the exhaustive searches together, for each place in a beam
_PLACES_PER_PROBE = 12
_STOP_NARROWING = 4
_SHORTENING = 10_000  # boards


class SolverAgent(PlanningAgent):
    """Thinks about a round in proportion to the risk of losing the game if it stops thinking.

    Args:
        nodes: About the most boards that it looks at in a round, when all is at stake.
    """

    def __init__(self, nodes: int = DEFAULT_NODES) -> None:
        super().__init__()
        self._nodes = check_int("nodes", nodes, 1, MAX_NODES)
        self._stop_goals = StopGoals(shipped_tables().chances)

    def find_line(self, game: Game) -> list[int]:
        line = self._search(game)
        if game.stop_loops and _is_barred(game, line):
            return self._search(with_fixed_twos(game))
        return line

    def _search(self, game: Game) -> list[int]:
        search = _Round(game, self._stop_goals.of(game))
        width = _FIRST_WIDTH
        while (win := search.deepen(width)) is None:
            # The next step costs as much as all before it.
            if search.is_finished or 2 * search.nodes > self._nodes * search.risk:
                break
            width *= 2
        self.counters["nodes"] += search.nodes
        if win is None:
            redeal = [game.rules.redeal_action] if game.redeals_left else []
            return search.line_to_stop + redeal
        return shorten(game.engine_board(), win, _SHORTENING)


def _is_barred(game: Game, line: list[int]) -> bool:
    game = game.copy(seed=0)
    return not play_legal_part(game, line) and not game.over


class _Round:
    """The searches of one round, which go further at each call to `deepen`."""

    def __init__(self, game: Game, goals: list[Goal]) -> None:
        self._game, self._root, self._goals = game, game.engine_board(), goals
        self._full = ExhaustiveSearch(self._root, DEFAULT_MEMORY // 2)
        self._proofs = [self._full]
        if self._root["can_shuttle"].item():  # most wins need no shuttle, and are found far sooner
            fixed = ExhaustiveSearch(with_fixed_twos(game).engine_board(), DEFAULT_MEMORY // 4)
            self._proofs.insert(0, fixed)
        self._other_nodes, self._best_worth = 0, -(2**31)
        self.line_to_stop: list[int] = []

    @property
    def nodes(self) -> int:
        return self._other_nodes + sum(proof.nodes for proof in self._proofs)

    @property
    def risk(self) -> float:
        """The chance of losing the game, if the round is played to the best stop so far."""
        return 1 - chance_of(self._best_worth) if self._game.redeals_left else 1.0

    @property
    def is_finished(self) -> bool:
        return self._full.status != SEARCHING and not self._goals

    def deepen(self, width: int) -> list[int] | None:
        """A winning line, if this much effort finds one."""
        for proof in self._proofs:
            if proof.status == self._full.status == SEARCHING:
                proof.run(_PROOF_EFFORT * width // len(self._proofs), lambda: True)
                if proof.status == FOUND_WIN:
                    return proof.winning_line()
        if self._full.status == SEARCHING:
            line, nodes = probe(self._root, width, width // _PLACES_PER_PROBE)
            self._other_nodes += nodes
            if line is not None:
                return line
        for goal in self._goals:
            beam = Beam(self._root, width // _STOP_NARROWING, weights_for(self._root), goal).run()
            self._other_nodes += beam.nodes
            if beam.won:
                return beam.best_line()
            if beam.best_worth > self._best_worth:
                self._best_worth, self.line_to_stop = beam.best_worth, beam.best_line()
            if not beam.pruned or width >= _WIDEST:  # no wider beam can or will do better
                self._goals = []
                break
        return None


_OPENINGS = range(3, 24)  # how deep the beam goes before a probe
_PROBE_NODES, _PROBE_MEMORY = 20_000, 10**7


def probe(root: np.ndarray, width: int, count: int) -> tuple[list[int] | None, int]:
    """A winning line if a beam or one of `count` probes finds one, and the boards looked at.

    A probe is a short exhaustive search from a board of a beam. One long search can spend all its
    time below a bad first move, and a beam loses its way in the middle of a round. Many short
    searches, each after a good opening, find hard wins far sooner.
    """
    beam, nodes = Beam(root, min(width, _WIDEST), weights_for(root)), 0
    draws = [divmod(hash_words("probe", count, index), len(_OPENINGS)) for index in range(count)]
    while beam.advance():
        places = {place % beam.size for place, opening in draws if _OPENINGS[opening] == beam.depth}
        for place in sorted(places):
            opening = beam.path_to(place).positions
            search = ExhaustiveSearch(opening[-1:], _PROBE_MEMORY)
            search.run(_PROBE_NODES, lambda: True)
            nodes += search.nodes
            if search.status == FOUND_WIN:
                line = real_line(np.concatenate([opening[:-1], search.path()]))
                return line, nodes + beam.nodes
    return beam.best_line() if beam.won else None, nodes + beam.nodes
