"""Reading boards as people and programs write them: typed, from a spreadsheet, or as JSON."""

import re
import reprlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from ..cards import GAP, card_number, name_card, name_cell, rank_and_suit
from ..checks import InputError
from ..rules import MAX_RANKS, MIN_RANKS
from .files import decode, parse_json
from .layout import Table, find_cells
from .spelling import SPACED_CARD, count_cards, is_gap, normalised, plain, read_cell

MAX_BOARD_BYTES = 1 << 16

_BOARD_KEYS = ("sequences", "board", "grid", "rows", "tableau", "layout", "cards")
_SPELLING_HINT = "a card is a rank and a suit, such as 7H or 10c, and a gap is --"
_LOST_SUIT = re.compile(r"(?<!\w)(10|[2-9TJQKA])[?\ufffd]")
_LOST_SUIT_HINT = "suit symbols were lost when the file was saved; save it as UTF-8"
_NUMBERS_HINT = "programs number the cards in different ways, so write each as 7H or 10c"

Rows = list[list[int]]


def read_board(text: str | bytes, ranks: int | None = None) -> Rows:
    """Four rows of card numbers, or a `ValueError` that says what is wrong and where."""
    if not isinstance(text, str | bytes):
        raise InputError(f"a board must be text, not a {type(text).__name__}")
    if len(text) > MAX_BOARD_BYTES:
        raise InputError(f"the board is larger than the limit of {MAX_BOARD_BYTES:,} bytes")
    if text[:4] in (b"PK\3\4", "PK\3\4"):
        raise InputError("this is a zip file; save a spreadsheet as CSV first")
    text = decode(text) if isinstance(text, bytes) else text.lstrip("\ufeff")
    table = _four_rows(_cells(text), text)
    if not any(is_gap(cell) for row in table for cell in row):
        table = in_fixed_columns(text) or table
    rows = [
        [_read_cell(cell, row, column) for column, cell in enumerate(line)]
        for row, line in enumerate(table)
    ]
    _check_shape(rows, ranks)
    if all(len(re.findall(rf"(?i)\b0?{rank}[CDHS♣♦♥♠]", text)) == 4 for rank in (0, 10)):
        raise InputError("with both 0 and 10, the ranks seem to count from 0; write them as 2 to K")
    _check_deck(rows)
    return rows


def read_redeals_left(text: str | bytes) -> int | None:
    """What a printed game says below its board."""
    said = re.search(
        r"(?i)\bredeals left:? ?(\d)\b", decode(text) if isinstance(text, bytes) else text
    )
    return int(said[1]) if said else None


def _cells(text: str) -> Table:
    if '"sequences"' in text and 0 <= (start := text.find("{")) < (end := text.rfind("}")):
        text = text[start : end + 1]  # without a title, or the fence of a pasted code block
    if re.match(r'\s*(\{\s*["}]|\[)', text):
        try:
            data = parse_json(text)
        except InputError:
            if text.lstrip()[0] == "{" or not count_cards(normalised(text)):
                raise
        else:
            return _cells_of_json(data)
    # A program's printed list of lists has a row to each inner one.
    return find_cells(normalised(re.sub(r"\], *\[", "]\n[", text) if "[[" in text else text))


def _cells_of_json(data: Any) -> Table:
    if isinstance(data, dict):
        if data.get("format") == "gaps-record":
            raise InputError("this is the record of a game, which load_record reads")
        data = next((data[key] for key in _BOARD_KEYS if key in data), None)
    if isinstance(data, str):  # as `gaps solve --json` writes it
        return find_cells(normalised(data))
    if not isinstance(data, list):
        raise InputError('a JSON board is a list of cards, or {"sequences": [four such lists]}')
    if any(isinstance(row, str) and count_cards(normalised(row)) > 1 for row in data):
        return find_cells(normalised("\n".join(map(str, data))))
    rows = data if all(isinstance(row, list) for row in data) else [data]
    return [[normalised(_as_text(cell)).strip() for cell in row] for row in rows]


def _as_text(cell: Any) -> str:
    if isinstance(cell, dict) and cell.keys() >= {"rank", "suit"}:
        return f"{cell['rank']} of {cell['suit']}"
    return str(cell)


def _four_rows(table: Table, text: str) -> Table:
    """A flat board, with all its cells in order, is cut into its rows."""
    if len(table) == 4:
        return table
    if len(table) != 1:
        raise InputError(
            "a board is 4 rows of cards, or all its cells on one line or one a line, but this has "
            f"{len(table)} lines with cards that can be read{_why_no_board(table, text)}"
        )
    (cells,), (length, left_over) = table, divmod(len(table[0]), 4)
    if left_over or not MIN_RANKS <= length <= MAX_RANKS:
        for number, cell in enumerate(cells, 1):
            if read_cell(cell) is None:
                raise _unreadable(cell, f"cell {number}")
        cards = [card for cell in cells if (card := read_cell(cell)) not in (None, GAP)]
        gaps, hint = len(cells) - len(cards), _what_is_missing(cards, (len(cells) + 3) // 4)
        if not hint and gaps < 4:
            hint = "mark every gap, as --"
        hint = f"; {hint}" if hint else ""
        raise InputError(
            "a flat board lists all its cells, which for a full deck are 48 cards and 4 gaps, but "
            f"this has {len(cells) - gaps} and {gaps}{hint}"
        )
    return [cells[start : start + length] for start in range(0, len(cells), length)]


def _why_no_board(table: Table, text: str) -> str:
    if len(_LOST_SUIT.findall(text)) > 3:
        return f"; {_LOST_SUIT_HINT}"
    if re.fullmatch(r"[^\n]*\.\w{3,4}", text):
        return "; give the contents of the file, not its name"
    if "\0" in text:
        return "; UTF-16 needs its byte-order mark, so save it as UTF-8"
    if len(table) > 4 and all(len(row) == 4 for row in table):
        return "; lines of 4 could be its columns, or pieces of its rows"
    if not table and len(re.findall(r"\b\d+\b", text)) >= 4 * MIN_RANKS:
        return f"; {_NUMBERS_HINT}"
    return "" if table else f"; {_SPELLING_HINT}"


def _read_cell(cell: str, row: int, column: int) -> int:
    card = read_cell(cell)
    if card is None:
        raise _unreadable(cell, name_cell(row, column))
    return card


def _unreadable(cell: str, place: str) -> InputError:
    hint = _NUMBERS_HINT if re.fullmatch(r"-?\d+", cell) else _SPELLING_HINT
    hint = _LOST_SUIT_HINT if _LOST_SUIT.fullmatch(cell) else hint
    return InputError(f"{place}: cannot read {reprlib.repr(cell)}; {hint}")


def _check_shape(rows: Rows, ranks: int | None) -> None:
    lengths = [len(row) for row in rows]
    if len(set(lengths)) > 1:
        hint = (
            _what_is_missing([card for row in rows for card in row], max(lengths))
            or "mark every gap, as --"
        )
        raise InputError(
            f"the rows must be equally long, but have {', '.join(map(str, lengths))} cells; {hint}"
        )
    if not MIN_RANKS <= lengths[0] <= MAX_RANKS:
        raise InputError(f"a row has {MIN_RANKS} to {MAX_RANKS} cells, but these have {lengths[0]}")
    if (
        not any(GAP in row for row in rows)
        and max(map(max, rows)) - card_number(2, 3) >= lengths[0] - 1
    ):
        raise InputError("the board has no gaps; mark each of the four, as --")
    if ranks not in (None, lengths[0]):
        raise InputError(f"the board has rows of {lengths[0]}, but the rules have ranks={ranks}")


def _what_is_missing(cards: Sequence[int | None], ranks: int) -> str:
    """Nothing if many cards are, since the size is then in doubt."""
    absent = [card for card in _deck(min(ranks, MAX_RANKS)) if card not in cards]
    return _name_missing(absent) if 0 < len(absent) < 4 else ""


def _name_missing(cards: Sequence[int]) -> str:
    return f"missing: {', '.join(map(name_card, cards))}"


def _deck(ranks: int) -> list[int]:
    return [card_number(rank, suit) for suit in range(4) for rank in range(2, ranks + 1)]


def _check_deck(rows: Rows) -> None:
    ranks, places = len(rows[0]), defaultdict(list)
    for row, cards in enumerate(rows):
        for column, card in enumerate(cards):
            places[card].append(name_cell(row, column))
    gaps, faults = places.pop(GAP, []), []
    for card, found in places.items():
        if rank_and_suit(card)[0] > ranks:
            faults.append(f"the {name_card(card)} ({found[0]}) is too high for rows of {ranks}")
        elif len(found) > 1:
            where = " and ".join(found)
            faults.append(f"the {name_card(card)} appears {len(found)} times ({where})")
    if absent := [card for card in _deck(ranks) if card not in places]:
        faults.append(_name_missing(absent))
    if len(gaps) != 4:
        where = f" ({' and '.join(gaps)})" if 0 < len(gaps) < 8 else ""
        faults.append(f"there are {len(gaps)} gaps, not 4{where}")
    if faults:
        raise InputError(f"impossible board: {'; '.join(faults)}")


def in_fixed_columns(text: str) -> list[list[str]] | None:
    """The cells of a board whose gaps are left blank, if the cards' places allow only one."""
    lines = [line for line in plain(text).splitlines() if len(SPACED_CARD.findall(line)) > 1]
    rows = [list(SPACED_CARD.finditer(line)) for line in lines]
    if len(rows) != 4 or any("\t" in line for line in lines):
        return None
    ranks = sum(map(len, rows)) // 4 + 1
    for edge in (0, 1):  # tens may be wider, so the cards line up on their left or on their right
        cards = [{card.span()[edge]: card[0] for card in row} for row in rows]
        places = sorted({place for row in cards for place in row})
        pitch = min(right - left for left, right in pairwise(places))
        margin = min(row[0].start() for row in rows)
        columns = range(places[0], places[0] + ranks * pitch, pitch)
        if pitch < 2 or not set(places) <= set(columns):
            continue
        if places[-1] != columns[-1] and margin >= pitch:  # a blank column could be the first
            return None
        table = [[row.get(place, "") for place in columns] for row in cards]
        # Rows that merely stop short look the same as rows whose gaps were left out.
        is_inside = any(not left and right for row in table for left, right in pairwise(row))
        is_padded = all(len(line) >= margin + ranks * pitch - 1 for line in lines)
        return table if is_inside or is_padded else None
    return None
