"""Boards and game records named on the command line."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gaps_env import Game, Rules
from gaps_env.checks import InputError
from gaps_env.formats.boards import read_board
from gaps_env.formats.files import decode, read_limited
from gaps_env.records import FORMAT, MAX_RECORD_BYTES, read_record
from gaps_env.rules import RULE_NAMES

from .arguments import was_given


def game_from_file(
    path: Path, rules: Rules, args: Sequence[str], redeals_left: int | None = None, seed: int = 0
) -> Game:
    """A board, or a record's game where it stands. `-` is standard input.

    A board sets `ranks`, unless a flag did. A record sets all the rules, and its shuffles.
    """
    if str(path) == "-":
        raw = sys.stdin.buffer.read(MAX_RECORD_BYTES + 1)
    else:
        raw = read_limited(path, MAX_RECORD_BYTES)
    try:
        if re.search(rf'"format"\s*:\s*"{FORMAT}"', _text_of(raw)):
            game = read_record(raw)
            _refuse_other_terms(game, rules, args)
            return game
        rows = read_board(raw, rules.ranks if was_given("ranks", args) else None)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    return Game.from_text(raw, replace(rules, ranks=len(rows[0])), redeals_left, seed)


def _text_of(raw: bytes) -> str:
    try:
        return decode(raw)
    except InputError:  # the reader of boards can say more about it
        return ""


def _refuse_other_terms(game: Game, rules: Rules, args: Sequence[str]) -> None:
    for name in RULE_NAMES:
        is_asked = any(was_given(flag, args) for flag in ("env", name, f"no_{name}"))
        if is_asked and getattr(rules, name) != getattr(game.rules, name):
            raise InputError(
                f"a record keeps its rules, and has {name}={getattr(game.rules, name)}"
            )
    if was_given("redeals_left", args) or was_given("seed", args):
        raise InputError("a record keeps its redeals; --redeals-left and --seed are for a board")
