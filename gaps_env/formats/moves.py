"""The notation of moves. A move is its card, and a 2 adds its row: `KH 8C 2H>row1 redeal`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..cards import CARD_NAMES, GAP, Move, name_cell
from .spelling import SPACED_CARD, plain, read_cell

REDEAL = "redeal"
_ARROW = r"(?:-{0,2}>|=>|[→-⇿⟶-⟿➔-➾]|\\(?:LONG)?RIGHTARROW|\\TO\b|@|\b(?:IN)?TO\b|\bIN\b)"
_PLACE = rf"[ \t(*`$}}]{{0,6}}{_ARROW}?(?:[ \t*`$]|\\TEXT\{{){{0,6}}ROW ?(?P<row>\d{{1,9}})"
_COLUMN = r"(?:,? COLUMN (?P<column>\d{1,9}))?"
_MOVE = rf"{SPACED_CARD.pattern}|RE-?DEAL"
_LIST_NUMBER = r"(?:MOVE |STEP )?\d{1,6}[.):]"
# LaTeX's wrappers, and the language of a code fence.
_MARKUP = rf"\\(?:BOXED|TEXT(?:TT|BF)?|MATH(?:RM|TT|BF))\b|```(?!{_MOVE})[A-Z]\w{{0,20}}(?=\s)"
_TOKEN = re.compile(
    rf"{_MARKUP}|{_LIST_NUMBER}|(?P<redeal>RE-?DEAL\b)"
    rf"|(?P<card>{SPACED_CARD.pattern})(?:{_PLACE}{_COLUMN}(?!\w))?|\w+"
)


class WrittenMove(NamedTuple):
    """What a text asks for. Its row and column count from 0, and are None if it gives none."""

    words: str
    card: int | None = None  # None for the redeal, and for what cannot be read
    row: int | None = None
    column: int | None = None


def write_move(move: Move | None) -> str:
    """None is the redeal."""
    if move is None:
        return REDEAL
    row, column = move.target
    return CARD_NAMES[move.card] + (f">row{row + 1}" if column == 0 else "")


def describe_move(move: Move | None) -> str:
    """The long form, for messages. It reads back as the same move."""
    return REDEAL if move is None else f"{CARD_NAMES[move.card]} to {name_cell(*move.target)}"


def split_moves(text: str) -> Iterator[WrittenMove]:
    """Marks and the numbers of a list are passed over, but no word is."""
    for token in _TOKEN.finditer(plain(text)):
        if token["redeal"]:
            yield WrittenMove(REDEAL)
        elif token["card"] and (card := read_cell(token["card"])) != GAP:
            place = (int(token[part]) - 1 if token[part] else None for part in ("row", "column"))
            yield WrittenMove(token[0], card, *place)
        elif not re.fullmatch(_LIST_NUMBER, token[0]) and token[0][0] not in "\\`":
            yield WrittenMove(token[0])
