"""What the page may ask of a session. Nothing here names an agent or a file."""

import re
import reprlib
from typing import Any

from gaps_env.checks import InputError, check_choice, check_int, check_keys
from gaps_env.formats.files import parse_json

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


def _read_deal(typed: Any) -> int:
    if not isinstance(typed, str) or not re.fullmatch(r"\s*\d{1,20}\s*", typed):
        raise InputError(f"a deal's number is up to 19 digits, not {reprlib.repr(typed)}")
    return int(typed)
