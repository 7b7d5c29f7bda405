"""Cards, cells and moves as plain data, and board text as the project writes it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

RANK_NAMES = "23456789TJQK"
SUIT_NAMES = "CDHS"
GAP = 48

CARD_NAMES = (*(rank + suit for suit in SUIT_NAMES for rank in RANK_NAMES), "--")

Cell = tuple[int, int]


class Move(NamedTuple):
    """What a fill action does. Cells are (row, column), counted from 0."""

    card: int
    """The card that moves, numbered as in the `cards` observation."""
    source: Cell
    """The cell that becomes a gap."""
    target: Cell
    """The gap that is filled."""


class Scene(NamedTuple):
    """All that is drawn of a game."""

    grid: Any
    """`uint8 (4, ranks)`: the cards, numbered as in the `cards` observation."""
    runs: tuple[int, ...]
    """The number of locked cards in each row."""
    live_gaps: set[Cell]
    """The gaps that a legal move fills."""
    last_move: Move | None
    """The move that led here, or None at the start of a round."""
    redeals_left: int
    """The number of redeals still allowed."""
    ending: str | None
    """`"won"`, `"lost"`, or None while the game goes on."""


def card_number(rank: int, suit: int) -> int:
    """The number of a card of rank 2 to 13, as in the `cards` observation."""
    return suit * len(RANK_NAMES) + rank - 2


def rank_and_suit(card: int) -> tuple[int, int]:
    suit, height = divmod(card, len(RANK_NAMES))
    return height + 2, suit


def name_card(card: int) -> str:
    """As a player says it, such as "queen of clubs"."""
    rank, suit = rank_and_suit(card)
    court = {11: "jack", 12: "queen", 13: "king"}
    return f"{court.get(rank, rank)} of {('clubs', 'diamonds', 'hearts', 'spades')[suit]}"


def name_cell(row: int, column: int) -> str:
    """People count from 1."""
    return f"row {row + 1}, column {column + 1}"


def board_text(rows: Sequence[Sequence[int]]) -> str:
    return "\n".join(" ".join(CARD_NAMES[card] for card in row) for row in rows)
