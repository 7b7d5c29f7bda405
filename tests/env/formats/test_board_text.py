import contextlib
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BOARD, SAMPLES, WON, any_deal, any_rules

from gaps_env import Game, Rules
from gaps_env.formats.boards import MAX_BOARD_BYTES


def table(text, separator, gap="", before="", after=""):
    rows = ([gap if cell == "--" else cell for cell in row.split()] for row in text.splitlines())
    return "\r\n".join(before + separator.join(row) + after for row in rows)


def solvitaire(text):
    rows = text.replace("T", "10").replace("--", "AS").splitlines()
    return json.dumps({"sequences": [row.split() for row in rows]}, indent=1)


def symbols(text):
    return text.translate(str.maketrans("CDHS", "♣♦♥♠"))


def each_card(spell, gap="--"):
    """Spell every card from its rank, 2 to 13, and its suit, 0 to 3."""

    def one(card):
        return spell("23456789TJQK".index(card[1]) + 2, "CDHS".index(card[2]))

    return lambda text: re.sub(r"(\w)(\w)", one, text).replace("--", gap)


def nested(text, cell=lambda cell: None if cell == "--" else cell):
    return [list(map(cell, row.split())) for row in text.splitlines()]


FACES = ["", "", *map(str, range(2, 11)), "J", "Q", "K"]
WORDS = "- - Two Three Four Five Six Seven Eight Nine Ten Jack Queen King".split()  # noqa: SIM905
SUITS = ["Clubs", "Diamonds", "Hearts", "Spades"]
MARKS = [*"_.*x0—#Ag", "NaN"]
SPELLINGS = {
    "tens": lambda text: text.replace("T", "10"),
    "lower case": str.lower,
    "symbols": symbols,
    "emoji": lambda text: re.sub("([♣♦♥♠])", "\\1\ufe0f", symbols(text)),
    "aces": lambda text: text.replace("--", "AH", 1).replace("--", "as"),
    "suit first": lambda text: re.sub(r"(\w)(\w)", r"\2\1", text),
    "title": lambda text: f"Friday's game, stuck on 2H\n\n{text}\n\n",
    "comment": lambda text: f"# I moved 2C 3C 4C\n{text}",
    "padding": lambda text: "  " + text.replace(" ", " \u00a0 ").replace("\n", " \n\n\t"),
    "row numbers": lambda text: "\n".join(f"{n}: {r}" for n, r in enumerate(text.splitlines(), 1)),
    "row names": lambda text: "\n".join(
        f"Row {n}: {row}" for n, row in enumerate(table(text, ", ", "--").splitlines(), 1)
    ),
    "end comment": lambda text: text.replace("\n", "  # stuck on 2H\n", 1),
    "markdown": lambda text: table(text, " | ", "--", "| ", " |"),
    "quoted": lambda text: table(text, '","', "", '"', '"'),
    "header": lambda text: "sep=;\nA;B;C1;C2\n" + table(text, ";") + "\n;;;",
    "margins": lambda text: table(text, ",", "--", ",", ",,"),
    "solvitaire": solvitaire,
    "pasted json": lambda text: f"Deal 3\n```json\n{solvitaire(text)}\n```",
    "our json": lambda text: json.dumps({"board": text}),
    **{f"gap {mark}": lambda text, mark=mark: text.replace("--", mark) for mark in MARKS},
    "gap [ ]": lambda text: text.replace("--", "[ ]"),
    **{f"cells {s!r}": lambda text, s=s: table(text, s) for s in (",", ";", "\t", "|", ", ")},
    **{
        name: lambda text, name=name: symbols(table(text, "\t")).encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-32")
    },
    "packed symbols": lambda text: (symbols(text).replace(" ", "") + "\n").encode(),
    "curly quotes": lambda text: table(text, "”,“", "", "“", "”").encode("cp1252"),
    "one line": lambda text: "Deal 3: " + " ".join(text.split()),
    "one line of cells": lambda text: table(text, ",").replace("\r\n", ","),
    "rows on one line": lambda text: text.replace("\n", " / "),
    "one a line": lambda text: "Deal 3\n------\n" + text.replace(" ", "\n") + "\n",
    "one a line, spaced": lambda text: text.replace("\n", "\n\n").replace(" ", ",\n"),
    "flat json": lambda text: json.dumps(text.lower().replace("t", "x").split(), indent=2),
    "flat json with nulls": lambda text: json.dumps({"board": sum(nested(text), [])}),  # noqa: RUF017
    "json of objects": lambda text: json.dumps(
        nested(text, lambda c: {"rank": c[0], "suit": c[1]} if c != "--" else None)
    ),
    "python": lambda text: repr(nested(text)),
    "packed": lambda text: text.replace(" ", ""),
    "x for ten": lambda text: text.replace("T", "x").replace("--", "x"),
    "0 for ten": lambda text: text.replace("T", "0"),
    "numbered ranks": each_card(lambda rank, suit: f"{rank:02}{'cdhs'[suit]}", "01c"),
    "numbered, suit first": each_card(lambda rank, suit: f"{'CDHS'[suit]}-{rank}", "S-14"),
    "words": each_card(lambda rank, suit: f"{WORDS[rank]} of {SUITS[suit]}", "Ace of Spades"),
    "brackets": each_card(lambda rank, suit: f"[{FACES[rank]:2} {'♣♦♥♠'[suit]} ]", "[     ]"),
    "card symbols": each_card(
        lambda rank, suit: chr(0x1F0D0 - 16 * suit + rank + (rank > 11)), "\U0001f0a0"
    ),
    "colours": lambda text: "\x1b[2J\x1b[H" + re.sub(r"(\w[DH])", "\x1b[31m\\1\x1b[0m", text),
    "highlights": lambda text: text.replace("2C", "**2C**").replace("3D", "<3D>"),
    "box": lambda text: "┌──┬──┐\n" + table(text, "│", "--", "│", "│"),
    "freecell solver": lambda text: re.sub("(?m)^", ": ", text),
    "solvitaire's log": lambda text: (
        "--- Sequences -----------\n\n"
        + text.replace("--", "__").replace("T", "10").replace("\n", " \n\n")
        + " \n\n==================================="
    ),
    "cp1252": lambda text: f"Partie réussie\r{text}".replace("--", "—").encode("cp1252"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_board(spelling):
    gaps_first = "-- 2C 3C 4C\n-- 2D 3D 4D\n-- 2H 3H 4H\n-- 2S 3S 4S"
    for text in (BOARD, WON, gaps_first):
        assert Game.from_text(SPELLINGS[spelling](text)).to_text() == text


@pytest.mark.slow
@given(any_rules, any_deal, st.sampled_from(list(SPELLINGS)))
@settings(max_examples=500)
def test_any_deal_survives_any_spelling(rules, deal, spelling):
    text = Game.deal(deal, rules).to_text()
    assert Game.from_text(SPELLINGS[spelling](text)).to_text() == text


def test_deal_24_is_not_taken_for_utf_16():
    text = Game.deal(24).to_text()
    assert Game.from_text(SPELLINGS["packed symbols"](text)).to_text() == text


@given(any_rules, any_deal, st.sampled_from(["{:3}", "{:>4}", "{:<5}", "[{:3}]"]), st.booleans())
@settings(max_examples=150)
def test_blank_gaps_in_fixed_columns_are_read_or_refused_but_never_misread(
    rules, deal, cell, strip
):
    text = Game.deal(deal, rules).to_text()
    faces = nested(text.replace("T", "10" if cell != "{:3}" else "T"), lambda one: one.strip("-"))
    lines = ["".join(map(cell.format, row)) for row in faces]
    printed = "Deal 2H\n" + "\n".join(line.rstrip() if strip else line for line in lines)
    is_plain = all(sum(map(bool, row)) > 1 for row in faces) and any(
        "" in row[1:-4] for row in faces
    )
    with contextlib.nullcontext() if is_plain else contextlib.suppress(ValueError):
        assert Game.from_text(printed).to_text() == text


def test_a_printed_game_keeps_its_redeals_unless_the_caller_decides():
    printed = str(Game.from_text(BOARD, redeals_left=0))
    assert (
        Game.from_text(printed).redeals_left == Game.from_text(printed.encode()).redeals_left == 0
    )
    assert Game.from_text(printed, redeals_left=1).redeals_left == 1
    many = str(Game.deal(0, Rules(redeals=5)))
    assert Game.from_text(many).redeals_left == 5
    assert Game.from_text(many, Rules(redeals=1)).redeals_left == 1


def test_a_row_of_nothing_but_gaps():
    text = "2C 3C 4C 2S\n-- -- -- --\n2D 3D 4D 3S\n2H 3H 4H 4S"
    for written in (text, table(text, ","), text.replace("--", "AS")):
        assert Game.from_text(written).to_text() == text


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (
            BOARD.replace("9C", "JD"),
            r"jack of diamonds .* \(row 1, column 1 and row 4, column 11\); missing: 9 of clubs",
        ),
        (BOARD.replace("9C", "--"), "missing: 9 of clubs; there are 5 gaps.*row 4, column 11"),
        (BOARD.replace(" 9C", ""), "13, 13, 13, 12 cells; missing: 9 of clubs"),
        (BOARD.replace("9C", "9X"), "row 4, column 11: cannot read '9X'"),
        (BOARD.replace("9C", "9?"), "save it as UTF-8"),
        (symbols(BOARD).encode("cp1252", "replace"), "save it as UTF-8"),
        (b"PK\3\4 and so on", "as CSV"),
        ("board.txt", "not its name"),
        (BOARD.replace(" --", ""), "mark every gap"),
        (BOARD + "\n" + BOARD, "this has 8"),
        (WON.replace("4C", "KC"), "king of clubs .* too high"),
        (WON.replace(" --", ""), "these have 3"),
        (table(WON, ",", "", ",", ""), "first column or the last"),
        ("", "this has 0"),
        (
            " ".join(BOARD.split()[1:]),
            "48 cards and 4 gaps, but this has 47 and 4; missing: jack of diamonds$",
        ),
        (BOARD.encode("utf-16-le"), "UTF-16 needs its byte-order mark"),
        (b"\x89PNG\x81\x8d\x90", "this has 0"),
        (BOARD.replace("--", ""), "mark every gap"),
        (re.sub("(?m)^", "    ", WON.replace("--", "  ")), "these have 3"),
        ("\n".join(BOARD.replace("--", "").split()), "has no gaps; mark each"),
        (" ".join(BOARD.split()).replace("9C", "9 X"), "cell 50: cannot read '9'"),
        (BOARD.replace(" --\n", "/-- ").replace("\n", "/"), "12, 14, 13, 13 cells"),
        ("," + table(WON, ",").replace("\r\n", ","), "first cell or the last"),
        ("\n".join(map(" ".join, zip(*nested(BOARD, str), strict=True))), "could be its columns"),
        (each_card(lambda rank, suit: f"{rank - 1}{'CDHS'[suit]}", "0S")(BOARD), "count from 0"),
        (each_card(lambda rank, suit: f"{rank - 2}{'CDHS'[suit]}")(BOARD), "count from 0"),
        (each_card(lambda rank, suit: f"{rank + 13 * suit}", "0")(BOARD), "number the cards"),
        (json.dumps(list(range(52))), "number the cards"),
        (symbols(BOARD).replace("J", "V"), "row 1, column 1: cannot read"),
        ((SAMPLES / "record-v1-board.json").read_text(), "load_record"),
        ('{"sequences": 3}', "sequences"),
        ('{"sequences": [', "not valid JSON"),
        ("[" * 5000, "nested deeper than the limit of 16"),
        (" " * MAX_BOARD_BYTES + BOARD, "limit of 65,536"),
        (None, "must be text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_board_is_explained(text, reason):
    with pytest.raises(ValueError, match=reason):
        Game.from_text(text)


def damaged(text, start, length, insert):
    return text[:start] + insert + text[start + length :]


@pytest.mark.slow
@given(
    st.one_of(
        st.text(),
        st.binary(),
        st.builds(
            damaged,
            st.sampled_from(
                [
                    BOARD,
                    WON,
                    WON.replace(" ", "\n"),
                    table(WON, ",").replace("\r\n", ","),
                    table(BOARD, ","),
                    table(WON, "\t"),
                    solvitaire(WON),
                ]
            ),
            st.integers(0, 160),
            st.integers(0, 30),
            st.text('2TKACS-,;|\t\n "[]{}♥', max_size=6),
        ),
    )
)
@settings(max_examples=1000)
def test_any_input_gives_a_valid_board_or_a_clean_error(text):
    try:
        game = Game.from_text(text)
    except ValueError as error:
        message = str(error)
    else:
        message = "fine"
        assert sorted(game.grid.flat) == sorted(Game.deal(0, game.rules).grid.flat)
    assert 0 < len(message) < 2000
