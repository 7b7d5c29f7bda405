"""A played game, round by round: whether each could be won, and which move threw it away."""

import hashlib
from dataclasses import dataclass, field

from gaps_env import Game
from gaps_env.game import check_game
from gaps_env.lines import play_legal_part

from ..planning.search.beam import Beam
from ..planning.search.redeals import redeal_chance, redeal_goal
from ..planning.search.tables import shipped_tables
from ..planning.solver.solving import DEFAULT_MEMORY, Budget, Verdict
from .bracketing import Bracket, Prover

DEFAULT_SECONDS = 8.0
_STOP_WIDTH = 1000  # of the beam that looks for a better place to redeal


@dataclass(frozen=True)
class Stop:
    """A position at which a round can end with a redeal."""

    runs: tuple[int, ...]
    """The number of locked cards in each row, which the redeal keeps."""
    chance: float
    """The estimated chance to win the next round, from `redeal_chance`."""


@dataclass(frozen=True)
class RoundAnalysis:
    """What the solver found in one round of a game.

    Moves are indices into `game.history`. Position `i` is the one before move `i`.
    """

    number: int
    """Which round of the game this is, from 1."""
    start: int
    """The round's first position."""
    end: int
    """The round's fills are `history[start:end]`. If a redeal followed, it is move `end`."""
    verdict: Verdict
    """Whether the round could be won from its first position."""
    won: bool
    """Whether the player won in this round."""
    last_winnable: int | None
    """The last position from which a win was proved."""
    first_unwinnable: int | None
    """The first position that is proved lost. Those after `last_winnable` and before this one are
    undecided."""
    fatal_move: int | None
    """The move that is proved to have thrown the win away. It may be an early redeal."""
    better_action: int | None
    """An action that would have kept the win, in place of the fatal move."""
    winning_line: list[int] | None
    """Actions that win from the position `last_winnable`."""
    stop: Stop | None
    """Where the player redealt, or None if no redeal followed."""
    best_stop: Stop | None
    """The best place to redeal that a beam search found, starting from `first_unwinnable`."""


@dataclass(frozen=True)
class Analysis:
    """What `analyse` returns: whether each round could be won, and which move lost it."""

    rounds: tuple[RoundAnalysis, ...]
    """An entry for each round that was begun."""
    nodes: int
    """The number of boards that the solver looked at."""
    fingerprint: str | None = field(default=None, repr=False, compare=False)
    """A hash of the game that was analysed, which `is_of` compares."""

    def is_of(self, game: Game) -> bool:
        """Check that this analysis belongs to a game.

        Args:
            game: A played game.

        Returns:
            Whether it has the same rules and positions as the game that was analysed.
        """
        return self.fingerprint == _fingerprint(game)


def analyse(game: Game, seconds: float | None = None, *, nodes: int | None = None) -> Analysis:
    """Find out whether each round of a played game could be won, and which move lost it.

    The budget is for the whole game, and ends with the first of its two limits.

    Args:
        game: The game, whose `history` is judged. It need not be over.
        seconds: A limit on the time. With neither limit, it is 8 seconds.
        nodes: A limit on the boards to look at. Given alone, it makes the answer the same on every
            machine.

    Returns:
        The findings for each round.

    Examples:
        >>> import gaps_agents
        >>> game = gaps_agents.play_deal(0, gaps_agents.load("greedy"), env="GapsPuzzle-5-v0")
        >>> gaps_agents.analyse(game, nodes=100_000).rounds[0].verdict
        'winnable'
    """
    check_game("analyse", game)
    seconds = DEFAULT_SECONDS if seconds is None and nodes is None else seconds
    budget, positions = Budget(seconds, nodes, DEFAULT_MEMORY), game.positions()
    redeals = [i for i, action in enumerate(game.history) if action == game.rules.redeal_action]
    starts, ends = [0, *(index + 1 for index in redeals)], [*redeals, len(game.history)]
    prover = Prover(budget)
    brackets = [Bracket(positions, *span) for span in zip(starts, ends, strict=True)]
    prover.narrow(brackets[::-1])  # later rounds are smaller, and their mistakes are final
    rounds = (_summarise(number, bracket) for number, bracket in enumerate(brackets, 1))
    return Analysis(tuple(rounds), prover.nodes, _fingerprint(game))


def _fingerprint(game: Game) -> str:
    boards = b"".join(position.cards.tobytes() for position in game.positions())
    return hashlib.sha256(repr((game.rules, game.stop_loops)).encode() + boards).hexdigest()


def _summarise(number: int, bracket: Bracket) -> RoundAnalysis:
    positions, start, end = bracket.positions, bracket.start, bracket.end
    winnable = bracket.winnable if bracket.winnable >= start else None
    unwinnable = bracket.unwinnable if bracket.unwinnable <= end else None
    verdict: Verdict = "unwinnable" if unwinnable == start else "unknown"
    is_redealt = end + 1 < len(positions)
    is_thrown_away = bracket.is_closed and (unwinnable is not None or is_redealt)
    stop = _stop_at(positions[end]) if is_redealt else None
    return RoundAnalysis(
        number=number,
        start=start,
        end=end,
        verdict=verdict if winnable is None else "winnable",
        won=positions[end].won,
        last_winnable=winnable,
        first_unwinnable=unwinnable,
        fatal_move=winnable if is_thrown_away else None,
        better_action=bracket.line[0] if is_thrown_away and bracket.line else None,
        winning_line=bracket.line,
        stop=stop,
        best_stop=stop and _better_stop(positions[min(bracket.unwinnable, end)], stop),
    )


def _stop_at(game: Game) -> Stop:
    return Stop(game.runs, redeal_chance(game.runs, game.rules.ranks))


def _better_stop(game: Game, played: Stop) -> Stop:
    tables, game = shipped_tables(), game.copy(exact=True)
    goal = redeal_goal(tables.chances)._replace(stop_anywhere=game.rules.redeal_anytime)
    line = Beam(game.engine_board(), _STOP_WIDTH, tables.weights, goal).run().best_line()
    # `stop_loops` may bar one of its shuttles.
    if not play_legal_part(game, line) or game.rules.redeal_action not in game.legal_actions():
        return played
    return max(played, _stop_at(game), key=lambda stop: stop.chance)
