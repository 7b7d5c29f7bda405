"""Reading boards as people write them: typed by hand, saved from a spreadsheet, or as JSON."""

import re
import reprlib
import unicodedata
from collections import defaultdict
from typing import Any

from ..cards import CARD_NAMES, GAP, RANK_NAMES, SUIT_NAMES, card_number, rank_and_suit
from ..checks import InputError
from ..rules import MAX_RANKS, MIN_RANKS
from .files import decode, parse_json

MAX_BOARD_BYTES = 1 << 16

_SUIT_SYMBOLS = str.maketrans("♣♦♥♠♧♢♡♤", 2 * SUIT_NAMES)
_SEPARATORS = "\t;,|"
_CARD = re.compile(r"(10|[2-9TJQKA1]) ?([CDHS])")
_SUIT_FIRST = re.compile(r"([CDHS]) ?(10|[2-9TJQKA1])")
_GAP_MARK = re.compile(
    r"[-_.*?#~·•–—−□☐]*|X{1,2}|0{1,2}|GAP|EMPTY|NONE|NULL|NAN|N/?A|A|\[ *\]|\( *\)"  # noqa: RUF001
)
_LOOKS_LIKE_CARD = re.compile(
    r"(?<![^\W_])(?:(?:10|[2-9TJQK]) ?[CDHS]|[CDHS](?:10|[2-9TJQK]))(?![^\W_])"
)
_WORD = re.compile(r"\[ *\]|\( *\)|\S+")
_ROW_LABEL = re.compile(r"(ROW ?)?[0-4][:.)]?|[A-D][:.)]?")
_ROW_PREFIX = re.compile(r"^ *(?:ROW *[0-4][:.)]?|[0-4]:) +(?=[^\s;,|])")
_END_COMMENT = re.compile(r"(?<=\S)\s+(?:#|//) *([^\W\d_]{3,}).*")
_LOST_SUIT = re.compile(r"(?<!\w)(10|[2-9TJQKA])[?\ufffd]")
_LOST_SUIT_HINT = "suit symbols were lost when the file was saved; save it as UTF-8"

Rows = list[list[int]]


def read_board(text: str | bytes, ranks: int | None = None) -> Rows:
    """Four rows of card numbers, or a `ValueError` that says what is wrong and where."""
    if not isinstance(text, str | bytes):
        raise InputError(f"a board must be text, not a {type(text).__name__}")
    if len(text) > MAX_BOARD_BYTES:
        raise InputError(f"the board is larger than the limit of {MAX_BOARD_BYTES:,} bytes")
    text = decode(text) if isinstance(text, bytes) else text.lstrip("\ufeff")
    if '"sequences"' in text and 0 <= (start := text.find("{")) < (end := text.rfind("}")):
        text = text[start : end + 1]  # without a title, or the fence of a pasted code block
    is_json = re.match(r'\s*(\{\s*"|\{\s*\}|\[\s*\[|\[\s*")', text) is not None
    cells = _cells_of_json(parse_json(text)) if is_json else _cells_of_text(text)
    if len(cells) != 4:
        raise InputError(
            f"a board has 4 rows of cards, but this has {len(cells)}{_why_no_board(text)}"
        )
    rows = [
        [_read_cell(cell, row, column) for column, cell in enumerate(line)]
        for row, line in enumerate(cells)
    ]
    _check_shape(rows, ranks)
    _check_deck(rows)
    return rows


def _why_no_board(text: str) -> str:
    if text.startswith("PK\3\4"):
        return "; save a spreadsheet as CSV first"
    if len(_LOST_SUIT.findall(text)) > 3:
        return f"; {_LOST_SUIT_HINT}"
    if re.fullmatch(r"[^\n]*\.\w{3,4}", text):
        return "; give the contents of the file, not its name"
    return ""


def _normalised(text: str) -> str:
    """Capitals, suit letters and plain spaces, without invisible characters."""
    text = unicodedata.normalize("NFKC", text).upper().translate(_SUIT_SYMBOLS)
    return re.sub("[\ufe0e\ufe0f\ufeff\u200b-\u200f\u2060]", "", text)


def _cells_of_json(data: Any) -> list[list[str]]:
    if isinstance(data, dict):
        if isinstance(data.get("board"), str):  # as `gaps solve --json` writes it
            return _cells_of_text(data["board"])
        data = data.get("sequences", data.get("board"))
    if isinstance(data, list) and data and all(isinstance(row, str) for row in data):
        return _cells_of_text("\n".join(data))
    if not isinstance(data, list) or not all(isinstance(row, list) for row in data):
        raise InputError('a JSON board must be {"sequences": [four lists of cards]}')
    return [[_normalised(str(cell)).strip() for cell in row] for row in data]


def _cells_of_text(text: str) -> list[list[str]]:
    lines = [_without_notes(line) for line in _card_lines(_normalised(text))]
    for separator in _SEPARATORS:
        if lines and all(line.count(separator) >= 2 for line in lines):
            table = [[_unquoted(cell) for cell in line.split(separator)] for line in lines]
            if all(len(_LOOKS_LIKE_CARD.findall(cell)) < 2 for row in table for cell in row):
                return _without_margins(table)
    spaced = [re.sub(f"[\"'{_SEPARATORS}]", " ", line) for line in lines]
    return _without_labels([_WORD.findall(line) for line in spaced])


def _card_lines(text: str) -> list[str]:
    """The lines of the board, without titles, headers, rules, comments and blank lines."""
    lines = text.splitlines()
    counts = [len(_LOOKS_LIKE_CARD.findall(line)) for line in lines]
    with_cards = [line for line, count in zip(lines, counts, strict=True) if count]
    if len(with_cards) > 4:  # a title may mention a card or two
        return [line for line in with_cards if not _is_prose(line)]
    if len(with_cards) == 3 and sum(counts) == 4 * (MIN_RANKS - 1):
        # On the smallest board, one row may be nothing but the four gaps.
        return [line for line in lines if line in with_cards or _is_four_gaps(line)]
    return with_cards


def _without_notes(line: str) -> str:
    """Drop a label before the cards, and a comment after them. A `#` may also be a gap."""
    comment = _END_COMMENT.search(line)
    if comment and not _is_gap(comment[1]):
        line = line[: comment.start()]
    return _ROW_PREFIX.sub("", line)


def _is_prose(line: str) -> bool:
    words = re.findall(r"[^\W_]+", _LOOKS_LIKE_CARD.sub(" ", line))
    others = [word for word in words if not _is_gap(word)]
    if others and re.match(r"\s*(#|//)", line):
        return True
    return len(others) >= len(_LOOKS_LIKE_CARD.findall(line))


def _is_four_gaps(line: str) -> bool:
    cells = (
        re.split(f"[{_SEPARATORS}]", line) if re.search(f"[{_SEPARATORS}]", line) else line.split()
    )
    return len(cells) == 4 and all(_is_gap(_unquoted(cell)) for cell in cells)


def _is_gap(cell: str) -> bool:
    return bool(_GAP_MARK.fullmatch(cell) or re.fullmatch("[A1] ?[CDHS]|[CDHS] ?[A1]", cell))


def _unquoted(cell: str) -> str:
    return cell.strip().removeprefix("=").strip("\"'“”‘’").strip()  # noqa: RUF001


def _without_labels(table: list[list[str]]) -> list[list[str]]:
    """Drop a first column that numbers the rows."""
    firsts = [row[0] if row else "" for row in table]
    if len(set(firsts)) == 4 and all(_ROW_LABEL.fullmatch(first) for first in firsts):
        return [row[1:] for row in table]
    return table


def _without_margins(table: list[list[str]]) -> list[list[str]]:
    """Tell the empty cells that are gaps from those that a spreadsheet put around the board."""
    longest = max(map(len, table))
    table = [row + [""] * (longest - len(row)) for row in table]
    filled = [column for column in range(longest) if any(row[column] for row in table)]
    trimmed = [row[filled[0] : filled[-1] + 1] for row in table]
    core = _without_labels(trimmed)
    cells = [cell for row in core for cell in row]
    if sum(map(_is_gap, cells)) > 0 or len(table) != 4:
        return core
    # All four gaps are then a whole column of empty cells, on one side or the other.
    on_left, on_right = filled[0] > 0 and core is trimmed, filled[-1] < longest - 1
    if on_left and on_right and (filled[0] > 1) == (filled[-1] < longest - 2):
        raise InputError("the gaps could be the first column or the last; mark them with --")
    if on_left and (not on_right or filled[0] > 1):
        return [["", *row] for row in core]
    return [[*row, ""] for row in core] if on_right else core


def _read_cell(cell: str, row: int, column: int) -> int:
    if _is_gap(cell):
        return GAP
    if match := _CARD.fullmatch(cell):
        rank, suit = match.groups()
    elif match := _SUIT_FIRST.fullmatch(cell):
        suit, rank = match.groups()
    else:
        hint = "a card is a rank and a suit, such as 7H or 10c, and a gap is --"
        if _LOST_SUIT.fullmatch(cell):
            hint = _LOST_SUIT_HINT
        raise InputError(f"{_place(row, column)}: cannot read {reprlib.repr(cell)}; {hint}")
    return card_number(RANK_NAMES.index(rank.replace("10", "T")) + 2, SUIT_NAMES.index(suit))


def _place(row: int, column: int) -> str:
    return f"row {row + 1}, column {column + 1}"


def _check_shape(rows: Rows, ranks: int | None) -> None:
    lengths = [len(row) for row in rows]
    if len(set(lengths)) > 1:
        present = {card for row in rows for card in row}
        absent = [
            CARD_NAMES[card] for card in _deck(min(max(lengths), MAX_RANKS)) if card not in present
        ]
        hint = f"missing: {' '.join(absent)}" if 0 < len(absent) < 4 else "mark every gap, as --"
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


def _deck(ranks: int) -> list[int]:
    return [card_number(rank, suit) for suit in range(4) for rank in range(2, ranks + 1)]


def _check_deck(rows: Rows) -> None:
    ranks, places = len(rows[0]), defaultdict(list)
    for row, cards in enumerate(rows):
        for column, card in enumerate(cards):
            places[card].append(_place(row, column))
    gaps, faults = places.pop(GAP, []), []
    for card, found in places.items():
        if rank_and_suit(card)[0] > ranks:
            faults.append(f"{CARD_NAMES[card]} ({found[0]}) is too high for rows of {ranks}")
        elif len(found) > 1:
            faults.append(f"{CARD_NAMES[card]} appears {len(found)} times ({' and '.join(found)})")
    if absent := [CARD_NAMES[card] for card in _deck(ranks) if card not in places]:
        faults.append(f"missing: {' '.join(absent)}")
    if len(gaps) != 4:
        where = f" ({' and '.join(gaps)})" if 0 < len(gaps) < 8 else ""
        faults.append(f"there are {len(gaps)} gaps, not 4{where}")
    if faults:
        raise InputError(f"impossible board: {'; '.join(faults)}")
