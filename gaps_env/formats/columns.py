"""Boards that are printed in fixed columns, with their gaps left blank."""

from itertools import pairwise

from .spelling import SPACED_CARD, plain


def in_fixed_columns(text: str) -> list[list[str]] | None:
    """The cells, if the places of the cards allow one board only."""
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
