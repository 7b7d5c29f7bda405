"""The windows, driven by real pygame events."""

import threading
import time

import pygame
import pytest
from support import BOARD, HOPELESS, ONE_FROM_WON, OPEN_STARTS, SAMPLES, STUCK

from gaps_agents import load
from gaps_agents.ui.session import Session
from gaps_agents.ui.window.play_window import PlayWindow
from gaps_agents.ui.window.replay_window import ReplayWindow
from gaps_env import Game, Rules, load_record
from gaps_env.rendering import art


def window_on(board, agent=None, **options):
    return PlayWindow(Session(Game.from_text(board), agent and (lambda: agent)), **options)


def button(window, label):
    return next(pair for pair in window.placed_buttons() if pair[0].label.startswith(label))


def click(window, *targets, mouse_button=pygame.BUTTON_LEFT):
    for target in targets:
        rect = button(window, target)[1] if isinstance(target, str) else window.table.rect(target)
        for kind in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP):
            pygame.event.post(pygame.Event(kind, pos=rect.center, button=mouse_button))
        window.frame()


def run_until(window, condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        window.frame()


def is_lit(window, cell):
    rect = window.table.rect(cell)
    return window.surface.get_at((rect.left - 3, rect.centery))[:3] == art.CHOICE


@pytest.mark.parametrize("cell", [(3, 9), (0, 12)], ids=["card", "gap"])
def test_a_click_on_a_card_or_its_gap_slides_it_there(cell):
    window = window_on(BOARD)
    click(window, cell)
    assert window.game.history == (15,)
    edge = window.table.rect((0, 12)).move(4, 0).midleft
    run_until(window, lambda: window.surface.get_at(edge)[:3] == art.PAPER)


def test_clicks_that_move_nothing():
    window = window_on(BOARD)
    click(window, (3, 9), mouse_button=pygame.BUTTON_RIGHT)
    click(window, (0, 0))
    assert window.status() == "No gap takes that card."
    click(window, (1, 9))
    assert (window.status(), window.game.history) == ("Nothing fits that gap.", ())


def test_a_two_with_several_row_starts_waits_for_a_click():
    window = window_on(OPEN_STARTS)
    click(window, (0, 2))
    assert (window.game.history, is_lit(window, (0, 0)), is_lit(window, (1, 0))) == ((), True, True)
    click(window, (0, 2))
    assert not is_lit(window, (0, 0))
    click(window, (0, 2), (1, 0))
    assert window.game.history == (7,)
    click(window, (1, 2))  # only one row start is left
    assert window.game.history == (7, 1)


def test_a_first_column_gap_asks_which_two():
    window = window_on(OPEN_STARTS)
    click(window, (0, 0))
    assert "Which 2" in window.status()
    assert all(is_lit(window, cell) for cell in [(0, 2), (1, 2), (2, 0), (3, 0)])
    click(window, (1, 2))
    assert window.game.history == (1,)


def test_redeal_undo_and_restart():
    window = window_on(BOARD)
    click(window, "Redeal (2)")
    assert (button(window, "Redeal")[0].enabled, window.game.history) == (False, ())
    window = window_on(STUCK)
    click(window, "Redeal (2)")
    redealt = window.game.to_text()
    assert button(window, "Redeal")[0].label == "Redeal (1)"
    for way_back in ("Undo", "Restart"):
        click(window, way_back, way_back)
        assert window.game.to_text() == STUCK
        click(window, "Redeal (2)")
        assert window.game.to_text() == redealt
    click(window, "New deal")
    assert window.game.deal_number >= 2**32
    click(window, "Undo", "Last game")
    assert (window.game.to_text(), pygame.display.get_caption()[0]) == (redealt, "Gaps")


def test_endings_are_announced_at_once():
    window = window_on(ONE_FROM_WON)
    click(window, (0, 3))
    assert ("won" in window.status(), window.surface.get_at((2, 2))[:3]) == (True, art.GOLD)
    window = PlayWindow(Session(Game.from_text(HOPELESS, Rules(ranks=4, redeals=0))))
    window.frame()
    assert ("lost" in window.status(), window.surface.get_at((2, 2))[:3]) == (True, art.RED)


def test_saving_never_overwrites(tmp_path):
    window = window_on(BOARD, save_to=tmp_path)
    click(window, "Save", (3, 9), "Save")
    assert load_record(tmp_path / "gaps-board.json").history == ()
    assert load_record(tmp_path / "gaps-board-2.json").history == (15,)


def test_a_network_hints_with_its_probabilities_and_value():
    window = window_on(BOARD, agent=load("ppo"))
    click(window, "Hint")
    run_until(window, lambda: window.session.advice)
    assert (list(window.session.advice.probabilities), window.game.history) == ([15, 27, 38], ())
    assert "Value" in window.status()
    assert is_lit(window, window.game.move(window.session.advice.action).source)


def test_an_agent_plays_on():
    window = window_on(ONE_FROM_WON, agent=load("greedy"))
    click(window, "Play on")
    run_until(window, lambda: window.game.won)
    assert not window.session.autoplays


def test_the_window_responds_while_an_agent_thinks_and_drops_late_advice():
    class Slow:
        may_answer, seen = threading.Event(), ()

        def reset(self, seed=None):
            pass

        def act(self, game):
            self.seen += (game,)
            self.may_answer.wait(60)
            return game.legal_actions()[0]

    agent = Slow()
    window = PlayWindow(Session(Game.deal(0), lambda: agent))
    click(window, "Hint")
    assert window.status() == "Thinking..."
    first = window.game.legal_actions()[0]
    click(window, window.game.move(first).source, "Hint")
    assert window.game.history == (first,)
    agent.may_answer.set()
    run_until(window, lambda: window.session.advice)
    assert window.session.advice.action == window.game.legal_actions()[0] != first
    assert [game.deal_number for game in agent.seen] == [None, None]


def test_a_failing_agent_leaves_the_game_playable():
    agent = load("random")
    agent.act = lambda game: 64
    window = window_on(BOARD, agent=agent)
    click(window, "Play on")
    run_until(window, lambda: "The agent failed" in window.status())
    click(window, (3, 9))
    assert window.game.history == (15,)


def test_replay_steps_through_a_record():
    recorded = load_record(SAMPLES / "record-v1-board.json")
    window = ReplayWindow(recorded, fps=50)
    click(window, "Next", "Next", "Back")
    assert window.game.history == recorded.history[:1]
    click(window, "End", "Back", "Back", "Play")
    run_until(window, lambda: window.game.over)
    assert window.game.to_text() == recorded.to_text()
    pygame.event.post(pygame.Event(pygame.KEYDOWN, key=pygame.K_HOME))
    pygame.event.post(pygame.Event(pygame.QUIT))
    window.run()
    assert window.game.history == ()


def test_the_command_deals_from_a_survey_in_the_given_env(gaps, monkeypatch, tmp_path):
    survey, windows = (SAMPLES / "survey-v1.jsonl").read_text(), []
    (tmp_path / "survey.jsonl").write_text(survey.replace('"unwinnable"', '"winnable"'))
    monkeypatch.setattr(PlayWindow, "run", lambda window: windows.append(window))
    assert gaps("play --env Gaps-v1 --fixed-suits --deals survey.jsonl").status == 0
    drawn = set()
    for _ in range(60):
        windows[0].session.new_deal()
        drawn.add((windows[0].game.deal_number, windows[0].game.stop_loops))
    assert drawn == {(0, True), (2, True)}
