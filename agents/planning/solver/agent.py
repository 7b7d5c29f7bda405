"""The strongest player: exact search for a win, and beams for the best place to get stuck."""

import numpy as np

from gaps_env import Game
from gaps_env.checks import check_int
from gaps_env.deals import hash_words
from gaps_env.lines import play_legal_part

from ..by_round import PlanningAgent
from ..search.beam import Beam, Goal
from ..search.redeals import MOST_LOCKED, chance_of, redeal_goal
from ..search.tables import shipped_tables
from .exhaustive import FOUND_WIN, SEARCHING, ExhaustiveSearch
from .shortening import shorten
from .solving import DEFAULT_MEMORY, with_fixed_twos

DEFAULT_NODES = 200_000_000
MAX_NODES = 10**12

_FIRST_WIDTH, _WIDEST = 25, 6400  # wider beams seldom find a better stop
_PROOF_EFFORT = 2000  # nodes of the exhaustive searches together, for each place in a beam
_PLACES_PER_PROBE = 12
_STEERING = (0, 10)  # one beam goes as far as it can, and the other looks for an early stop
_SHORTENING = 10_000  # boards

# The tables hold a narrow beam's chances. Exact search adds this much to their log-odds on an
# open board, by the number of rows that have no run, and so get a gap that takes any 2.
_EXACT_GAIN = np.array([0.4, 1.1, 1.4, 2.3, 3.0])
_SECOND_CHANCE = 0.5  # at the least, after a round that was played for its stop


class SolverAgent(PlanningAgent):
    """Thinks about a round in proportion to the risk of losing the game if it stops thinking.

    `nodes` is about the most boards that it looks at in a round, when all is at stake.
    """

    def __init__(self, nodes: int = DEFAULT_NODES) -> None:
        super().__init__()
        self._nodes = check_int("nodes", nodes, 1, MAX_NODES)
        self._goals = [[MOST_LOCKED]] + [
            [redeal_goal(_chances(redeals), steering) for steering in _STEERING]
            for redeals in (1, 2)
        ]

    def find_line(self, game: Game) -> list[int]:
        line = self._search(game)
        if game.stop_loops and _is_barred(game, line):
            return self._search(with_fixed_twos(game))
        return line

    def _search(self, game: Game) -> list[int]:
        stop_anywhere = game.redeals_left > 0 and game.rules.redeal_anytime
        goals = self._goals[min(game.redeals_left, 2)]
        search = _Round(game, [goal._replace(stop_anywhere=stop_anywhere) for goal in goals])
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


def _chances(redeals: int) -> np.ndarray:
    """The chance to win the game from a stop, with one redeal left or with two."""
    beams = shipped_tables().chances.astype(np.float64)
    missing = np.indices(beams.shape)
    gain = _EXACT_GAIN[(missing == 12).sum(0)] * (missing.sum(0) / 48) ** 2
    loss = 1 / (1 + np.exp(gain) * beams / (1 - beams))
    return 1 - loss * (1 - np.maximum(beams, _SECOND_CHANCE)) ** (redeals - 1)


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
            line, nodes = probe(self._root, min(width, _WIDEST), width // _PLACES_PER_PROBE)
            self._other_nodes += nodes
            if line is not None:
                return line
        for goal in self._goals:
            beam = Beam(self._root, width, shipped_tables().weights, goal).run()
            self._other_nodes += beam.nodes
            if beam.won:
                return beam.best_line()
            if beam.best_worth > self._best_worth:
                self._best_worth, self.line_to_stop = beam.best_worth, beam.best_line()
            if not beam.pruned or width >= _WIDEST:  # no wider beam can or will do better
                self._goals = []
                break
        return None


_OPENINGS = range(5, 36)  # how many moves the beam makes before a probe
_PROBE_NODES, _PROBE_MEMORY = 20_000, 10**7


def probe(root: np.ndarray, width: int, count: int) -> tuple[list[int] | None, int]:
    """A winning line if one of `count` probes finds one, and the boards that were looked at.

    A probe is a short exhaustive search from a board of a beam. One long search can spend all its
    time below a bad first move, and a beam loses its way in the middle of a round. Many short
    searches, each after a good opening, find hard wins far sooner.
    """
    beam, nodes = Beam(root, width, shipped_tables().weights), 0
    draws = [divmod(hash_words("probe", count, index), len(_OPENINGS)) for index in range(count)]
    while beam.depth < _OPENINGS[-1] and beam.advance():
        places = {place % beam.size for place, opening in draws if _OPENINGS[opening] == beam.depth}
        for place in sorted(places):
            search = ExhaustiveSearch(beam.boards_at(np.array([place])).copy(), _PROBE_MEMORY)
            search.run(_PROBE_NODES, lambda: True)
            nodes += search.nodes
            if search.status == FOUND_WIN:
                return beam.line_to(place) + search.winning_line(), nodes + beam.nodes
    return None, nodes + beam.nodes
