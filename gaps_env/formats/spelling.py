"""How people and programs spell a card or a gap.

A board must hold each card of its deck once, so a spelling taken the wrong way ends in a refusal.
"""

import re
import unicodedata
from functools import lru_cache

from ..cards import GAP, RANK_NAMES, SUIT_NAMES, card_number

_RANK_WORDS = "TWO THREE FOUR FIVE SIX SEVEN EIGHT NINE TEN JACK QUEEN KING"
_RANKS = {
    **{name: rank for rank, name in enumerate(RANK_NAMES, 2)},
    **{word: rank for rank, word in enumerate(_RANK_WORDS.split(), 2)},
    **{f"{rank:0{digits}}": rank for rank in range(1, 14) for digits in (1, 2)},
    **dict.fromkeys(("X", "0"), 10),
    **dict.fromkeys(("A", "ACE", "14"), 1),
}
_RANK = "|".join(sorted(_RANKS, key=len, reverse=True))
_SUIT = "CLUBS?|DIAMONDS?|HEARTS?|SPADES?|[CDHS]"


def _card_pattern(between: str) -> re.Pattern[str]:
    either_way = f"({_RANK}){between}({_SUIT})|({_SUIT}){between}({_RANK})"
    return re.compile(rf"(?<![^\W_])(?:{either_way})(?![^\W_])")


_CARD = _card_pattern("")
SPACED_CARD = _card_pattern("(?:[ _-]OF[ _-]|[-_]| {1,2})?")
_GAP_MARK = re.compile(
    r"[-_.*?#~·•–—−□☐]*|X{1,2}|0{1,2}|G|GAP|EMPTY|BLANK|NONE|NULL|NIL|NAN|N/?A|A"  # noqa: RUF001
)
_SYMBOLS = str.maketrans("♣♦♥♠♧♢♡♤│┃║┆", 2 * SUIT_NAMES + "||||")
_INVISIBLE = re.compile("\x1b\\[[0-9;?]*[A-Za-z]|[\ufe0e\ufe0f\ufeff\u200b-\u200f\u2060]")
_PLAYING_CARD = re.compile("[\U0001f0a0-\U0001f0df]")
_EMPTY_BRACKETS = re.compile(r"\[ *\]|\( *\)")
_PACKED_CELL = r"(?:10|[2-9TXJQKA])[CDHS]|--|__|\.\.|XX"
_PACKED = re.compile(rf"(?<!\S)(?:{_PACKED_CELL}){{4,}}+(?!\S)")


def plain(text: str) -> str:
    """Capitals, plain spaces and letters for suits, without colours."""
    text = _PLAYING_CARD.sub(_named, _INVISIBLE.sub("", text))
    # In pieces, since a long run of accents takes quadratic time.
    pieces = (unicodedata.normalize("NFKC", text[i : i + 128]) for i in range(0, len(text), 128))
    return "".join(pieces).upper().translate(_SYMBOLS)


def normalised(text: str) -> str:
    """Plain text with one word a card, without brackets or highlights."""
    text = re.sub(r"[][(){}<>`]", " ", _EMPTY_BRACKETS.sub(" -- ", plain(text)))
    text = _PACKED.sub(lambda packed: " ".join(re.findall(_PACKED_CELL, packed[0])), text)
    # Only as a board's own habit, or else a row's label C and a gap X would make the card CX.
    if len(SPACED_CARD.findall(text)) > 2 * len(_CARD.findall(text)):
        text = SPACED_CARD.sub(lambda card: "".join(filter(None, card.groups())), text)
    return re.sub(r"(?<![*!])[*!]++(?=\w)|(?<=\w)[*!]+", "", text)


def _named(symbol: re.Match[str]) -> str:
    name = unicodedata.name(symbol[0], "unknown").removeprefix("PLAYING CARD ")
    return " -- " if name == "BACK" else f" {name.replace(' OF ', '')} "


@lru_cache(maxsize=256)  # Boards repeat the same few cells, and each is read twice.
def read_cell(cell: str) -> int | None:
    """The number of a normalised cell's card. An Ace is a gap."""
    if _GAP_MARK.fullmatch(cell):
        return GAP
    match = SPACED_CARD.fullmatch(cell)
    if match is None:
        return None
    rank, suit = _RANKS[match[1] or match[4]], match[2] or match[3]
    return GAP if rank == 1 else card_number(rank, SUIT_NAMES.index(suit[0]))


def is_gap(cell: str) -> bool:
    return read_cell(cell) == GAP


def count_cards(text: str) -> int:
    return sum(not is_gap(card[0]) for card in _CARD.finditer(text))


def words_besides_cells(text: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+", _CARD.sub(" ", text)) if not is_gap(word)]
