import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BOARD, WON, any_deal, any_rules

from gaps_env import Game
from gaps_env.formats.notation import MAX_BOARD_BYTES


def table(text, separator, gap="", before="", after=""):
    rows = ([gap if cell == "--" else cell for cell in row.split()] for row in text.splitlines())
    return "\r\n".join(before + separator.join(row) + after for row in rows)


def solvitaire(text):
    rows = text.replace("T", "10").replace("--", "AS").splitlines()
    return json.dumps({"sequences": [row.split() for row in rows]}, indent=1)


def symbols(text):
    return text.translate(str.maketrans("CDHS", "♣♦♥♠"))


MARKS = [*"_.*x0—#A", "NaN"]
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
        for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
    },
    "cp1252": lambda text: f"Partie réussie\r{text}".replace("--", "—").encode("cp1252"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_board(spelling):
    gaps_first = "-- 2C 3C 4C\n-- 2D 3D 4D\n-- 2H 3H 4H\n-- 2S 3S 4S"
    for text in (BOARD, WON, gaps_first):
        assert Game.from_text(SPELLINGS[spelling](text)).to_text() == text


@given(any_rules, any_deal, st.sampled_from(list(SPELLINGS)))
@settings(max_examples=500)
def test_any_deal_survives_any_spelling(rules, deal, spelling):
    text = Game.deal(deal, rules).to_text()
    assert Game.from_text(SPELLINGS[spelling](text)).to_text() == text


def test_a_row_of_nothing_but_gaps():
    text = "2C 3C 4C 2S\n-- -- -- --\n2D 3D 4D 3S\n2H 3H 4H 4S"
    for written in (text, table(text, ","), text.replace("--", "AS")):
        assert Game.from_text(written).to_text() == text


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (BOARD.replace("9C", "JD"), r"JD .* \(row 1, column 1 and row 4, column 11\); missing: 9C"),
        (BOARD.replace("9C", "--"), "missing: 9C; there are 5 gaps.*row 4, column 11"),
        (BOARD.replace(" 9C", ""), "13, 13, 13, 12 cells; missing: 9C"),
        (BOARD.replace("9C", "9X"), "row 4, column 11: cannot read '9X'"),
        (BOARD.replace("9C", "9?"), "save it as UTF-8"),
        (symbols(BOARD).encode("cp1252", "replace"), "save it as UTF-8"),
        (b"PK\3\4 and so on", "as CSV"),
        ("board.txt", "not its name"),
        (BOARD.replace(" --", ""), "mark every gap"),
        (BOARD + "\n" + BOARD, "this has 8"),
        (WON.replace("4C", "KC"), "KC .* too high"),
        (WON.replace(" --", ""), "these have 3"),
        (table(WON, ",", "", ",", ""), "first column or the last"),
        ("", "this has 0"),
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


@given(
    st.one_of(
        st.text(),
        st.binary(),
        st.builds(
            damaged,
            st.sampled_from([BOARD, WON, table(BOARD, ","), table(WON, "\t"), solvitaire(WON)]),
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
