"""No game is lost and no command is done twice, whatever keys, replies and the server do."""

import pytest
from browsing import (
    RULES,
    cell,
    expect_board,
    in_a_browser,
    open_board,
    play,
    press,
    serving,
    visit,
)
from playwright.sync_api import expect
from support import BOARD

from gaps_agents.ui.web.app import MAX_GAMES
from gaps_env import Game

pytestmark = in_a_browser


def begin(page, game, moves):
    for _ in range(moves):
        play(page, game, game.legal_actions()[0])
    return game


def expect_moves(page, count):
    """Once every command has had its answer."""
    page.wait_for_function("() => document.getElementById('waiting').hidden")
    assert page.locator("#moves").inner_text() == str(count)


def test_undo_stops_at_the_deal_and_the_game_that_was_left_comes_back_whole(page):
    game = begin(page, Game.deal(0, RULES), 2)
    for key in ("n", "Home"):
        page.keyboard.press(key)
        expect(page.locator("#status")).to_contain_text("“Last game” brings back")
        for _ in range(3):
            page.keyboard.press("u")
        expect(page.locator("#status")).to_contain_text("no move to undo")
        expect_moves(page, 0)
        press(page, "Last game")
        expect_board(page, game)
        expect_moves(page, 2)


def hold_the_first_command(page):
    held = []
    page.route("**/games/*", lambda route: held.append(route) if not held else route.continue_())
    return held


def test_undos_are_done_in_order_while_a_reply_is_slow(page):
    begin(page, Game.deal(0, RULES), 3)
    held = hold_the_first_command(page)
    press(page, "Undo")
    expect(page.locator("#waiting")).to_be_visible()
    press(page, "Undo")
    held[0].continue_()
    expect_moves(page, 1)


@pytest.mark.parametrize(
    ("second", "news"), [((0, 12), "One click is enough"), ((1, 8), "so that was not done")]
)
def test_a_click_on_a_board_that_has_since_changed_is_answered(page, second, news):
    open_board(page, BOARD)
    held = hold_the_first_command(page)
    cell(page, 3, 9).click()
    expect(page.locator("#waiting")).to_be_visible()
    cell(page, *second).click()
    held[0].continue_()
    expect(page.locator("#status")).to_contain_text(news)
    expect_moves(page, 1)


def test_a_command_whose_reply_was_lost_is_not_done_again(page):
    def lose_reply(route):
        route.fetch()
        route.abort()

    begin(page, Game.deal(0, RULES), 2)
    page.route("**/games/*", lose_reply)
    for _ in range(2):
        with page.expect_event("requestfailed", lambda request: "undo" in request.post_data):
            press(page, "Undo")
        expect(page.locator("#silence")).to_be_visible()
    page.unroute_all(behavior="wait")
    expect(page.locator("#silence")).to_be_hidden()  # the page asks again by itself
    expect_moves(page, 1)


@pytest.mark.parametrize(("key", "moves"), [("1", 3), ("u", 1), ("Enter", 1)])
def test_a_held_key_counts_once(page, key, moves):
    open_board(page, BOARD)
    begin(page, Game.from_text(BOARD), 2)
    page.locator("#undo").focus()
    for _ in range(3):
        page.keyboard.down(key)
        expect_moves(page, moves)


def test_a_refusal_stays_while_the_agent_plays(page):
    open_board(page, BOARD)
    press(page, "Play on")
    page.get_by_label("Deal", exact=True).fill("seven")
    press(page, "Go")
    expect(page.locator("#problem")).to_contain_text("not 'seven'")
    expect(page.locator("#moves")).not_to_have_text(page.locator("#moves").inner_text())
    assert "not 'seven'" in page.locator("#problem").inner_text()


def test_games_outlive_their_server_and_pause_still_means_pause(context):
    with serving("--port 0 --ranks 5 --redeals 1 --deal 0 --agent greedy") as address:
        page = visit(context, address)
        left = begin(page, Game.deal(0, RULES), 1)
        open_board(page, BOARD)
        press(page, "Play on")
        expect(page.locator("#autoplay")).to_have_text("Pause")
        # From here on only the player's own commands get through.
        page.route(
            "**/games/*",
            lambda route: route.abort() if "look" in route.request.post_data else route.continue_(),
        )
    expect(page.locator("#silence")).to_be_visible()
    moves = page.locator("#moves").inner_text()
    with serving(f"--port {address.rpartition(':')[2].rstrip('/')} --agent greedy"):
        press(page, "Pause")
        expect(page.locator("#autoplay")).to_have_text("Play on")
        expect_moves(page, moves)
        press(page, "Last game")
        expect_board(page, left)


def test_the_first_move_after_the_server_dropped_a_game_is_played(page, context, address):
    game = begin(page, Game.deal(0, RULES), 1)
    for _ in range(MAX_GAMES):
        context.request.post(f"{address}games")
    expect_board(page, begin(page, game, 1))


def test_the_games_of_closed_tabs_are_offered_again(page, context, address):
    other = visit(context, address)
    open_board(other, BOARD)
    games = [begin(page, Game.deal(0, RULES), 1), begin(other, Game.from_text(BOARD), 3)]
    page.close()
    other.close()
    page = visit(context, address)
    expect(page.locator("#status")).to_contain_text("“Last game” brings back")
    boards = set()
    for _ in games:
        with page.expect_response("**/games/*") as answer:
            press(page, "Last game")
        boards.add(answer.value.json()["position"]["board"])
    assert boards == {game.to_text() for game in games}


def test_a_hint_goes_with_its_server(context):
    flags = "--ranks 5 --redeals 1 --deal 0 --agent"
    with serving(f"--port 0 {flags} greedy") as address:
        page = visit(context, address)
        press(page, "Hint")
        expect(page.locator(".cell[data-mark~=hint]")).to_have_count(2)
    with serving(f"--port {address.rpartition(':')[2].rstrip('/')} {flags} random"):
        expect(page.locator(".cell[data-mark~=hint]")).to_have_count(0)
        expect(page.locator("#status")).not_to_contain_text("Hint")
