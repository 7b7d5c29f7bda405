"""From the flags that commands share to the game that they mean."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gaps_env import Game, InputError, Rules
from gaps_env.formats.files import read_limited
from gaps_env.records import MAX_RECORD_BYTES, is_record, read_game

from ..core.naming import Spec
from ..core.setup import Setup
from ..evaluation.batches import PlayConfig
from ..evaluation.choosing import choose_setup
from ..evaluation.playing import play_deals
from ..evaluation.results import Results
from ..loading.names import load_spec
from .flags import given
from .progress import ProgressBar
from .streams import prints_to_stderr


def setup_for(command: Any, *agents: object, deals: str | Sequence[int] = "train") -> Setup:
    """The game of a command's `--env` and rule flags."""
    return choose_setup(agents, command.env, given(command.rules), deals)


def play_one(
    command: Any, spec: Spec, deals: str | Sequence[int], by_default: int | None, seed: int = 0
) -> Results:
    """An agent's games with their actions, for a command that goes on to study them."""
    with prints_to_stderr():
        agent = load_spec(spec)
        setup = setup_for(command, agent, deals=deals)
        numbers = setup.first_deals(command.games, by_default)
        with ProgressBar(str(spec), len(numbers)) as bar:
            return play_deals(
                agent,
                PlayConfig(setup, seed, keep_actions=True),
                numbers,
                lambda part: bar.advance(len(part.games)),
                workers=command.workers,
                ray=getattr(command, "ray", None),
            )


def game_from_file(command: Any, rules: Rules, **of_a_board: Any) -> Game:
    """The `board` of a command: a board, or a record. `-` is standard input."""
    path = command.board
    asked = vars(rules) if command.env else given(command.rules)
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
