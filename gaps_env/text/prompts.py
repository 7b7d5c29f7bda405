"""What a model is told. Results depend on every word, so other words need another id."""

import re
from collections.abc import Iterator
from typing import Any

from ..cards import GAP, RANK_NAMES
from ..engine.numbering import SHUTTLE_LIMIT
from ..formats.boards import read_board
from ..game import Game, check_game
from ..rules import Rules

PROMPT_ID = "GapsPrompt-v0"
"""The id of the wording of `prompt`. Report it with your results."""

_OPENING = "Win this game of Gaps, a card solitaire. The rules:"
_GAPS_AFTER_REDEAL = {
    "after_run": "Each row's gap is then right after its locked cards.",
    "last_column": "Each row's gap is then in its last column.",
    "random": "The gaps are shuffled with them.",
}
_HOW_TO_ANSWER = """\
Write a move as the card that moves. For a 2, add the row that it goes to. You may think first. \
End with your moves, in order, inside answer tags. Put nothing else there, and stop at the move \
that wins. An illegal move ends the answer. This example shows only the form:
<answer>3C 2H>row3 3H</answer>"""


def prompt(game: Game, error: str | None = None) -> str:
    """Write what a model is told: the rules in force, the board, and how to answer.

    Args:
        game: The position. The prompt says nothing of its future shuffles.
        error: The `error` of the last reply's `Score`, for a model that gets another turn.

    Returns:
        The prompt, whose wording is fixed for each `PROMPT_ID`.
    """
    ending = f"The game is {'won' if check_game('prompt', game).won else 'lost'}."
    parts = [
        _OPENING,
        "\n".join(f"- {rule}" for rule in _rules(game)),
        f"The board:\n{game.to_text()}",
        ending if game.over else _HOW_TO_ANSWER,
    ]
    if error is not None:
        said = error.encode("ascii", "backslashreplace").decode()  # it may quote anything
        parts.append(f"A problem with your last reply: {said}. The board above is the current one.")
    return "\n\n".join(parts)


def game_in(text: str, board: str) -> Game | None:
    """The board under the rules that a prompt states, or None if it is no prompt of ours."""
    if _OPENING not in text:
        return None
    said = text.rpartition(_OPENING)[2].partition("The board:")[0]
    redeals = re.search(r"Redeals left: (\d)", said)
    gaps: Any = next(
        (name for name, words in _GAPS_AFTER_REDEAL.items() if words in said), "after_run"
    )
    rules = Rules(
        ranks=len(read_board(board)[0]),
        redeals=int(redeals[1]) if redeals else 0,
        twos_move="is in column 1 never moves" not in said,
        fixed_suits="belong to C, D, H and S" in said,
        kings_move=not re.search(r"- A \w never moves", said),
        redeal_gaps=gaps,
        redeal_anytime="at any time" in said,
        end_when_hopeless="can lock another card" in said,
    )
    return Game.from_text(board, rules, stop_loops="such moves are barred" in said)


def _rules(game: Game) -> Iterator[str]:
    rules, ranks = game.rules, RANK_NAMES[: game.rules.ranks - 1]
    top = ranks[-1]
    yield (
        f"The board has rows 1 to 4 from the top, and columns 1 to {rules.ranks} from the left. "
        f"A card is its rank ({' '.join(ranks)}, from low to high) and its suit (C, D, H or S). "
        "-- is a gap."
    )
    yield "A move takes one card from anywhere on the board into a gap. It leaves a new gap behind."
    yield (
        "A gap takes only the card of the same suit as the card directly to its left, and one rank "
        f"higher. A gap right of a {top} or of another gap takes nothing. Rows do not wrap."
    )
    yield from _rules_of_twos(game)
    if not rules.kings_move:
        yield f"A {top} never moves."
    suit = "their row's suit" if rules.fixed_suits else "one suit"
    yield (
        f"Cards that run 2, 3, ... in {suit} from column 1 are locked. You win when all cards are "
        f"locked, so that each row runs from 2 to {top} and ends in a gap."
    )
    if game.redeals_left:
        when = "at any time" if rules.redeal_anytime else "only when no card can move"
        yield (
            f"Redeals left: {game.redeals_left}. You may play the move redeal {when}. "
            "Locked cards stay, and the others are shuffled. "
            f"{_GAPS_AFTER_REDEAL[rules.redeal_gaps]} Your answer ends at its first redeal."
        )
    lost = "no sequence of moves can lock another card"
    yield (
        ("With no redeal left, you" if game.redeals_left else "There is no redeal. You")
        + f" lose as soon as {lost if rules.end_when_hopeless else 'no card can move'}."
    )


def _rules_of_twos(game: Game) -> Iterator[str]:
    if game.rules.fixed_suits:
        yield "Rows 1 to 4 belong to C, D, H and S. A gap in column 1 takes only its row's 2."
    elif not game.rules.twos_move:
        yield "A gap in column 1 takes a 2 of any suit. A 2 that is in column 1 never moves."
    else:
        yield "A gap in column 1 takes a 2 of any suit, even one that is in column 1 already."
        if game.stop_loops:
            yield (
                f"Once a move within column 1 repeats a board, or after {SHUTTLE_LIMIT} of them, "
                "such moves are barred until a redeal."
                + " They are barred now."
                * _is_a_shuttle_barred(game)
            )


def _is_a_shuttle_barred(game: Game) -> bool:
    """If none is, each gap in column 1 takes all four 2s."""
    rows = [row for row in range(4) if game.grid[row, 0] == GAP and not game.over]
    fills = {game.rules.fill_action(row, 0, suit) for row in rows for suit in range(4)}
    return not fills.issubset(game.legal_actions())
