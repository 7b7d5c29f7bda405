"""Game records: a start and the actions played from it, in a small JSON file."""

import json
import os
import re
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from .checks import InputError, check_bool, check_int, check_keys
from .formats.boards import read_board
from .formats.files import check_format, decode, parse_json, read_limited, write_atomically
from .game import Game
from .rules import RULE_NAMES, Rules

FORMAT, VERSION = "gaps-record", 2
MAX_RECORD_BYTES = 1 << 20
MAX_ACTIONS = 100_000
_ENVS = {False: "Gaps-v0", True: "Gaps-v1"}  # by `stop_loops`


def save_record(game: Game, path: str | os.PathLike[str]) -> None:
    """Save a game as a record, a JSON file with its first position and all its actions.

    Args:
        game: The game, finished or not.
        path: The file to write. One that exists is replaced.
    """
    write_atomically(path, record_text(game))


def load_record(path: str | os.PathLike[str]) -> Game:
    """Read a game from a record.

    Args:
        path: A file from `save_record`, `gaps play` or `gaps evaluate --save-lost`.

    Returns:
        The game after its last action. Its `restarted()` and `history` let you replay it.

    Raises:
        InputError: If the file is no record, or is damaged.
    """
    raw = read_limited(path, MAX_RECORD_BYTES)
    try:
        return read_record(raw)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def record_text(game: Game) -> str:
    """What `save_record` writes."""
    check_int("the number of actions in a record", len(game.history), 0, MAX_ACTIONS)
    first = game.restarted()
    start: dict[str, Any] = {"deal": game.deal_number}
    if game.deal_number is None:
        start = {
            "board": first.to_text(),
            "redeals_left": first.redeals_left,
            "shuffles": f"{first.shuffle_key:016x}",  # text, as many readers round big numbers
        }
    record = {
        "format": FORMAT,
        "version": VERSION,
        "env": _ENVS[game.stop_loops],
        "stop_loops": game.stop_loops,
        "rules": asdict(game.rules),
        **start,
        "actions": game.history,
        "final_board": game.to_text(),
    }
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read_record(raw: bytes, stop_loops: bool = False) -> Game:
    """The game in a record file's bytes.

    Version 1 has no `stop_loops`, and takes the given one unless that bars one of its moves.
    """
    try:
        record = check_format(parse_json(decode(raw)), FORMAT, VERSION)
        own = record["version"] > 1 and check_bool("stop_loops", record["stop_loops"])
        if record["env"] != _ENVS[own]:
            raise InputError(f"the record is not of {_ENVS[own]}, as stop_loops={own} needs")
        if stop_loops and record["version"] == 1:
            with suppress(InputError):
                return _replay(record, stop_loops)
        return _replay(record, own)
    except KeyError as error:
        raise InputError(f"the record is damaged: it lacks {error}") from None
    except ValueError as error:
        raise InputError(str(error)) from None


def read_game(
    raw: bytes,
    rules: Rules,
    ranks: int | None = None,
    redeals_left: int | None = None,
    seed: int | None = None,
    stop_loops: bool = False,
) -> Game:
    """A record's game where it stands, or a board's.

    A board sets `ranks`, unless that is given. `stop_loops` is for a file that does not say.
    """
    if is_record(raw):
        if redeals_left is not None or seed is not None:
            raise InputError(
                "a record keeps its redeals; --redeals-left and --seed are for a board"
            )
        return read_record(raw, stop_loops)
    rules = replace(rules, ranks=len(read_board(raw, ranks)[0]))
    return Game.from_text(raw, rules, redeals_left, seed or 0, stop_loops=stop_loops)


def is_record(raw: bytes) -> bool:
    return re.search(rf'"format"\s*:\s*"{FORMAT}"', decode(raw)) is not None


def _replay(record: dict[str, Any], stop_loops: bool) -> Game:
    if not isinstance(record["rules"], dict) or not isinstance(record["actions"], list):
        raise InputError("a record's rules must be an object, and its actions a list")
    check_keys("rule", record["rules"], RULE_NAMES)
    check_int("the number of actions", len(record["actions"]), 0, MAX_ACTIONS)
    rules = Rules(**record["rules"])
    if "deal" in record:
        game = Game.deal(record["deal"], rules, stop_loops=stop_loops)
    else:
        game = Game.from_text(record["board"], rules, record["redeals_left"], stop_loops=stop_loops)
        try:
            game = game.with_shuffle_key(int(record["shuffles"], 16))
        except (TypeError, ValueError):
            raise InputError("a record's shuffles must be 16 hexadecimal digits") from None
    for number, action in enumerate(record["actions"], 1):
        try:
            game.play(action)
        except ValueError as error:
            raise InputError(f"the record is damaged at move {number}: {error}") from None
    if "final_board" in record and record["final_board"] != game.to_text():
        raise InputError("the actions do not lead to the record's final_board")
    return game
