"""`stop_loops`, beside the rule written out on the oracle's boards."""

import random

import gymnasium as gym
import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from support import OPEN_STARTS, any_deal, any_rules, assert_same, legal_choices

from gaps_env import Game, Rules
from gaps_env.engine.numbering import SHUTTLE_LIMIT


def shuttles(board, rules):
    fills = oracle.fills(board, rules).items()
    return {a for a, (card, _, column) in fills if column == oracle.find(board, card)[1] == 0}


@given(any_rules, any_deal)
@settings(max_examples=60)
def test_the_mask_follows_the_written_rule(rules, deal):
    game, plain, rng = (
        Game.deal(deal, rules, stop_loops=True),
        Game.deal(deal, rules, stop_loops=False),
        random.Random(deal),
    )
    seen, barred = set(), False
    while not plain.over:
        board = oracle.parse(plain.to_text())
        masked = shuttles(board, rules) if barred else set()
        legal = game.legal_actions()
        assert legal == [action for action in plain.legal_actions() if action not in masked] != []
        keen = sorted(shuttles(board, rules) - masked)
        action = rng.choice(keen if keen and rng.random() < 0.6 else legal)
        game.play(action)
        plain.play(action)
        if action == rules.redeal_action:
            seen, barred = set(), False
        elif action in keen:
            after = oracle.parse(plain.to_text())
            barred, seen = after in seen, seen | {board, after}
    assert str(game) == str(plain)


def test_a_bar_is_explained_copied_and_undone():
    game = Game.from_text(OPEN_STARTS, stop_loops=True)
    game.play(2)  # the 2 of hearts goes to the top row
    there = game.copy(seed=1)
    for one in (game, there):
        one.play(16)  # and back
        assert one.legal_actions() == one.copy(seed=2).legal_actions() == [0, 1, 7, 8]
        with pytest.raises(ValueError, match="stop_loops"):
            one.play(2)
        one.undo()
        assert 16 in one.legal_actions()
        one.play(16)
        assert 2 not in one.legal_actions()
    assert 2 in game.restarted().legal_actions()


def test_the_limit_bars_shuttles_that_repeat_nothing():
    def longest_walk(deal):
        game, seen, count = Game.deal(deal, Rules(redeals=0), stop_loops=True), set(), 0
        while not game.over:
            board = oracle.parse(game.to_text())
            seen.add(board)
            possible, fills = shuttles(board, game.rules), oracle.fills(board, game.rules)
            if possible:
                assert possible.isdisjoint(game.legal_actions()) == (count == SHUTTLE_LIMIT)
            fresh = [a for a in game.legal_actions() if oracle.after(board, fills[a]) not in seen]
            if not fresh:
                break
            action = max(fresh, key=lambda a: (a in possible, fills[a][2] > 0))
            count += action in possible
            game.play(action)
        return count

    assert SHUTTLE_LIMIT in map(longest_walk, range(200))


@pytest.mark.slow
@pytest.mark.parametrize("player", ["first", "last", "random", "shuttler"])
def test_no_player_is_truncated(player):
    envs = gym.make_vec(
        "Gaps-v1", 10_000, deals="test", observation="cards", autoreset_mode="Disabled"
    )
    (cards, info), rng, over = envs.reset(), np.random.default_rng(0), np.zeros(10_000, bool)
    while not over.all():
        masks = info["action_mask"]
        if player == "shuttler":
            is_head = (cards[:, :52:13, None] == np.arange(0, 48, 12)).any(1)
            masks = masks.copy()
            masks[:, envs.rules.first_column_actions] *= np.tile(1 + is_head, 4).astype(np.int8)
        actions = 64 - masks[:, ::-1].argmax(1) if player == "last" else masks.argmax(1)
        actions = legal_choices(masks, rng) if player == "random" else actions
        cards, _, over, truncated, info = envs.step(actions)
        assert not truncated.any()


def test_play_that_is_legal_in_both_scores_the_same():
    new, old = (gym.make_vec(name, 64, reward="potential") for name in ("Gaps-v1", "Gaps-v0"))
    new.reset(seed=0), old.reset(seed=0)
    rng, differences = np.random.default_rng(0), 0
    for _ in range(300):
        actions = legal_choices(new.action_masks(), rng)
        assert_same(new.step(actions)[:4], old.step(actions)[:4])
        differences += (new.action_masks() != old.action_masks()).any()
    assert differences
