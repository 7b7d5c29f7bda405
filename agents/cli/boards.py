"""Boards named on the command line."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gaps_env import Game, Rules
from gaps_env.checks import InputError
from gaps_env.formats.files import read_limited
from gaps_env.formats.notation import MAX_BOARD_BYTES, read_board

from .arguments import was_given


def game_from_file(
    path: Path, rules: Rules, args: Sequence[str], redeals_left: int | None = None, seed: int = 0
) -> Game:
    """`-` is standard input. The board sets `ranks`, unless a flag did."""
    if str(path) == "-":
        raw = sys.stdin.buffer.read(MAX_BOARD_BYTES + 1)
    else:
        raw = read_limited(path, MAX_BOARD_BYTES)
    try:
        rows = read_board(raw, rules.ranks if was_given("ranks", args) else None)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    return Game.from_text(raw, replace(rules, ranks=len(rows[0])), redeals_left, seed)
