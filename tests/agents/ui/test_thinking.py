"""Searches run only while someone waits for them, and few at once."""

import threading
import time

import pytest

from gaps_agents import solve, stop_if_unwanted
from gaps_agents.core.cancelling import IS_WANTED, Cancelled
from gaps_agents.loading.names import load_spec, parse_agent
from gaps_agents.ui import thinking
from gaps_agents.ui.session import Session
from gaps_env import Game, Rules


class Endless:
    """An agent that searches until it is stopped."""

    def __init__(self):
        self.searches, self.most = [], 0

    def reset(self, seed=None):
        pass

    def act(self, game):
        self.searches.append(game)
        self.most = max(self.most, len(self.searches))
        try:
            while True:
                stop_if_unwanted()
                time.sleep(0.001)
        finally:
            self.searches.pop()


def wait_for(condition, sessions=()):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        for session in sessions:
            session.update()
        time.sleep(0.002)


def test_64_tabs_take_turns_and_stop_searching_as_they_leave(monkeypatch):
    monkeypatch.setattr(thinking, "PATIENCE", 1000)
    agent, threads = Endless(), threading.active_count()
    sessions = [Session(Game.deal(0), lambda: agent) for _ in range(64)]
    for session in sessions:
        session.hint()
    wait_for(lambda: len(agent.searches) >= 2, sessions)
    for session in sessions:
        session.new_deal()
    wait_for(lambda: threading.active_count() <= threads)
    assert (agent.most, agent.searches) == (2, [])


def test_a_search_stops_when_its_tab_is_silent_and_starts_again_when_asked(monkeypatch):
    monkeypatch.setattr(thinking, "PATIENCE", 0.1)
    agent = Endless()
    session = Session(Game.deal(0), lambda: agent)
    session.hint()
    for _ in range(2):
        wait_for(lambda: agent.searches, [session])
        wait_for(lambda: not agent.searches)
    assert session.status == "Thinking..."


@pytest.mark.slow
@pytest.mark.parametrize("name", ["solve", "solver", "search", "ppo,beam=4"])
@pytest.mark.filterwarnings("ignore:these weights were trained")
def test_each_of_our_searches_can_be_stopped(name):
    search = solve if name == "solve" else load_spec(parse_agent(name)).act
    answers = iter([True] * 3)
    token = IS_WANTED.set(lambda: next(answers, False))
    try:
        with pytest.raises(Cancelled):
            search(Game.deal(6, Rules(redeals=0)))
    finally:
        IS_WANTED.reset(token)
