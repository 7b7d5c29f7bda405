"""Judging a reply by playing its answer."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..checks import InputError, check_bool
from ..formats.boards import read_board
from ..game import Game, check_game
from ..lines import play_text
from ..puzzles import one_round
from ..rules import Rules
from .prompts import game_in
from .replies import CUT_OFF, NO_ANSWER, NO_TEXT, answer_in

_MOST_WITHOUT_A_WIN = 0.5


class Score(NamedTuple):
    """What `score` found when it played a reply."""

    won: bool
    """Whether the answer is a winning line and nothing more."""
    reward: float
    """The reply's reward, from 0 to 1."""
    moves: list[int]
    """The actions of the answer's legal part."""
    error: str | None
    """Why the answer stopped early, or why there is none. It is None for a legal answer."""


def score(game: Game, reply: Any, *, partial: bool = False) -> Score:
    """Judge a reply by playing its answer, up to its first redeal. No reply raises an error.

    Args:
        game: The position that the model was shown. It is left as it is.
        reply: Text, a chat message, or a list of messages, of which the assistant's last counts.
        partial: Also pay a reply that does not win. It gets 0.5 times the share of the unlocked
            cards that it has locked.

    Returns:
        The verdict, whose `reward` is 1 for a win, and 0 otherwise unless `partial` is set.

    Examples:
        >>> from gaps_env import text
        >>> game = text.game_of("2C 3C -- 4C / 2D 3D 4D -- / 2H 3H 4H -- / 2S 3S 4S --")
        >>> text.score(game, "<answer>4C</answer>").won
        True
    """
    partial = check_bool("partial", partial)
    after, moves, error = check_game("score", game).copy(exact=True), [], None
    try:
        for action in play_text(after, answer_in(reply)):
            moves.append(action)
            if action == game.rules.redeal_action:
                break
        if not moves:
            error = "the answer holds no move"
    except InputError as refusal:
        error = str(refusal)
    if after.won and error is None:  # with more after the win, it is a hedge and no line
        return Score(True, 1.0, moves, None)
    gained = after.locked - game.locked
    share = gained / (game.rules.num_cards - game.locked) if partial and gained > 0 else 0.0
    return Score(False, _MOST_WITHOUT_A_WIN * share, moves, error)


def game_of(board: str, rules: Rules | None = None) -> Game:
    """Make the game that a task shows.

    Args:
        board: The task's `board`, which is four rows of cards as text.
        rules: The rules to play under. By default the puzzles', at the board's size.

    Returns:
        The game at that board. It does not stop loops.
    """
    if rules is None:
        rules = one_round(len(read_board(board)[0]))
    return Game.from_text(board, rules, stop_loops=False)


def reward(
    completions: Sequence[Any],
    board: Sequence[str | None],
    *,
    rules: Rules | None = None,
    partial: bool = False,
    **others: Any,
) -> list[float | None]:
    """Score a batch of completions. It fits TRL's `reward_funcs`.

    Args:
        completions: A reply for each row, in any form that `score` takes.
        board: The board of each row as text, or None for a row of another task.
        rules: The rules to play under. By default those that the row's prompt states, or with no
            prompt the puzzles'.
        partial: Also pay replies that do not win, as in `score`.
        **others: The dataset's other columns. Only `prompts`, or else `prompt`, is read.

    Returns:
        A reward from 0 to 1 for each row, or None for a row with no board.
    """
    if isinstance(completions, str) or isinstance(board, str) or len(completions) != len(board):
        raise InputError("completions and board must be lists of the same length")
    prompts = others.get("prompts", others.get("prompt"))
    if not isinstance(prompts, list) or len(prompts) != len(board):
        prompts = [prompts] * len(board)
    # TRL passes every column, so a list under one of our names is another task's.
    rules = None if isinstance(rules, list) else rules
    partial = False if isinstance(partial, list) else partial
    scores = [
        None if own is None else _score_of_row(completion, own, prompt, rules, partial)
        for completion, own, prompt in zip(completions, board, prompts, strict=True)
    ]
    warn_if_unanswered([checked.error for checked in scores if checked is not None])
    return [None if checked is None else checked.reward for checked in scores]


def _score_of_row(reply: Any, board: str, prompt: Any, rules: Rules | None, partial: bool) -> Score:
    stated = None if rules else game_in(str(prompt), board)
    result = score(stated or game_of(board, rules), reply, partial=partial)
    if (
        not (rules or stated or result.won)
        and score(Game.from_text(board, stop_loops=False), reply).won
    ):
        warnings.warn(
            "a reply wins under the standard rules, but is scored under the puzzles', where a "
            "locked 2 stays. If those are not meant, give rules= or prompts=",
            stacklevel=4,
        )
    return result


def warn_if_unanswered(errors: Sequence[str | None]) -> None:
    """A single reply says too little."""
    most = max(len(errors) / 2, 1)
    if errors.count(NO_TEXT) > most:
        warnings.warn("most replies of a batch have no text, so they score 0", stacklevel=3)
    if errors.count(NO_ANSWER) + errors.count(CUT_OFF) > most:
        warnings.warn(
            "most replies of a batch have no <answer>...</answer>, so they score 0. If they are "
            "cut off, raise the limit on new tokens (max_completion_length in TRL)",
            stacklevel=3,
        )
