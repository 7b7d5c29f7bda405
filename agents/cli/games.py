"""From the flags that commands share to the game that they mean."""

import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gaps_env import Game, Rules
from gaps_env.checks import InputError
from gaps_env.formats.files import read_limited
from gaps_env.records import MAX_RECORD_BYTES, is_record, read_game

from ..core.interface import Setup, offers_of
from ..evaluation.choosing import choose_game
from .flags import given


def setup_for(
    agents: Mapping[str, object], command: Any, deals: str = "train", games: int | None = None
) -> Setup:
    """The game of a command's `--env` and rule flags."""
    setup = choose_game(agents.values(), command.env, given(command.rules), deals, games)
    runs = {name: own for name in agents if (own := offers_of(agents[name]).settings)}
    if command.env is None and (others := {own.env for own in runs.values()} - {setup.env}):
        names = ", ".join(name for name in runs if runs[name].env in others)
        warnings.warn(
            f"this is {setup.env}, though {names} trained on {' and '.join(sorted(others))}; "
            "--env chooses",
            stacklevel=1,
        )
    return setup


def game_from_file(command: Any, rules: Rules, **of_a_board: Any) -> Game:
    """The `board` of a command: a board, or a record. `-` is standard input."""
    path, asked = command.board, vars(rules) if command.env else given(command.rules)
    if path == Path("-"):
        raw = sys.stdin.buffer.read(MAX_RECORD_BYTES + 1)
    else:
        raw = read_limited(path, MAX_RECORD_BYTES)
    try:
        game = read_game(raw, rules, command.rules.ranks, **of_a_board)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    for name, own in vars(game.rules).items():
        if asked.get(name, own) != own and (name != "ranks" or is_record(raw)):
            raise InputError(f"{path}: a record keeps its rules, and has {name}={own}")
    return game
