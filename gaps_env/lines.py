"""Lines of play: several moves of one game, as actions or as text."""

import reprlib
from collections.abc import Iterable, Iterator

import numpy as np

from .cards import CARD_NAMES, rank_and_suit
from .checks import InputError
from .formats.moves import REDEAL, WrittenMove, split_moves, write_move
from .game import Game, check_game

MAX_TEXT = 1 << 20  # characters


def write_moves(game: Game, actions: Iterable[int]) -> str:
    """Write a line of play as text.

    Args:
        game: The position where the line starts. It is left as it is.
        actions: Actions that are legal when played in this order.

    Returns:
        A word for each action, as in `"KH 8C 2H>row1 redeal"`.
    """
    game, words = check_game("write_moves", game).copy(exact=True), []
    for action in actions:
        words.append(write_move(game.move(action)))
        game.play(action)
    return " ".join(words)


def read_moves(game: Game, text: str) -> list[int]:
    """Read a line of play from text.

    Args:
        game: The position where the line starts. It is left as it is.
        text: The moves, as in `"KH 8C 2H>row1 redeal"`.

    Returns:
        The action for each move.

    Raises:
        InputError: It names the first move that cannot be read or played, and says why.

    Examples:
        >>> from gaps_env import Game, read_moves, write_moves
        >>> game = Game.deal(17)
        >>> write_moves(game, read_moves(game, "2c row 1, 6d"))
        '2C>row1 6D'
    """
    return list(play_text(check_game("read_moves", game).copy(exact=True), text))


def play_text(game: Game, text: str) -> Iterator[int]:
    """Play the moves of a text in the game itself, and yield each action once it is played."""
    if not isinstance(text, str):
        raise InputError(f"moves must be text, not a {type(text).__name__}")
    if len(text) > MAX_TEXT:
        raise InputError(f"the moves are longer than the limit of {MAX_TEXT:,} characters")
    for number, move in enumerate(split_moves(text), 1):
        try:
            action = _action_of(game, move)
        except InputError as error:
            raise InputError(f"move {number}, {reprlib.repr(move.words)}: {error}") from None
        game.play(action)
        yield action


def _action_of(game: Game, move: WrittenMove) -> int:
    if move.card is None and move.words != REDEAL:
        raise InputError("cannot read it; a move is a card, such as 7H, 2H>row1, or redeal")
    actions = [game.rules.redeal_action] if move.card is None else _fills(game, move.card, move)
    legal = [action for action in game.legal_actions() if action in actions]
    if len(legal) > 1:
        options = " or ".join(write_move(game.move(action)) for action in legal)
        raise InputError(f"it has several places; write {options}")
    if not legal:
        raise InputError(game.obstacle(actions[0]))
    return legal[0]


def _fills(game: Game, card: int, move: WrittenMove) -> list[int]:
    """The actions that would move a card to the written place if they were legal, gaps first."""
    rules, grid, (rank, suit) = game.rules, game.grid, rank_and_suit(card)
    if rank > rules.ranks:
        raise InputError(f"there is no {CARD_NAMES[card]} with ranks={rules.ranks}")
    if rank == 2:
        rows = [suit] if rules.fixed_suits else np.argsort(-grid[:, 0].astype(int)).tolist()
        cells, home = [(row, 0) for row in rows], "column 1"
    else:
        ((row, column),) = np.argwhere(grid == card - 1).tolist()
        cells, home = [(row, column + 1)], f"the cell right of {CARD_NAMES[card - 1]}"
        if column + 1 == rules.ranks:
            raise InputError(f"it must follow {CARD_NAMES[card - 1]}, which ends its row")
    cells = [(r, c) for r, c in cells if move.row in (None, r) and move.column in (None, c)]
    if not cells:
        rows_for_twos = f"row {suit + 1}" if rules.fixed_suits else "rows 1 to 4"
        place = f"{home} of {rows_for_twos}" if rank == 2 else home
        raise InputError(f"it can only go to {place}")
    return [rules.fill_action(*cell, suit) for cell in cells]


def play_legal_part(game: Game, actions: Iterable[int]) -> bool:
    """Play actions up to the first that is illegal, and return whether none was."""
    try:
        for action in actions:
            game.play(action)
    except InputError:
        return False
    return True
