"""Finding a board's cells in normalised text, among titles, labels, comments and margins."""

import re

from ..checks import InputError
from .spelling import count_cards, is_gap, words_besides_cells

_SEPARATORS = "\t;,|"
_QUOTES = "\"'“”‘’"  # noqa: RUF001
_ROW_LABEL = re.compile(r"(ROW ?)?[0-4][:.]?|[A-D][:.]?")
_ROW_PREFIX = re.compile(r"^ *(?:ROW *[0-4][:.]? +|[\w #]{0,20}[:=] +)(?=[^\s;,|])")
_END_COMMENT = re.compile(r"(?<=\S)\s+(?:#|//) *([^\W\d_]{3,}).*")
_FEWEST_CARDS = 12  # those of the smallest board

Table = list[list[str]]


def find_cells(text: str) -> Table:
    """The cells of each line that holds cards. A flat board is one such line."""
    lines = text.splitlines()
    found = [line for line in lines if count_cards(line)]
    if len(found) != 4:  # a title may mention a card or two
        found = [line for line in found if not _is_prose(line)] or found
    if len(found) >= _FEWEST_CARDS and all(count_cards(line) == 1 for line in found):
        return [_one_a_line(lines, found)]
    if len(found) == 3 and sum(map(count_cards, found)) == _FEWEST_CARDS:
        # On the smallest board, one row may be nothing but the four gaps.
        found = [line for line in lines if line in found or _is_four_gaps(line)]
    found = [_without_notes(line) for line in found]
    return _split(_rows_within(found[0]) if len(found) == 1 else found)


def _split(lines: list[str]) -> Table:
    for separator in _SEPARATORS:
        if lines and all(line.count(separator) >= 2 for line in lines):
            table = [[_unquoted(cell) for cell in line.split(separator)] for line in lines]
            if all(count_cards(cell) < 2 for row in table for cell in row):
                return [_without_ends(table[0])] if len(table) == 1 else _without_margins(table)
    return _without_labels([_words(line) for line in lines])


def _words(line: str) -> list[str]:
    return re.sub(f"[{_QUOTES}{_SEPARATORS}]", " ", re.sub("\"\"|''", " -- ", line)).split()


def _rows_within(line: str) -> list[str]:
    """One line may mark where its rows end, as in `2C 3C 4C -- / 2D ...`."""
    for mark in ("/", *_SEPARATORS):
        parts = [part for part in line.split(mark) if part.strip()]
        if len(parts) == 4 and sum(count_cards(part) > 1 for part in parts) >= 3:
            return parts
    return [line]


def _one_a_line(lines: list[str], with_cards: list[str]) -> list[str]:
    """The lines from the first card to the last, and any gaps right before and after them."""
    cells = [" ".join(_words(_without_notes(line))) for line in lines]
    first, last = lines.index(with_cards[0]), len(lines) - 1 - lines[::-1].index(with_cards[-1])
    while first > 0 and _is_gap_mark(cells[first - 1]):
        first -= 1
    while last + 1 < len(cells) and _is_gap_mark(cells[last + 1]):
        last += 1
    cells = [cell for cell in cells[first : last + 1] if not re.match(r"(#|//) *\w", cell)]
    blanks_are_gaps = cells.count("") == sum(map(is_gap, cells)) == 4
    return [cell for cell in cells if cell or blanks_are_gaps]


def _is_gap_mark(cell: str) -> bool:
    return cell != "" and is_gap(cell) and not re.fullmatch(r"[\W_]{4,}", cell)  # that is a rule


def _without_notes(line: str) -> str:
    """Drop a label before the cards, and a comment after them. A `#` may also be a gap."""
    comment = _END_COMMENT.search(line)
    if comment and not is_gap(comment[1]):
        line = line[: comment.start()]
    return _ROW_PREFIX.sub("", line)


def _is_prose(line: str) -> bool:
    others = words_besides_cells(line)
    if others and re.match(r"\s*(#|//)", line):
        return True
    return len(others) >= count_cards(line)


def _is_four_gaps(line: str) -> bool:
    cells = (
        re.split(f"[{_SEPARATORS}]", line) if re.search(f"[{_SEPARATORS}]", line) else line.split()
    )
    return len(cells) == 4 and all(is_gap(_unquoted(cell)) for cell in cells)


def _unquoted(cell: str) -> str:
    return cell.strip().removeprefix("=").strip(_QUOTES).strip()


def _without_labels(table: Table) -> Table:
    """Drop a first column that numbers the rows."""
    firsts = [row[0] if row else "" for row in table]
    if len(set(firsts)) == 4 and all(_ROW_LABEL.fullmatch(first) for first in firsts):
        return [row[1:] for row in table]
    return table


def _without_margins(table: Table) -> Table:
    """Tell the empty cells that are gaps from those that a spreadsheet put around the board."""
    longest = max(map(len, table))
    table = [row + [""] * (longest - len(row)) for row in table]
    filled = [column for column in range(longest) if any(row[column] for row in table)]
    trimmed = [row[filled[0] : filled[-1] + 1] for row in table]
    core = _without_labels(trimmed)
    cells = [cell for row in core for cell in row]
    if sum(map(is_gap, cells)) > 0 or len(table) != 4:
        return core
    # All four gaps are then a whole column of empty cells, on one side or the other.
    on_left, on_right = filled[0] > 0 and core is trimmed, filled[-1] < longest - 1
    if on_left and on_right and (filled[0] > 1) == (filled[-1] < longest - 2):
        raise InputError("the gaps could be the first column or the last; mark them with --")
    if on_left and (not on_right or filled[0] > 1):
        return [["", *row] for row in core]
    return [[*row, ""] for row in core] if on_right else core


def _without_ends(cells: list[str]) -> list[str]:
    """The same for a board on one line, where empty cells at its ends make up the four gaps."""
    filled = [place for place, cell in enumerate(cells) if cell]
    before, after = filled[0], len(cells) - 1 - filled[-1]
    core = cells[before : filled[-1] + 1]
    lacking = min(max(4 - sum(map(is_gap, core)), 0), before + after)
    if before and after and 0 < lacking < before + after:
        raise InputError("a gap could be the first cell or the last; mark the gaps with --")
    return [""] * min(before, lacking) + core + [""] * min(after, lacking)
