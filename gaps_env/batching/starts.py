"""Checks of where users ask their games to start."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..checks import InputError, check_keys
from ..deals import check_deal
from ..engine.episodes import GIVEN_BOARD
from ..game import Game
from ..rules import Rules
from .positions import check_cards, games_from_cards

_NO_POSITIONS = np.zeros((0, 0), np.uint8)
# Minari hands its own option on to the env.
_RESET_OPTIONS = ("deal", "board", "redeals_left", "minari_autoseed")


def check_starts(starts: Any, rules: Rules) -> np.ndarray:
    """A checked copy of `starts`, as `uint8 (boards, 4 * ranks + 1)`. None gives no rows."""
    if starts is None:
        return _NO_POSITIONS
    if isinstance(starts, Sequence):  # as an `EnvSpec` holds them
        starts = np.array(starts)
        fits = starts.dtype.kind == "i" and (starts == starts.astype(np.uint8)).all()
        starts = starts.astype(np.uint8) if fits else starts
    starts = check_cards(starts, rules)
    if not len(starts):
        raise InputError("starts is empty")
    too_many = np.flatnonzero(games_from_cards(starts, rules)["redeals_left"] > rules.redeals)
    if len(too_many):
        raise InputError(f"start {too_many[0]} has more redeals left than redeals={rules.redeals}")
    return starts


def read_reset_options(
    options: Mapping[str, Any], size: int, rules: Rules
) -> tuple[np.ndarray | None, np.ndarray]:
    """A deal for each of `size` games (None if the stream gives them), and any given positions."""
    if not isinstance(options, Mapping):
        raise InputError(f"options must be a dict, not a {type(options).__name__}")
    check_keys("reset option", options, _RESET_OPTIONS)
    if "board" in options:
        if "deal" in options:
            raise InputError("give the reset option 'deal' or 'board', not both")
        boards, lefts = np.broadcast_arrays(
            _one_or_each("board", options["board"], size),
            _one_or_each("redeals_left", options.get("redeals_left"), size),
        )
        cards = [
            _read(board, rules, left, env if len(boards) > 1 else None)
            for env, (board, left) in enumerate(zip(boards, lefts, strict=True))
        ]
        return np.full(size, GIVEN_BOARD), np.broadcast_to(cards, (size, len(cards[0])))
    if "redeals_left" in options:
        raise InputError("the reset option 'redeals_left' needs a 'board'")
    if "deal" not in options:
        return None, _NO_POSITIONS
    deals = [check_deal(deal) for deal in _one_or_each("deal", options["deal"], size)]
    return np.broadcast_to(deals, size), _NO_POSITIONS


def _one_or_each(name: str, given: Any, size: int) -> np.ndarray:
    given = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(given, Sequence) or isinstance(given, str | bytes):
        return np.fromiter([given], object)
    if len(given) != size:
        raise InputError(
            f"{name!r} lists {len(given)} {name.removesuffix('s_left')}s for {size} envs"
        )
    return np.fromiter(given, object)


def _read(board: Any, rules: Rules, redeals_left: Any, env: int | None) -> np.ndarray:
    try:
        return Game.from_text(board, rules, redeals_left).cards
    except InputError as error:
        raise error if env is None else InputError(f"the board of env {env}: {error}") from None
