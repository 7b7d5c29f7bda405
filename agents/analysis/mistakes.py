"""Why an agent loses: analyses of many games, added up."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any, Literal, get_args

from gaps_env import Game

from ..core.statistics import wilson_interval
from ..evaluation.results import Results, for_each_game
from ..planning.solver.solving import DEFAULT_MEMORY, Budget, Verdict
from .fatal_moves import RoundAnalysis, analyse
from .verdicts import MoveJudge

_DEFAULT_NODES = 5_000_000
_SHARE_PER_MOVE = 1 / 100  # of a game's budget, for each search that judges a move
_NO_WIN, _UNDECIDED, _OUT_OF_STEPS = "no round could be won", "undecided", "ran out of steps"

# A real choice offers a move that keeps the win and one that loses it.
Choice = Literal["kept", "fatal", "undecided"]


@dataclass(frozen=True)
class _Review:
    won: bool
    cause: str | None
    rounds: tuple[RoundAnalysis, ...]
    choices: list[tuple[int, Choice]]  # with the cards locked at the time


def review_budget(seconds: float | None, nodes: int | None) -> Budget:
    nodes = _DEFAULT_NODES if seconds is None and nodes is None else nodes
    return Budget(seconds, nodes, DEFAULT_MEMORY)


def review_games(
    results: Results,
    budget: Budget,
    workers: int | None = 1,
    ray: str | None = None,
    on_progress: Callable[[int], None] = lambda done: None,
) -> dict[str, Any]:
    """Losses by cause, each round's verdicts, and the fatal moves among real choices.

    Each game is analysed within the budget, and each of its moves judged within a hundredth of it.
    """
    reviews = for_each_game(partial(_review, budget), results, workers, ray, on_progress)
    for index in results.games["truncated"].nonzero()[0]:
        reviews[index] = replace(reviews[index], cause=_OUT_OF_STEPS)
    return _add_up(reviews, results.rules.redeals + 1)


def _review(budget: Budget, game: Game) -> _Review:
    rounds = analyse(game, budget.seconds, nodes=budget.nodes).rounds
    judge = MoveJudge(budget.times(_SHARE_PER_MOVE))
    choices = [choice for round_ in rounds for choice in _choices(round_, game, judge)]
    return _Review(game.won, None if game.won else _cause(rounds), rounds, choices)


def _threw_away(number: int) -> str:
    return f"threw away round {number}"


def _cause(rounds: Sequence[RoundAnalysis]) -> str:
    """The last round that could have been won takes the blame."""
    for round_ in reversed(rounds):
        if round_.verdict != "unwinnable":
            return _threw_away(round_.number) if round_.verdict == "winnable" else _UNDECIDED
    return _NO_WIN


def _choices(round_: RoundAnalysis, played: Game, judge: MoveJudge) -> list[tuple[int, Choice]]:
    """A round whose fatal move was not found has none: its good moves alone would flatter."""
    if round_.last_winnable is None or (
        round_.fatal_move is None and round_.last_winnable < round_.end
    ):
        return []
    choices: list[tuple[int, Choice]] = []
    positions = played.positions()
    for index in range(round_.start, round_.last_winnable):
        game = positions[index]
        if len(game.legal_actions()) > 1:
            win = [*played.history[index : round_.last_winnable], *(round_.winning_line or ())]
            verdicts = judge.verdicts(game, win).values()
            if "unwinnable" in verdicts or game.rules.redeal_action in game.legal_actions():
                choices.append((game.locked, "kept"))
            elif "unknown" in verdicts:
                choices.append((game.locked, "undecided"))
    if round_.fatal_move is not None:
        choices.append((positions[round_.fatal_move].locked, "fatal"))
    return choices


def _add_up(reviews: Sequence[_Review], most_rounds: int) -> dict[str, Any]:
    numbers, wins = range(1, most_rounds + 1), sum(review.won for review in reviews)
    causes = Counter(review.cause for review in reviews)
    choices = [choice for review in reviews for choice in review.choices]
    names = [*map(_threw_away, reversed(numbers)), _NO_WIN, _UNDECIDED, _OUT_OF_STEPS]
    rounds = [round_ for review in reviews for round_ in review.rounds]
    return {
        "games": len(reviews),
        "wins": wins,
        "interval": wilson_interval(wins, len(reviews)),
        "losses": {name: causes[name] for name in names},
        "rounds": [
            _add_up_round([round_ for round_ in rounds if round_.number == n]) for n in numbers
        ],
        "choices": _count([kind for _, kind in choices]),
        "choices_by_locked": [
            {"locked": locked} | _count([kind for own, kind in choices if own == locked])
            for locked in sorted({locked for locked, _ in choices})
        ],
    }


def _count(choices: list[Choice]) -> dict[str, int]:
    return {kind: choices.count(kind) for kind in get_args(Choice)}


def _add_up_round(rounds: Sequence[RoundAnalysis]) -> dict[str, Any]:
    chances = [round_.stop.chance for round_ in rounds if round_.stop]
    best_chances = [round_.best_stop.chance for round_ in rounds if round_.best_stop]
    return {
        "played": len(rounds),
        **{
            verdict: sum(round_.verdict == verdict for round_ in rounds)
            for verdict in get_args(Verdict)
        },
        "won": sum(round_.won for round_ in rounds),
        "mean_chance": fmean(chances) if chances else None,
        "mean_best_chance": fmean(best_chances) if best_chances else None,
    }
