"""Watching a replay."""

import re
from dataclasses import replace

import pytest
from browsing import MARKUP, expect_board, first_game, in_a_browser, press
from playwright.sync_api import expect
from support import ONE_FROM_WON

from gaps_agents import Replay, analyse
from gaps_env import Game, save_record

pytestmark = in_a_browser


def fatal_moves(game):
    return [one.fatal_move for one in analyse(game).rounds if one.fatal_move is not None]


@pytest.fixture(scope="module")
def game():
    return first_game(lambda game: any(fatal_moves(game)))


def watch(context, replay, folder, fragment=""):
    replay.save(folder / "page.html")
    page = context.new_page()
    page.goto((folder / "page.html").as_uri() + fragment)
    return page


def test_a_replay_opens_offline(context, game, gaps, tmp_path):
    save_record(game, f"{MARKUP}.json")
    assert gaps("replay --agent ppo --analyse --html page.html", f"{MARKUP}.json").status == 0
    context.set_offline(True)
    page, asked = context.new_page(), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator("#title")).to_have_text(f"{MARKUP}.json")
    position = game.restarted()
    expect(page.locator("#value")).to_have_text(re.compile(r"Value -?\d\.\d\d by ppo: the ending"))
    expect(page.locator(".cell .chance")).to_have_count(len(position.legal_actions()))

    for key in ("ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    position.play(game.history[0])
    expect_board(page, position)
    page.get_by_role("slider").fill(str(len(game.history)))
    expect_board(page, game)
    expect(page.locator("#value")).to_contain_text("Value by ppo: the ending")  # with no number
    page.get_by_role("button", name="fatal move").first.click()
    expect(page.locator("#status")).to_contain_text(f"Fatal move {fatal_moves(game)[0] + 1}:")
    expect(page.locator(".cell[data-mark=fatal]")).to_have_count(2)
    assert asked == [page.url.partition("#")[0]]


def test_a_replay_runs_inside_a_notebooks_page(context):
    page, game = context.new_page(), Game.from_text(ONE_FROM_WON)
    game.play(5)
    page.set_content(Replay(game)._repr_html_())
    replay = page.frame_locator("iframe")
    replay.get_by_role("button", name="Play").click()
    expect(replay.locator("#status")).to_have_text("Won in 1 move.")


def test_the_winning_line_is_stepped_through_linked_to_and_left(context, game, tmp_path):
    analysis = analyse(game)
    lost = next(one for one in analysis.rounds if one.fatal_move)
    page = watch(context, Replay(game, analysis=analysis), tmp_path, f"#move={lost.fatal_move + 1}")
    expect(page.locator("#status")).to_contain_text(f"Fatal move {lost.fatal_move + 1}:")
    press(page, f"Show the winning line of round {lost.number}")
    expect(page.locator("#status")).to_contain_text(f"Winning line of round {lost.number}")
    line = game.positions()[lost.fatal_move]
    for action in lost.winning_line:
        expect_board(page, line)
        press(page, "Next")
        line.play(action)
    assert line.won
    expect(page).to_have_url(re.compile(f"&line={len(lost.winning_line) + 1}$"))
    page.reload()
    expect_board(page, line)
    press(page, "Return to the game")
    expect_board(page, game.positions()[lost.fatal_move])
    press(page, "Next")
    expect_board(page, game.positions()[lost.fatal_move + 1])


def test_any_address_opens_at_some_move_and_can_be_copied(context, game, tmp_path):
    page, end = watch(context, Replay(game), tmp_path), len(game.history)
    for fragment, moves in [("99999", end), ("-4", 0), ("3&line=2", 2), (MARKUP, 0), ("2", 1)]:
        page.evaluate("fragment => { location.hash = `move=${fragment}` }", fragment)
        expect(page.locator("#moves")).to_have_text(f"{moves} of {end}")
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    press(page, "Copy link")
    expect(page.locator("#link")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()").endswith("page.html#move=2")


def test_space_runs_the_replay_wherever_the_focus_is(context, game, tmp_path):
    page = watch(context, Replay(game), tmp_path, "#move=4")
    press(page, "Back")
    page.keyboard.press("Space")
    assert page.locator("#run").inner_text() == "Pause"
    expect(page.locator("#moves")).to_contain_text(re.compile(r"^(?![012] )"))


def test_a_fatal_move_that_lies_in_a_range_is_marked_and_reached(context, game, tmp_path):
    analysis = analyse(game)
    lost = next(one for one in analysis.rounds if one.fatal_move)
    first = lost.fatal_move
    vague = replace(lost, fatal_move=None, better_action=None, first_unwinnable=first + 2)
    page = watch(context, Replay(game, analysis=replace(analysis, rounds=(vague,))), tmp_path)
    press(page, f"Round {lost.number}")
    expect(page.locator("#status")).to_contain_text(f"One of moves {first + 1} to {first + 2}")
    expect(page.locator(".cell[data-mark~=suspect]")).to_have_count(2)
    expect(page.locator("#chart .suspect")).to_be_visible()
    expect(page.locator("#suspect-key")).to_be_visible()
