"""A player's session: clicks, hints, the solver, single steps and the dealer."""

import threading
import time

import pytest
from support import BOARD, HOPELESS, ONE_FROM_WON, OPEN_STARTS, STUCK

from gaps_agents import load, play_deal, solve
from gaps_agents.ui import session as session_module
from gaps_agents.ui.dealer import Dealer
from gaps_agents.ui.judging import judge_round
from gaps_agents.ui.moves import legal_moves
from gaps_agents.ui.shelf import MAX_GAMES
from gaps_env import Game, Rules


def session_on(game, make_agent=lambda: load("greedy"), dealer=None):
    return session_module.Session(game, make_agent, dealer)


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
    session = session_on(Game.from_text(board))
    session.ask_solver()
    assert "searching" in session.status
    settle(session)
    assert session.status.startswith(f"{answer}: this round")


def test_a_verdict_is_not_given_for_a_later_position():
    session = session_on(Game.from_text(ONE_FROM_WON))
    session.ask_solver()
    session.update()
    session.open(Game.from_text(STUCK))
    assert not session.is_busy
    session.ask_solver()
    settle(session)
    assert session.status.startswith("No")


def test_each_step_is_one_move_and_ends_with_a_hint():
    session = session_on(Game.deal(0), FirstAction)
    session.step()
    session.step()
    settle(session)
    assert len(session.game.history) == 2
    assert session.advice.action == session.game.legal_actions()[0]


def test_an_agent_keeps_its_plan_until_the_player_departs_from_it():
    agent = FirstAction()
    session = session_on(Game.deal(0), lambda: agent)
    session.step()
    settle(session)
    assert agent.resets == 1
    session.undo()
    session.hint()
    settle(session)
    assert agent.resets == 2


def test_a_click_takes_the_game_back_from_the_agent():
    session = session_on(Game.from_text(BOARD), lambda: load("greedy"))
    session.autoplay()
    session.click((3, 9))
    assert (session.game.history, session.is_busy) == ((15,), False)


def test_commands_that_do_not_apply_do_nothing():
    session = session_on(Game.from_text(BOARD))
    session.undo()
    session.redeal()
    assert (session.game.to_text(), session.is_busy) == (BOARD, False)
    won = session_on(Game.from_text(ONE_FROM_WON))
    won.play(5)
    for command in (won.hint, won.step, won.autoplay):
        command()
        assert not won.is_busy


def test_a_game_never_outgrows_a_record(monkeypatch):
    monkeypatch.setattr(session_module, "MAX_ACTIONS", 2)
    session = session_on(Game.deal(0), FirstAction)
    for _ in range(3):
        session.step()
    settle(session)
    assert (len(session.game.history), "up to 2 moves" in session.status) == (2, True)


def test_new_deals_come_from_the_dealer():
    session = session_on(Game.from_text(BOARD), dealer=Dealer(Rules(ranks=5), [3, 8]))
    drawn = set()
    for _ in range(60):
        session.new_deal()
        drawn.add((session.game.deal_number, session.game.rules.ranks))
    assert drawn == {(3, 5), (8, 5)}


def test_the_solver_advises_undo_only_where_it_can_help():
    games = (play_deal(deal, load("greedy"), rules=Rules(ranks=5, redeals=0)) for deal in range(40))
    advice = {}
    for game in (game for game in games if game.history and not game.won):
        advice[solve(game.restarted()).verdict] = judge_round(game)
        assert "Undo" not in judge_round(game.restarted())
    assert "try Undo" in advice["winnable"]
    assert advice["unwinnable"].endswith("It was lost as dealt. Take a new deal.")
    assert judge_round(Game.from_text(STUCK)).endswith(" Redeal.")


def test_the_last_round_is_judged_from_its_own_start():
    games = (play_deal(deal, load("greedy"), rules=Rules(ranks=5, redeals=1)) for deal in range(99))
    for game in games:
        last_round = [one for one in game.positions() if not one.redeals_left]
        if last_round and solve(last_round[0]).verdict == "unwinnable":
            break
    assert judge_round(game).endswith("Restart, or take a new deal.")


@pytest.mark.parametrize(
    "leave",
    [session_module.Session.restart, session_module.Session.new_deal, lambda one: one.new_deal(5)],
)
def test_a_game_is_brought_back_however_often_it_was_left(leave):
    session = session_on(Game.from_text(BOARD))
    session.play(15)
    for _ in range(3 * MAX_GAMES):
        leave(session)
    assert len(session.shelf.records) <= MAX_GAMES
    assert any("[15]" in record for record in session.shelf.records)
    while not session.game.history:
        assert "brings back" in session.status
        session.resume()
    assert (session.game.restarted().to_text(), session.game.history) == (BOARD, (15,))


def test_games_that_were_left_come_round_in_turn():
    session, visited = session_on(Game.deal(1)), []
    session.new_deal(2)
    session.new_deal(3)
    for _ in range(3):
        session.resume()
        visited.append(session.game.deal_number)
    assert visited == [2, 1, 3]


def test_a_click_beside_a_choice_only_drops_it():
    session = session_on(Game.from_text("-- 3C 2C 4C\n-- 3D 2D 4D\n2H -- 4H 3H\n2S 3S 4S --"))
    session.click((0, 2))
    session.click((2, 3))  # a card with one move
    assert (session.selected, session.game.history) == (None, ())


def test_a_barred_two_is_explained():
    session = session_on(Game.from_text(OPEN_STARTS, stop_loops=True))
    session.move((2, 0), (0, 0))
    session.move((0, 0), (2, 0))
    assert "in a loop" in session.status
    session.click((2, 0))
    assert ("in a loop" in session.status, len(session.game.history)) == (True, 2)


@pytest.mark.parametrize(
    ("board", "reason"), [(STUCK, "No card can move"), (HOPELESS, "could still move")]
)
def test_a_loss_has_its_reason(board, reason):
    assert reason in session_on(Game.from_text(board, redeals_left=0)).status


def test_the_solver_names_barred_twos_as_its_reason():
    rules = Rules(ranks=5, redeals=0)
    reasons = set()
    for deal in range(300):
        game = Game.deal(deal, rules, stop_loops=True)
        while shuttles := [
            action
            for action, move in legal_moves(game).items()
            if move.source[1] == move.target[1] == 0
        ]:
            game.play(shuttles[0])
        if not game.over and solve(game).barred:
            reasons.add(judge_round(game))
    (reason,) = reasons
    assert "moves a locked 2" in reason


@pytest.mark.parametrize(
    ("source", "target", "reason"),
    [
        ((0, 1), (0, 0), "takes only a 2"),
        ((0, 1), (0, 2), "only go into a gap"),
        ((0, 1), (2, 1), "takes only the 3 of hearts"),
        ((0, 1), (3, 3), "no card follows the 4 of spades"),
    ],
)
def test_a_drop_in_the_wrong_place_has_its_reason(source, target, reason):
    session = session_on(Game.from_text("-- 3C 2C 4C\n-- 3D 2D 4D\n2H -- 4H 3H\n2S 3S 4S --"))
    session.move(source, target)
    assert (reason in session.status, session.game.history) == (True, ())


@pytest.mark.parametrize("cell", [(3, 9), (0, 12)], ids=["card", "gap"])
def test_a_click_on_a_card_or_its_gap_plays_its_move(cell):
    session = session_on(Game.from_text(BOARD))
    for idle, words in (((0, 0), "No gap takes that card."), ((1, 9), "Nothing fits that gap.")):
        session.click(idle)
        assert session.status == words
    session.click(cell)
    assert session.game.history == (15,)


def test_a_two_or_a_first_column_gap_offers_its_choices():
    session = session_on(Game.from_text(OPEN_STARTS))
    session.click((0, 0))
    assert "Which 2" in session.status
    assert set(session.choices) == {(0, 2), (1, 2), (2, 0), (3, 0)}
    session.click(None)
    session.click((0, 2))
    assert (session.game.history, set(session.choices)) == ((), {(0, 0), (1, 0)})
    session.click((1, 0))
    assert session.game.history == (7,)


def test_a_redeal_is_the_same_after_an_undo_or_a_restart():
    session = session_on(Game.from_text(STUCK))
    session.redeal()
    redealt = session.game.to_text()
    for way_back in (session.undo, session.restart):
        way_back()
        assert session.game.to_text() == STUCK
        session.redeal()
        assert session.game.to_text() == redealt


def test_play_goes_on_while_an_agent_thinks_and_late_advice_is_dropped():
    class Slow(FirstAction):
        may_answer, seen = threading.Event(), ()

        def act(self, game):
            self.seen += (game,)
            has_begun.set()
            self.may_answer.wait(60)
            return game.legal_actions()[0]

    agent, has_begun = Slow(), threading.Event()
    session = session_on(Game.deal(0), lambda: agent)
    session.hint()
    session.update()
    assert has_begun.wait(60)
    assert session.status == "Thinking..."
    first = session.game.legal_actions()[0]
    session.play(first)
    session.hint()
    agent.may_answer.set()
    settle(session)
    assert session.advice.action == session.game.legal_actions()[0] != first
    assert [game.deal_number for game in agent.seen] == [None, None]


def test_a_failing_agent_leaves_the_game_playable():
    agent = load("random")
    agent.act = lambda game: 64
    session = session_on(Game.from_text(BOARD), lambda: agent)
    session.autoplay()
    settle(session)
    assert "The agent failed" in session.status
    session.click((3, 9))
    assert session.game.history == (15,)
