"""What the page may ask of a session. Nothing here names an agent or a file."""

import re
import reprlib
from dataclasses import replace
from typing import Any

from gaps_env import Game
from gaps_env.checks import InputError, check_choice, check_int, check_keys
from gaps_env.formats.boards import read_board
from gaps_env.formats.files import decode, parse_json
from gaps_env.records import FORMAT, read_record

from ..dealer import Dealer
from ..session import Session

_PLAIN_COMMANDS = {
    "undo": Session.undo,
    "redeal": Session.redeal,
    "restart": Session.restart,
    "new": Session.new_deal,
    "hint": Session.hint,
    "autoplay": Session.toggle_autoplay,
    "step": Session.step,
    "solve": Session.ask_solver,
    "cancel": lambda session: session.click(None),
}


def obey(session: Session, body: bytes) -> None:
    """Carry out `{"do": name}`. A click has a `cell` too, and a deal a `number`."""
    command = parse_json(body.decode(errors="replace"))
    if not isinstance(command, dict):
        raise InputError('a command must be a JSON object, such as {"do": "undo"}')
    check_keys("key", command, ("do", "cell", "number"))
    name = check_choice("do", command.get("do"), ("look", "click", "deal", *_PLAIN_COMMANDS))
    if name == "click":
        ranks = session.game.rules.ranks
        session.click(divmod(check_int("cell", command.get("cell"), 0, 4 * ranks - 1), ranks))
    elif name == "deal":
        session.new_deal(_read_deal(command.get("number")))
    elif name != "look":
        _PLAIN_COMMANDS[name](session)


def read_game(raw: bytes, dealer: Dealer) -> Game:
    """A record, which brings its own rules, or a board, which sets only `ranks`."""
    if f'"{FORMAT}"' in decode(raw):
        return dealer.adopt(read_record(raw))
    try:
        rules = replace(dealer.rules, ranks=len(read_board(raw)[0]))
    except ValueError as error:  # such as a number too long for Python's JSON reader
        raise InputError(str(error)) from None
    return Game.from_text(raw, rules, stop_loops=dealer.stop_loops)


def _read_deal(typed: Any) -> int:
    if not isinstance(typed, str) or not re.fullmatch(r"\s*\d{1,20}\s*", typed):
        raise InputError(f"a deal's number is up to 19 digits, not {reprlib.repr(typed)}")
    return int(typed)
