"""The solver's answers in a player's words. Moves, rows and columns count from 1."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from gaps_env import Game, write_moves
from gaps_env.formats.moves import describe_move

from .fatal_moves import Analysis, RoundAnalysis, Stop

_WIDTH = 80
_ABOUT_CHANCES = (
    "The chances are estimates, for a good player; the rest is proved. Longer runs are not always "
    "better: an empty row can take any 2, and a finished row wastes its gap."
)


def describe_analysis(game: Game, analysis: Analysis) -> str:
    ending = "Won" if game.won else "Lost" if game.over else "Unfinished"
    deal = "" if game.deal_number is None else f"Deal {game.deal_number}. "
    parts = [
        f"{deal}{ending} after {len(game.history):,} moves, "
        f"with {game.locked} of {game.rules.num_cards} cards locked."
    ]
    positions = game.positions()
    parts += ("\n".join(_describe_round(round_, positions)) for round_ in analysis.rounds)
    if len(analysis.rounds) > 1:
        parts.append(textwrap.fill(_ABOUT_CHANCES, _WIDTH))
    return "\n\n".join(parts)


def _describe_round(round_: RoundAnalysis, positions: Sequence[Game]) -> Iterator[str]:
    moves = f"moves {round_.start + 1} to {round_.end}" if round_.end > round_.start else "no moves"
    verdicts = {
        "winnable": "won" if round_.won else "could be won",
        "unwinnable": "could not be won, however it was played",
        "unknown": "not decided; more --seconds may tell",
    }
    yield f"Round {round_.number} ({moves}): {verdicts[round_.verdict]}."
    alive, dead = round_.last_winnable, round_.first_unwinnable
    if round_.fatal_move is not None and round_.winning_line:
        game, played = positions[round_.fatal_move], positions[round_.fatal_move + 1].history[-1]
        yield f"  Move {round_.fatal_move + 1} threw the win away, on this board:\n"
        yield textwrap.indent(game.to_text(), "      ") + "\n"
        yield f"  Played: {describe_move(game.move(played))}"
        yield f"  Better: {describe_move(game.move(round_.winning_line[0]))}"
        line = write_moves(game, round_.winning_line)
        yield _paragraph(f"That wins in {len(round_.winning_line)} moves: {line}")
    elif alive is not None and dead is not None:
        yield _paragraph(f"One of moves {alive + 1} to {dead} threw the win away.")
    elif alive is not None and not round_.won:
        yield _paragraph(f"The win was still there after {alive} moves.")
    elif dead is not None and dead > round_.start:
        yield _paragraph(f"After move {dead} there was no win.")
    if round_.stop and round_.best_stop:
        yield f"  The redeal kept {_describe_stop(round_.stop)} to win the next round."
        since = f" after move {dead}" if dead is not None and dead > round_.start else ""
        if round(round_.best_stop.chance, 2) > round(round_.stop.chance, 2):
            yield f"  The best found{since} keeps {_describe_stop(round_.best_stop)}."
        else:
            yield f"  Nothing better was found{since}."


def _paragraph(text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent="  ", subsequent_indent="      ")


def _describe_stop(stop: Stop) -> str:
    return f"runs of {', '.join(map(str, stop.runs))}: about {stop.chance:.0%}"


def describe_review(review: dict[str, Any]) -> str:
    """`review` is from `review_games`."""
    games, wins, (low, high) = review["games"], review["wins"], review["interval"]
    lines = [f"Won {wins:,} of {games:,} games (95% interval: {low:.1%} to {high:.1%})."]
    if games > wins:
        lines.append("\nLosses, blamed on the last round that could be won:")
    for cause, count in review["losses"].items():
        if count:
            lines.append(f"  {cause:<22}{count:>7,}{count / (games - wins):>6.0%}")

    counts = ("played", "winnable", "unwinnable", "unknown", "won")
    lines.append("\nround" + "".join(f"{name:>11}" for name in counts) + "  chance left  best")
    for number, round_ in enumerate(review["rounds"], 1):
        line = f"{number:>5}" + "".join(f"{round_[name]:>11,}" for name in counts)
        if round_["mean_chance"] is not None:
            line += f"{round_['mean_chance']:>13.0%}{round_['mean_best_chance']:>6.0%}"
        lines.append(line)
    if review["rounds"][0]["mean_chance"] is not None:
        lines.append("Chances are estimates: the mean at its redeals, and at the best stops found.")

    kept, fatal, undecided = (review["choices"][kind] for kind in ("kept", "fatal", "undecided"))
    if kept + fatal:
        text = (
            f"At {kept + fatal:,} real choices, where one move kept the win and another lost it, "
            f"{fatal:,} moves were fatal: {fatal / (kept + fatal):.1%}."
        )
        if undecided:
            text += (
                f" It kept the win at {undecided:,} more, where no move was proved to lose; "
                f"if all were real choices, the share is {fatal / (kept + fatal + undecided):.1%}."
            )
        lines.append("\n" + textwrap.fill(text, _WIDTH))
    return "\n".join(lines)
