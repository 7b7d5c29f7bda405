"""A game and a replay in Firefox and WebKit, with the cards sliding."""

import pytest
from browsing import ILLEGIBLE, RULES, SHOWS_BOARD, crowded_replay, first_game, in_a_browser
from drivers import running_firefox, running_webkit, wait_for

from gaps_agents import Replay, analyse
from gaps_env import Game

pytestmark = in_a_browser
ESCAPE, END = "\ue00c", "\ue010"  # as WebDriver spells them


@pytest.fixture(scope="module", params=[running_firefox, running_webkit], ids=["firefox", "webkit"])
def engine(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("browser")) as engine:
        engine.resize(1280, 800)
        yield engine
    assert not engine.errors


def expect_board(engine, game):
    wait_for(lambda: engine.call(SHOWS_BOARD, game.to_text()))


def expect_status(engine, words):
    wait_for(lambda: words in engine.text("#status"))


def cell(row, column):
    return f"[aria-label^='Row {row + 1}, column {column + 1}:']"


def test_a_game_is_won_by_dragging_with_a_hint_a_click_a_redeal_and_a_reload(engine, address):
    played = first_game(lambda game: game.won and game.redeals_left == 0)
    game = played.restarted()
    engine.goto(address)
    expect_board(engine, Game.deal(0, RULES))
    engine.call("deal => document.getElementById('number').value = deal", game.deal_number)
    engine.click("#deal button")
    expect_board(engine, game)
    engine.press("h")
    expect_status(engine, "Value")
    for action in played.history:
        if move := game.move(action):
            engine.click(cell(*move.source), drag_to=cell(*move.target))
        else:
            engine.goto(address)
            expect_board(engine, game)
            engine.click("#redeal")
        game.play(action)
        expect_board(engine, game)
    expect_status(engine, "You won in")
    engine.press("u")
    game.undo()
    expect_board(engine, game)
    engine.click(cell(*move.target))
    expect_status(engine, "You won in")


def test_a_replay_opens_at_its_fatal_move_and_shows_the_winning_line(engine, tmp_path):
    game = first_game(lambda game: analyse(game).rounds[0].fatal_move)
    analysis = analyse(game)
    fatal = analysis.rounds[0].fatal_move
    Replay(game, analysis=analysis).save(tmp_path / "page.html")
    engine.goto(f"{(tmp_path / 'page.html').as_uri()}#move={fatal + 1}")
    expect_board(engine, game.positions()[fatal])
    engine.click("#line")
    engine.press(END)
    expect_status(engine, "This line wins")
    engine.press(ESCAPE)
    expect_status(engine, f"Fatal move {fatal + 1}:")
    engine.click("#back")
    engine.press(" ")  # which must not press Back again
    expect_board(engine, game)


def test_a_crowded_board_is_legible(engine, tmp_path):
    engine.goto(crowded_replay(tmp_path))
    for screen in [(320, 568), (568, 320), (667, 375), (768, 1024), (1280, 800)]:
        engine.resize(*screen)
        assert engine.call(ILLEGIBLE) == [], screen
