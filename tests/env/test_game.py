import copy
import dataclasses
import pickle

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from support import BOARD, ONE_FROM_WON, OPEN_STARTS, STUCK, WON, any_deal, any_rules, play_randomly

from gaps_env import Game, Rules, load_record, save_record


def state(game):
    return game.to_text(), game.redeals_left, game.legal_actions(), game.won, game.last_move


@given(any_rules, any_deal)
@pytest.mark.slow
def test_undo_crosses_redeals_and_endings(rules, deal):
    game, states = Game.deal(deal, rules), []
    while not game.over and len(states) < 80:
        states.append(state(game))
        play_randomly(game, len(states), moves=1)
    end, actions = state(game), game.history
    for earlier in reversed(states):
        game.undo()
        assert state(game) == earlier
    with pytest.raises(ValueError, match="nothing to undo"):
        game.undo()
    for action in actions:
        game.play(action)
    assert state(game) == end


@pytest.mark.parametrize(
    "duplicate",
    [
        lambda game: game.copy(exact=True),
        copy.deepcopy,
        lambda game: pickle.loads(pickle.dumps(game)),
    ],
)
def test_a_copy_is_exact_and_independent(duplicate):
    game = play_randomly(Game.deal(17), moves=5)
    before, twin = state(game), play_randomly(duplicate(game))
    assert state(game) == before
    assert state(play_randomly(game)) == state(twin)
    assert (twin.redeals_left, twin.history, twin.deal_number) == (0, game.history, 17)


def test_a_reseeded_copy_keeps_the_position_and_nothing_else():
    game = play_randomly(Game.deal(1), moves=5)
    other = game.copy(seed=1)
    assert state(other)[:4] == state(game)[:4]
    assert (other.deal_number, other.history, other.last_move) == (None, (), None)
    assert vars(other)["_start"] == vars(Game.from_text(game.to_text(), seed=1))["_start"]
    assert other.shuffle_key >= 2**63  # no deal has such a key
    assert play_randomly(other).to_text() != play_randomly(game).to_text()


def test_text_sets_the_ranks_and_can_end_the_game():
    assert Game.from_text(WON).rules == Rules(ranks=4)
    assert (Game.from_text(WON).won, Game.from_text(WON).legal_actions()) == (True, [])
    assert Game.from_text(STUCK).legal_actions() == [28]
    lost = Game.from_text(STUCK, redeals_left=0)
    assert (lost.over, lost.won) == (True, False)


def test_moving_a_locked_two_unlocks_its_run():
    game = Game.from_text(OPEN_STARTS)
    game.play(2)
    assert (game.runs, game.last_move) == ((1, 0, 0, 3), (24, (2, 0), (0, 0)))


@pytest.mark.parametrize(
    ("board", "rules", "action", "reason"),
    [
        (BOARD, {}, 4, "not a gap; it holds 2D"),
        (BOARD, {}, 28, "right of another gap"),
        (BOARD, {}, 64, "cards can still move"),
        (BOARD, {"redeals": 0}, 64, "no redeal is left"),
        (BOARD, {}, 65, "from 0 to 64"),
        (BOARD, {}, -1, "from 0 to 64"),
        (BOARD, {}, 15.0, "integer"),
        (STUCK, {"ranks": 4}, 6, "nothing follows"),
        (WON, {"ranks": 4}, 28, "over"),
        (ONE_FROM_WON, {"ranks": 4, "kings_move": False}, 5, "kings_move is off"),
        (OPEN_STARTS, {"ranks": 4, "twos_move": False}, 2, "2H is locked"),
        (OPEN_STARTS, {"ranks": 4, "fixed_suits": True}, 1, "takes only 2C"),
    ],
)
def test_an_illegal_action_says_why(board, rules, action, reason):
    game = Game.from_text(board, Rules(**rules))
    with pytest.raises(ValueError, match=reason):
        game.play(action)
    assert (game.to_text(), game.history) == (board, ())


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: Rules(ranks=3), "ranks"),
        (lambda: Rules(ranks=14), "ranks"),
        (lambda: Rules(redeals=9), "redeals"),
        (lambda: Rules(redeals=True), "redeals"),
        (lambda: Rules(twos_move="no"), "twos_move"),
        (lambda: Rules(redeal_gaps="left"), "after_run"),
        (lambda: Game.deal(-1), "deal number"),
        (lambda: Game.deal(2**63), "deal number"),
        (lambda: Game.deal(1, rules={"ranks": 5}), "Rules"),
        (lambda: Game.from_text(BOARD, redeals_left=3), "redeals_left"),
        (lambda: Game.from_text(BOARD, Rules(ranks=5)), "ranks=5"),
        (lambda: Game.from_text(BOARD, seed=-1), "seed"),
    ],
)
def test_bad_arguments_are_named(make, reason):
    with pytest.raises(ValueError, match=reason):
        make()


def test_rules_are_frozen_plain_values():
    rules = Rules(ranks=np.int64(6), twos_move=np.False_)
    assert (type(rules.ranks), type(rules.twos_move)) == (int, bool)
    with pytest.raises(dataclasses.FrozenInstanceError):
        rules.ranks = 7


def through_a_redeal(game):
    redeals = game.redeals_left
    while game.redeals_left == redeals:
        game.play(game.legal_actions()[0])
    return game.to_text()


@pytest.mark.parametrize("round_", [1, 2])
def test_a_copy_knows_no_future_shuffle_unless_it_is_exact(round_, tmp_path):
    def played():
        env = gym.make("Gaps-v1")
        env.reset(seed=0)
        game = env.unwrapped.game
        if round_ == 2:
            through_a_redeal(game)
        game.play(game.legal_actions()[0])
        return game

    game = played()
    blind = [game.copy(), game.copy(), copy.copy(game), game.copy().restarted(), game.copy()]
    blind[-1].undo()
    assert (blind[0].to_text(), blind[0].history) == (game.to_text(), game.history[-1:])
    exact = [game.copy(exact=True), copy.deepcopy(game), pickle.loads(pickle.dumps(game))]
    real = through_a_redeal(game)
    assert {through_a_redeal(one) for one in exact} == {real}
    shuffles = [through_a_redeal(one) for one in blind]
    assert len({real, *shuffles}) == 6
    assert through_a_redeal(played().copy()) == shuffles[0]
    save_record(blind[0], tmp_path / "record.json")
    assert load_record(tmp_path / "record.json").to_text() == shuffles[0]
