"""The play page loses no game, and its words are true."""

import json
import re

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
    upload,
    visit,
)
from playwright.sync_api import expect
from support import ONE_FROM_WON, OPEN_STARTS, play_randomly

from gaps_agents import Replay, analyse, load, play_deal
from gaps_env import Game, Rules
from gaps_env.records import record_text

pytestmark = in_a_browser


@pytest.fixture(scope="module")
def full_game():
    with serving("--port 0 --deal 0 --agent ppo") as address:
        yield address


def play_on(page, game, moves):
    for _ in range(moves):
        # A click on the card that has just moved would count as the end of a double click.
        landed = game.last_move and game.last_move.target
        actions = game.legal_actions()
        play(
            page,
            game,
            next(a for a in actions[::-1] if not game.move(a) or game.move(a).source != landed),
        )
    return game


def open_deal(page, number):
    page.locator("#number").fill(str(number))
    press(page, "Go")
    expect_board(page, game := Game.deal(number))
    return game


def play_eight_games(page):
    return [play_on(page, open_deal(page, number), 2) for number in range(101, 109)]


def games_on_offer(page):
    """The deal and the number of moves of each game that Last game brings up."""
    games = []
    for _ in range(9):
        with page.expect_response("**/games/*") as answer:
            press(page, "Last game")
        record = json.loads(answer.value.json()["record"])
        games += [(record["deal"], len(record["actions"]))] if record["actions"] else []
    return list(dict.fromkeys(games))


def leave(page):
    page.goto("about:blank")  # Unlike closing, this waits for the page's last handlers.
    page.close()


def test_an_idle_tab_does_not_erase_the_game_of_another(context, full_game):
    first = visit(context, full_game)
    game = play_eight_games(first)[-1]
    second = visit(context, full_game)
    press(second, "Last game")
    expect_board(second, game)
    play_on(second, game, 23)
    leave(second)
    leave(first)
    others = [(number, 2) for number in range(107, 100, -1)]
    assert games_on_offer(visit(context, full_game)) == [(108, 25), *others]


def test_two_tabs_that_part_ways_both_keep_their_game(context, full_game):
    first = visit(context, full_game)
    game = play_on(first, open_deal(first, 101), 3)
    second = visit(context, full_game)
    press(second, "Last game")
    expect_board(second, game)
    press(second, "Undo")
    expect(second.locator("#moves")).to_have_text("2")
    leave(second)
    leave(first)
    assert set(games_on_offer(visit(context, full_game))) == {(101, 2), (101, 3)}


def test_the_oldest_game_makes_room(context, full_game):
    page = visit(context, full_game)
    last = play_eight_games(page)[-1]
    play_on(page, open_deal(page, 200), 25)
    press(page, "Last game")
    expect_board(page, last)
    press(page, "New deal")
    expect(page.locator("#moves")).to_have_text("0")
    expected = {(200, 25), *((number, 2) for number in range(102, 109))}
    assert set(games_on_offer(page)) == expected
    leave(page)
    assert set(games_on_offer(visit(context, full_game))) == expected


def test_a_lost_game_is_offered_after_its_tab_is_closed(page, context, address):
    games = (play_randomly(Game.deal(number, RULES)) for number in range(99))
    game = next(game for game in games if not game.won)
    last = game.history[-1]
    game.undo()
    upload(page, record_text(game))
    expect_board(page, game)
    play(page, game, last)
    leave(page)
    assert games_on_offer(visit(context, address)) == [(game.deal_number, len(game.history))]


def test_a_hint_says_what_its_numbers_mean(page):
    open_board(page, ONE_FROM_WON)
    press(page, "Hint")
    status = page.locator("#status")
    expect(status).to_contain_text(re.compile(r"Value (1\.9\d|2\.00): .* plus 1 for a win"))
    expect(status).to_contain_text("how much the agent favours")
    assert "likely" not in page.locator("body").inner_text()


def test_a_late_click_on_the_gap_leaves_the_win(page):
    open_board(page, ONE_FROM_WON)
    held = []
    page.route("**/games/*", lambda route: held.append(route), times=1)
    cell(page, 0, 3).click()
    cell(page, 0, 2).click()
    with page.expect_response(lambda reply: '"cell":2' in reply.request.post_data):
        held[0].continue_()
    expect(page.locator("#waiting")).to_be_hidden()
    expect(page.locator("#status")).to_have_text("You won in 1 move.")


def test_it_plays_with_the_storage_blocked(context, address):
    context.add_init_script(
        """for (const name of ["localStorage", "sessionStorage"]) {
            const get = () => { throw new DOMException("", "SecurityError"); };
            Object.defineProperty(window, name, { get });
        }"""
    )
    page = visit(context, address)
    expect_board(page, play_on(page, Game.deal(0, RULES), 2))


def test_pause_stays_where_it_is_on_a_phone(context, full_game):
    page = visit(context, full_game)
    page.set_viewport_size({"width": 320, "height": 568})
    press(page, "Play on")
    places = page.evaluate("""async () => {
        const places = new Set();
        while (document.getElementById("moves").textContent < 4) {
            places.add(document.getElementById("autoplay").getBoundingClientRect().y + scrollY);
            await new Promise((resolve) => setTimeout(resolve, 20));
        }
        return [...places];
    }""")
    assert len(places) == 1


def test_a_deal_that_is_no_number_leaves_the_box(page):
    page.locator("#number").fill("abc")
    press(page, "Go")
    expect(page.locator("#problem")).to_contain_text("abc")
    expect(page.locator("#number")).to_have_value("0")


def test_a_two_can_be_picked_inside_the_gap_that_asks(page):
    open_board(page, OPEN_STARTS)
    cell(page, 0, 0).click()
    expect(page.locator("#status")).to_contain_text("Which 2?")
    cell(page, 0, 0).locator(".fit").nth(1).click()
    game = Game.from_text(OPEN_STARTS)
    game.play(1)
    expect_board(page, game)


def test_an_analysed_replay_fits_every_width(context, tmp_path):
    game = play_deal(77, load("ppo"))
    Replay(game, analysis=analyse(game, nodes=300_000)).save(tmp_path / "page.html")
    page = context.new_page()
    page.goto((tmp_path / "page.html").as_uri() + f"#move={len(game.history)}")
    expect(page.locator("#line")).to_contain_text("winning line of round")
    for width in (320, 667, 800, 1024):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("#line").evaluate("line => line.scrollWidth <= line.clientWidth")


def test_a_probability_is_rounded_once(context, tmp_path):
    agent = load("greedy")
    agent.explain = lambda game: (dict.fromkeys(game.legal_actions(), 0.04496), None)
    Replay(Game.deal(0, Rules()), agent).save(tmp_path / "page.html")
    page = context.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator("#chances li > b").first).to_have_text("4%")
