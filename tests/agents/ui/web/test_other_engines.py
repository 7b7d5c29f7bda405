"""A game and a replay in Firefox, with the cards sliding."""

import pytest
from browsing import ILLEGIBLE, RULES, SHOWS_BOARD, crowded_replay, first_game, in_a_browser
from drivers import running_firefox, wait_for

from gaps_agents import Replay, analyse
from gaps_env import Game

pytestmark = in_a_browser
ESCAPE, END = "\ue00c", "\ue010"  # as WebDriver spells them


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with running_firefox(tmp_path_factory.mktemp("firefox")) as firefox:
        firefox.resize(1280, 800)
        yield firefox
    assert not firefox.errors


def expect_board(firefox, game):
    wait_for(lambda: firefox.call(SHOWS_BOARD, game.to_text()))


def expect_status(firefox, words):
    wait_for(lambda: words in firefox.text("#status"))


def cell(row, column):
    return f"[aria-label^='Row {row + 1}, column {column + 1}:']"


def test_a_game_is_won_by_dragging_with_a_hint_a_click_a_redeal_and_a_reload(firefox, address):
    played = first_game(lambda game: game.won and game.redeals_left == 0)
    game = played.restarted()
    firefox.goto(address)
    expect_board(firefox, Game.deal(0, RULES))
    firefox.call("deal => document.getElementById('number').value = deal", game.deal_number)
    firefox.click("#deal button")
    expect_board(firefox, game)
    firefox.press("h")
    expect_status(firefox, "Value")
    for action in played.history:
        if move := game.move(action):
            firefox.click(cell(*move.source), drag_to=cell(*move.target))
        else:
            firefox.goto(address)
            expect_board(firefox, game)
            firefox.click("#redeal")
        game.play(action)
        expect_board(firefox, game)
    expect_status(firefox, "You won in")
    firefox.press("u")
    game.undo()
    expect_board(firefox, game)
    firefox.click(cell(*move.target))
    expect_status(firefox, "You won in")


def test_a_replay_opens_at_its_fatal_move_and_shows_the_winning_line(firefox, tmp_path):
    game = first_game(lambda game: analyse(game).rounds[0].fatal_move)
    analysis = analyse(game)
    fatal = analysis.rounds[0].fatal_move
    Replay(game, analysis=analysis).save(tmp_path / "page.html")
    firefox.goto(f"{(tmp_path / 'page.html').as_uri()}#move={fatal + 1}")
    expect_board(firefox, game.positions()[fatal])
    firefox.click("#line")
    firefox.press(END)
    expect_status(firefox, "This line wins")
    firefox.press(ESCAPE)
    expect_status(firefox, f"Fatal move {fatal + 1}:")
    firefox.click("#back")
    firefox.press(" ")  # which must not press Back again
    expect_board(firefox, game)


def test_a_crowded_board_is_legible(firefox, tmp_path):
    firefox.goto(crowded_replay(tmp_path))
    for screen in [(320, 568), (568, 320), (667, 375), (768, 1024), (1280, 800)]:
        firefox.resize(*screen)
        assert firefox.call(ILLEGIBLE) == [], screen
