"""Playing on the page."""

import re

import pytest
from browsing import (
    MARKUP,
    RULES,
    cell,
    centre,
    expect_board,
    first_game,
    in_a_browser,
    open_board,
    play,
    press,
    serving,
    upload,
    visit,
)
from playwright.sync_api import expect
from support import BOARD, HOPELESS, ONE_FROM_WON, OPEN_STARTS, STUCK

from gaps_agents import load
from gaps_env import Game, Rules, load_record
from gaps_env.records import record_text

pytestmark = in_a_browser
on_a_phone = pytest.mark.parametrize(
    "context",
    [{"has_touch": True, "is_mobile": True, "viewport": {"width": 390, "height": 664}}],
    indirect=True,
    ids=["phone"],
)


@pytest.mark.parametrize(("won", "news"), [(True, "You won in"), (False, "The game is lost")])
def test_a_whole_game_with_a_hint_an_undo_a_redeal_and_a_reload(page, won, news):
    played = first_game(lambda game: game.won == won and game.redeals_left == 0)
    game = played.restarted()
    page.get_by_label("Deal", exact=True).fill(str(game.deal_number))
    press(page, "Go")
    expect(page).to_have_title(f"Gaps: deal {game.deal_number}")
    expect_board(page, game)

    press(page, "Hint")
    expect(page.locator("#status")).to_contain_text("Value")
    chances = load("ppo").explain(game)[0]
    shown = [int(text[:-1]) / 100 for text in page.locator(".cell .chance").all_text_contents()]
    assert shown == pytest.approx(list(chances.values()), abs=0.006)

    for action in played.history:
        play(page, game, action)
        if action == RULES.redeal_action:
            page.reload()
            expect_board(page, game)
            press(page, "Undo")
            game.undo()
            expect_board(page, game)
            play(page, game, action)
    expect(page.locator("#status")).to_contain_text(news)
    expect_board(page, played)
    press(page, "Restart")
    expect_board(page, played.restarted())


def test_cells_say_what_they_are_and_twos_are_a_choice(page):
    open_board(page, OPEN_STARTS)
    expect(cell(page, 2, 1)).to_have_accessible_name(re.compile("3 of hearts, locked$"))
    expect(cell(page, 2, 3)).to_have_accessible_name(re.compile("dead gap$"))
    expect(cell(page, 0, 2)).to_have_accessible_name(re.compile("2 of clubs, movable$"))
    cell(page, 0, 0).click()
    expect(page.locator(".cell[data-mark=choice]")).to_have_count(4)
    cell(page, 1, 2).click()
    expect(cell(page, 0, 0)).to_have_accessible_name(re.compile("2 of diamonds, locked"))


def test_a_game_by_keyboard_alone(page):
    open_board(page, ONE_FROM_WON)
    for key in ("ArrowDown", "ArrowLeft", "Enter"):  # the first comes from Open to the board
        page.keyboard.press(key)
    expect(page.locator("#status")).to_have_text("You won in 1 move.")
    page.keyboard.press("u")
    expect(page.locator("#moves")).to_have_text("0")
    page.keyboard.press("1")
    expect(page.locator("#status")).to_have_text("You won in 1 move.")


def test_the_solver_answers(page):
    for board, answer in ((ONE_FROM_WON, "Yes:"), (STUCK, "No:")):
        open_board(page, board)
        press(page, "Can this round still be won")
        expect(page.locator("#status")).to_contain_text(answer)


def test_an_agent_steps_plays_on_and_pauses(page):
    open_board(page, BOARD)
    press(page, "Step")
    expect(page.locator("#moves")).to_have_text("1")
    press(page, "Play on")
    expect(page.locator("#moves")).not_to_have_text(re.compile("^[12]$"))
    press(page, "Pause")
    expect(page.locator("#autoplay")).to_have_text("Play on")


def test_two_tabs_are_two_games_even_if_one_is_a_duplicate(page, context, address):
    game = Game.deal(0, RULES)
    play(page, game, game.legal_actions()[0])
    visit(context, address)
    with page.expect_popup() as opened:
        page.evaluate("void window.open(location.href)")  # which copies the tab's storage
    expect_board(opened.value, game)
    press(opened.value, "Undo")
    expect(opened.value.locator("#moves")).to_have_text("0")
    page.reload()
    expect(page.locator("#moves")).to_have_text("1")


def test_a_saved_game_opens_again_and_a_bad_file_is_explained(page):
    game = Game.deal(0, RULES)
    play(page, game, game.legal_actions()[0])
    with page.expect_download() as download:
        press(page, "Save")
    assert download.value.suggested_filename == "gaps-deal-0.json"
    assert load_record(download.value.path()).history == game.history
    press(page, "New deal")
    expect(page).not_to_have_title("Gaps: deal 0")
    upload(page, download.value.path().read_text())
    expect_board(page, game)
    upload(page, "no cards", name=MARKUP)
    expect(page.locator("#problem")).to_contain_text(f"Cannot open {MARKUP}: a board")


def test_a_lost_board_crosses_out_only_dead_gaps_and_shows_its_rules(page):
    upload(page, record_text(Game.from_text(HOPELESS, Rules(ranks=4, redeals=0))))
    expect(page.locator("#rules")).to_have_text(
        "Rules: 2 to 4; no redeals; 2s may not loop between rows."
    )
    expect(page.locator("#status")).to_contain_text("none can ever be locked")
    expect(cell(page, 0, 1)).to_have_accessible_name(re.compile("4 of clubs, which may not be"))
    expect(page.locator("#board .dead")).to_have_count(3)


def test_an_early_redeal_is_explained(page):
    page.keyboard.press("r")
    expect(page.locator("#status")).to_have_text("You may redeal only once no card can move.")


@on_a_phone
def test_a_tap_elsewhere_drops_a_choice_and_the_hint_stays(page):
    open_board(page, OPEN_STARTS)
    press(page, "Hint")
    for elsewhere in (cell(page, 1, 2), page.locator("#rules")):
        expect(page.locator(".cell[data-mark~=hint]")).to_have_count(2)
        cell(page, 0, 2).tap()
        expect(page.locator("#status")).to_contain_text(re.compile("Which row.* Hint: "))
        expect(page.locator(".cell[data-mark~=hint]")).to_have_count(2)
        elsewhere.tap()
        expect(page.locator(".cell[data-mark~=choice]")).to_have_count(0)
        expect(page.locator("#moves")).to_have_text("0")


def drag(page, source, target, let_go=True):
    page.mouse.move(*centre(page, source))
    page.mouse.down()
    page.mouse.move(*centre(page, target), steps=3)
    if let_go:
        page.mouse.up()


def test_a_card_is_dragged_to_its_gap_and_falls_back_from_anywhere_else(page):
    game = Game.from_text(BOARD)
    open_board(page, BOARD)
    drag(page, (3, 9), (1, 8))  # another card's gap
    expect(page.locator("#status")).to_contain_text("That gap takes only the")
    drag(page, (0, 0), (1, 9))  # a card that cannot move at all
    expect(page.locator("#status")).to_contain_text("Nothing fits")
    expect_board(page, game)
    drag(page, (3, 9), (0, 12), let_go=False)
    page.keyboard.press("Escape")
    page.mouse.up()
    expect_board(page, game)
    page.keyboard.press("r")  # whose answer comes after that of any move
    expect(page.locator("#status")).to_contain_text("You may redeal only")
    expect(page.locator("#moves")).to_have_text("0")
    drag(page, (3, 9), (0, 12))
    game.play(15)
    expect_board(page, game)
    play(page, game, game.legal_actions()[0])


@on_a_phone
def test_a_finger_drags_a_two_to_the_row_of_its_choice(page, context):
    open_board(page, OPEN_STARTS)
    screen = context.new_cdp_session(page)  # Playwright's own finger can only tap
    for kind, places in [("Start", [(0, 2)]), ("Move", [(2, 1)]), ("Move", [(1, 0)]), ("End", [])]:
        points = [dict(zip("xy", centre(page, place), strict=True)) for place in places]
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    expect(cell(page, 1, 0)).to_have_accessible_name(re.compile("2 of clubs, locked"))
    cell(page, 1, 2).tap()
    expect(page.locator("#moves")).to_have_text("2")


def test_a_click_on_a_card_and_then_on_its_gap_is_one_move(page):
    open_board(page, "-- 3C 2C 4C\n2D 3D -- 4D\n2H -- 4H 3H\n2S 3S 4S --")
    cell(page, 0, 2).click()
    expect(page.locator("#moves")).to_have_text("1")
    cell(page, 0, 0).click()
    expect(page.locator("#status")).to_have_text("The card has moved there. One click is enough.")
    expect(page.locator("#moves")).to_have_text("1")


def test_a_digit_answers_which_row(page):
    open_board(page, "2H 3H 4H --\n-- 3C 2C 4C\n2S 3S 4S --\n-- 3D 2D 4D")
    cell(page, 1, 2).click()
    expect(page.locator("#status")).to_contain_text("Which row?")
    page.keyboard.press("1")  # which is not on offer
    page.keyboard.press("2")
    expect(cell(page, 1, 0)).to_have_accessible_name(re.compile("2 of clubs, locked"))


@on_a_phone
def test_the_focus_stays_in_view(page):
    open_board(page, BOARD)
    focused = page.locator(":focus")
    expect(page.locator("#new")).to_be_in_viewport(ratio=1)
    page.locator("#resume").focus()
    expect(cell(page, 0, 0)).not_to_be_in_viewport()
    page.keyboard.press("ArrowDown")
    expect(focused).to_be_in_viewport(ratio=0.9)
    page.locator("#resume").focus()
    page.keyboard.press("Enter")
    expect_board(page, Game.deal(0, RULES))
    expect(focused).to_be_in_viewport(ratio=0.9)


def test_an_agent_with_a_beam_hints_with_no_numbers(context):
    with serving("--port 0 --deal 5 --agent expert,beam=2") as address:
        page = visit(context, address)
        press(page, "Hint")
        expect(page.locator(".cell[data-mark~=hint]")).to_have_count(2)
        assert re.fullmatch(r"Hint: \w+ of \w+ to row \d, column \d+\.", page.inner_text("#status"))
        expect(page.locator(".chance, #chances li")).to_have_count(0)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (record_text(Game.deal(0))[:99], "the text is damaged or cut off at line"),
        (BOARD.replace("TC", "--"), "missing: 10 of clubs"),
    ],
    ids=["record", "board"],
)
def test_a_broken_file_is_explained_in_a_players_words(page, text, reason):
    upload(page, text)
    expect(page.locator("#problem")).to_contain_text(reason)
