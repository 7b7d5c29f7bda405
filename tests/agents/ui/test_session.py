"""What the window's tests leave out of the session: the solver, single steps and the dealer."""

import time

import pytest
from support import BOARD, ONE_FROM_WON, STUCK

from gaps_agents import load
from gaps_agents.ui import session as session_module
from gaps_agents.ui.dealer import Dealer
from gaps_agents.ui.session import Session
from gaps_env import Game, Rules


def settle(session):
    deadline = time.monotonic() + 300
    while session.is_busy:
        assert time.monotonic() < deadline
        session.update()
        time.sleep(0.005)


class FirstAction:
    resets = 0

    def reset(self, seed=None):
        self.resets += 1

    def act(self, game):
        return game.legal_actions()[0]


@pytest.mark.parametrize(("board", "answer"), [(ONE_FROM_WON, "Yes"), (STUCK, "No")])
def test_the_solver_says_whether_the_round_can_be_won(board, answer):
    session = Session(Game.from_text(board))
    session.ask_solver()
    assert "searching" in session.status
    settle(session)
    assert session.status.startswith(f"{answer}: this round")


def test_a_verdict_is_not_given_for_a_later_position():
    session = Session(Game.from_text(ONE_FROM_WON))
    session.ask_solver()
    session.update()
    session.open(Game.from_text(STUCK))
    assert not session.is_busy
    session.ask_solver()
    settle(session)
    assert session.status.startswith("No")


def test_each_step_is_one_move_and_ends_with_a_hint():
    session = Session(Game.deal(0), FirstAction)
    session.step()
    session.step()
    settle(session)
    assert len(session.game.history) == 2
    assert session.advice.action == session.game.legal_actions()[0]


def test_an_agent_keeps_its_plan_until_the_player_departs_from_it():
    agent = FirstAction()
    session = Session(Game.deal(0), lambda: agent)
    session.step()
    settle(session)
    assert agent.resets == 1
    session.undo()
    session.hint()
    settle(session)
    assert agent.resets == 2


def test_a_click_takes_the_game_back_from_the_agent():
    session = Session(Game.from_text(BOARD), lambda: load("greedy"))
    session.toggle_autoplay()
    session.click((3, 9))
    assert (session.game.history, session.is_busy) == ((15,), False)


def test_commands_that_do_not_apply_do_nothing():
    session = Session(Game.from_text(BOARD))
    for command in (session.undo, session.redeal, session.hint, session.step):
        command()
    session.toggle_autoplay()
    assert (session.game.to_text(), session.is_busy) == (BOARD, False)


def test_a_game_never_outgrows_a_record(monkeypatch):
    monkeypatch.setattr(session_module, "MAX_ACTIONS", 2)
    session = Session(Game.deal(0), FirstAction)
    for _ in range(3):
        session.step()
    settle(session)
    assert (len(session.game.history), "up to 2 moves" in session.status) == (2, True)


def test_new_deals_come_from_the_dealer():
    session = Session(Game.from_text(BOARD), dealer=Dealer(Rules(ranks=5), [3, 8]))
    drawn = set()
    for _ in range(60):
        session.new_deal()
        drawn.add((session.game.deal_number, session.game.rules.ranks))
    assert drawn == {(3, 5), (8, 5)}
