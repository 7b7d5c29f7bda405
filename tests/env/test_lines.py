import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BOARD, ONE_FROM_WON, OPEN_STARTS, STUCK, any_deal, any_rules, play_randomly

from gaps_env import Game, InputError, Rules, read_moves, write_moves
from gaps_env.formats.moves import describe_move
from gaps_env.lines import MAX_TEXT


@settings(max_examples=25)
@given(any_rules, any_deal, st.booleans())
def test_any_game_reads_back_in_both_forms_and_is_left_alone(rules, deal, stop_loops):
    start = Game.deal(deal, rules, stop_loops=stop_loops)
    played = play_randomly(start.copy(exact=True), moves=80)
    assert read_moves(start, write_moves(start, played.history)) == list(played.history)
    steps = zip(played.positions(), played.history, strict=False)
    in_full = "\n".join(describe_move(game.move(action)) for game, action in steps)
    assert read_moves(start, in_full) == list(played.history)
    assert start.history == ()


def test_a_move_is_its_card_and_a_two_adds_its_row():
    assert write_moves(Game.from_text(OPEN_STARTS), [7, 5]) == "2C>row2 4C"
    assert write_moves(Game.from_text(STUCK), [28]) == "redeal"
    assert read_moves(Game.from_text(STUCK), " Redeal.") == [28]
    assert read_moves(Game.from_text(STUCK), "\n") == []


@pytest.mark.parametrize(
    "text",
    [
        "6S 5H TH",
        "6♠, 5♥, 10♥",
        "6s;5h;th.",
        "1. 6S\r\n2. 5H\r\n3. 10H\r\n",
        "1) 6 ♠ 2) 5 ♥ 3) 10 ♥",
        "- **6S**\n- `5H`\n- Ten of Hearts",
        '["6S", "5H", "TH"]',
        "Move 1: 6S -> 5H → TH",
        "S6 H5 H10",
    ],
)
def test_moves_are_read_as_people_write_them(text):
    game = Game.from_text(BOARD.replace("7C 5H", "9H 5H").replace("2D 9H", "2D 7C"))
    assert write_moves(game, read_moves(game, text)) == "6S 5H TH"


@pytest.mark.parametrize("text", ["2H>row2", "2h row 2", "2♥ -> Row2", "2H to row 2", "2H (row 2)"])
def test_a_twos_row_is_read(text):
    assert read_moves(Game.from_text(OPEN_STARTS), text) == [9]


def test_a_bare_two_goes_to_its_only_place():
    assert read_moves(Game.from_text(OPEN_STARTS), "2C>row1 2D") == [0, 8]
    assert read_moves(Game.from_text(OPEN_STARTS, Rules(ranks=4, fixed_suits=True)), "2D") == [8]


@pytest.mark.parametrize(
    ("board", "text", "reason"),
    [
        (BOARD, "6S then QS", "move 2, 'THEN': cannot read"),
        (BOARD, "AS", "move 1, 'AS': cannot read"),
        (BOARD, "6S 6S", "move 2, '6S': row 1, column 13 is not a gap; it holds 6S"),
        (BOARD, "6S row 2", "only go to the cell right of 5S"),
        (BOARD, "QH", "it must follow JH, which ends its row"),
        (BOARD, "redeal", "cards can still move"),
        (BOARD, "2C", "column 1 is not a gap"),
        (OPEN_STARTS, "2C", "several places; write 2C>row1 or 2C>row2"),
        (OPEN_STARTS, "2C>row0", "column 1 of rows 1 to 4"),
        (OPEN_STARTS, "2C>row3", "row 3, column 1 is not a gap; it holds 2H"),
        (OPEN_STARTS, "KH", "no KH with ranks=4"),
        (ONE_FROM_WON, "4C 3C", "move 2, '3C': the game is over"),
        (BOARD, b"6S", "must be text"),
        pytest.param(BOARD, " " * (MAX_TEXT + 1), "limit", id="too long"),
    ],
)
def test_the_first_bad_move_is_named_with_its_reason(board, text, reason):
    with pytest.raises(InputError, match=reason):
        read_moves(Game.from_text(board), text)


def test_a_flood_of_accents_is_read_at_once():
    """Unicode's normalisation of all this in one piece would take a quarter of an hour."""
    assert read_moves(Game.from_text(ONE_FROM_WON), "4C " + "\u0301\u0316" * 400_000) == [5]
