"""What the page may ask of a session. Nothing here names an agent or a file."""

import re
import reprlib
from contextlib import suppress
from typing import Any

from gaps_env.cards import Cell
from gaps_env.checks import InputError, check_choice, check_int, check_keys
from gaps_env.formats.files import parse_json

from ..session import Session

# Each of these says what is wanted, so it does no harm if it comes late or twice.
_WISHES = {
    "look": lambda session: None,
    "hint": Session.hint,
    "autoplay": Session.autoplay,
    "pause": Session.pause,
    "solve": Session.ask_solver,
    "cancel": lambda session: session.click(None),
}
_CHANGES = {
    "undo": Session.undo,
    "redeal": Session.redeal,
    "restart": Session.restart,
    "new": Session.new_deal,
    "resume": Session.resume,
    "step": Session.step,
}


def obey(session: Session, body: bytes) -> None:
    """Carry out `{"do": name}`. A click has a `cell` too, a move also `to`, and a deal a `number`.

    `at` is the revision that the player saw. A change that was meant for another one is not made.
    """
    command = parse_json(body.decode(errors="replace"))
    if not isinstance(command, dict):
        raise InputError('a command must be a JSON object, such as {"do": "undo"}')
    check_keys("key", command, ("do", "at", "cell", "to", "number"))
    name = check_choice("do", command.get("do"), (*_WISHES, *_CHANGES, "click", "move", "deal"))
    if name in _WISHES:
        _WISHES[name](session)
    elif name == "click" and _read_cell(session, command, "cell") == session.landed:
        session.click(session.landed)
    elif command.get("at", session.revision) != session.revision:
        if session.autoplays:  # the agent got in first, but the player has reached for the game
            session.pause()
        session.message = "The board had just changed, so that was not done."
    elif name == "click":
        if (cell := _read_cell(session, command, "cell")) != session.selected:
            session.click(cell)
    elif name == "move":
        session.move(_read_cell(session, command, "cell"), _read_cell(session, command, "to"))
    elif name == "deal":
        session.new_deal(_read_deal(command.get("number")))
    else:
        _CHANGES[name](session)


def _read_cell(session: Session, command: dict[str, Any], key: str) -> Cell:
    ranks = session.game.rules.ranks
    return divmod(check_int(key, command.get(key), 0, 4 * ranks - 1), ranks)


def _read_deal(typed: Any) -> int:
    if isinstance(typed, str) and re.fullmatch(r"\s*\d{1,20}\s*", typed):
        with suppress(ValueError):  # `int` knows fewer spaces than `re`
            return int(typed)
    raise InputError(f"a deal's number is up to 19 digits, not {reprlib.repr(typed)}")
