"""What the pages are told. They draw it, and know no rules.

A cell is one number, counted along the rows. Big numbers go as text, which JavaScript cannot round.
"""

import math
from collections.abc import Mapping
from typing import Any

from gaps_env import Game
from gaps_env.cards import Cell, Move
from gaps_env.records import record_text

from ..moves import idle_moves, legal_moves
from ..session import Session
from ..words import UNPROVEN, describe_rules, printable

View = dict[str, Any]


def position_view(game: Game, chances: Mapping[int, float], value: float | None) -> View:
    """What `board.js` draws. `chances` and `value` are an agent's, if it has any."""
    return {
        "board": game.to_text(),
        "runs": game.runs,
        "locked": game.locked,
        "redealsLeft": game.redeals_left,
        "ending": "won" if game.won else "lost" if game.over else None,
        "last": ends_of(game, game.last_move),
        "moves": [
            (
                _number(game, move.source),
                _number(game, move.target),
                _shortened(chances.get(action)),
            )
            for action, move in legal_moves(game).items()
        ],
        "idle": [ends_of(game, move) for move in idle_moves(game)],
        "redealChance": _shortened(chances.get(game.rules.redeal_action)),
        "value": _shortened(value),
    }


def session_view(session: Session) -> View:
    game, advice = session.game, session.advice
    rules = describe_rules(game)
    chances, value = (advice.probabilities, advice.value) if advice else ({}, None)
    return {
        "position": position_view(game, chances, value),
        "deal": None if game.deal_number is None else str(game.deal_number),
        "rules": f"{rules} {UNPROVEN}" if session.dealer.is_unproven(game) else rules,
        "revision": session.revision,
        "movesPlayed": len(game.history),
        "mayUndo": session.may_undo,
        "mayRedeal": session.may_redeal,
        "status": printable(session.status),
        "selected": None if session.selected is None else _number(game, session.selected),
        "choices": [_number(game, cell) for cell in session.choices],
        "hint": ends_of(game, game.move(advice.action)) if advice else None,
        "autoplays": session.autoplays,
        "busy": session.is_busy,
        "record": record_text(game),
        "setAside": session.shelf.records,
    }


def ends_of(game: Game, move: Move | None) -> tuple[int, int] | None:
    return None if move is None else (_number(game, move.source), _number(game, move.target))


def _number(game: Game, cell: Cell) -> int:
    return cell[0] * game.rules.ranks + cell[1]


def _shortened(number: float | None) -> float | None:
    """The pages round again, which gives the same as rounding once only after a cut."""
    if number is None or not math.isfinite(number):
        return None
    return math.trunc(number * 10_000) / 10_000
