"""The engine against the oracle, other programs, and frozen deals."""

import itertools
import json
import random

import gymnasium as gym
import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import BOARD, SAMPLES, any_deal, any_rules, play_randomly, reference

from gaps_env import Game, Rules
from gaps_env.compiled import kernel
from gaps_env.engine import board as engine
from gaps_env.engine.hopeless import is_hopeless


def check_against_oracle(rules, deal, seed):
    game, rng = Game.deal(deal, rules, stop_loops=False), random.Random(seed)
    board, redeals_left = oracle.first_layout(deal, rules), rules.redeals
    for _ in range(300):
        legal = oracle.legal_actions(board, redeals_left, rules)
        assert oracle.parse(game.to_text()) == board
        assert game.legal_actions() == legal
        assert game.runs == oracle.runs(board, rules)
        assert (game.locked, game.redeals_left) == (oracle.locked(board, rules), redeals_left)
        assert (game.won, game.over) == (oracle.won(board, rules), not legal)
        if (other := rng.randrange(rules.num_actions)) not in legal:
            with pytest.raises(ValueError, match="illegal"):
                game.play(other)
        if not legal:
            break
        game.play(action := rng.choice(legal))
        if action == rules.redeal_action:
            redeals_left -= 1
            board = oracle.numbered_redeal(board, rules, deal, rules.redeals - redeals_left)
        else:
            board = oracle.after(board, oracle.fills(board, rules)[action])


@given(any_rules, any_deal, st.integers())
@settings(max_examples=200)
def test_random_play_agrees_with_the_oracle(rules, deal, seed):
    check_against_oracle(rules, deal, seed)


@pytest.mark.slow
def test_every_combination_of_switches_agrees_with_the_oracle():
    names = ("twos_move", "fixed_suits", "kings_move", "redeal_anytime", "end_when_hopeless")
    cases = itertools.product(["after_run", "random", "last_column"], *[[True, False]] * 5)
    for deal, (gaps, *switches) in enumerate(cases):
        options = dict(zip(names, switches, strict=True))
        for ranks in (4, 7, 13):
            check_against_oracle(Rules(ranks=ranks, redeal_gaps=gaps, **options), deal, deal)


@kernel
def hopeless_within(boards, limit):
    return is_hopeless(boards[0], limit)


@pytest.mark.slow
def test_the_early_loss_counts_distinct_boards_exactly():
    rules, sizes = Rules(redeals=0), []
    for deal in range(3000):
        game = Game.deal(deal, rules)
        if game.over:
            size = sum(1 for _ in oracle.reachable(oracle.parse(game.to_text()), rules))
            assert hopeless_within(game.engine_board(), size)
            assert size == 1 or not hopeless_within(game.engine_board(), size - 1)
            sizes.append(size)
    assert 30 < len(sizes) < 100  # about 2% of deals


def test_a_board_that_can_gain_nothing_is_lost_only_up_to_100_000_boards():
    under = """KS KC 4S 6H 7D 5S 4D 4H -- 8S 6S JS 3S
        TD 5D 2S QH TH QD QC KH 3C 5H -- 8D 8C
        JH -- 8H 6C KD 9S 2D QS JC 9H TC 3H 7S
        TS -- 3D 9C 9D 2C 7C 4C 6D 5C 7H JD 2H"""
    over = """QD KH 4S 7D 6H 6C 4D 4H -- 9D 6S 9H 5D
        9C 2H 2S JS KD QC JD KC 3C 5H 7S 8D TH
        JH -- 8H QH 3S 2D TC QS 8S 3D 8C 3H --
        TS 7H 5S TD KS 2C 7C 4C 6D 5C -- JC 9S"""
    for text, size in ((under, 45_413), (over, 103_593)):
        assert count_boards(Game.from_text(text)) == size
        game = Game.from_text(text, redeals_left=0)
        assert hopeless_within(game.engine_board(), size)
        assert not hopeless_within(game.engine_board(), size - 1)
        assert game.over == (size <= 100_000)


def test_the_example_board():
    game = Game.from_text(BOARD)
    assert (game.to_text(), game.legal_actions(), game.locked) == (BOARD, [15, 27, 38], 0)


def test_every_turn_and_redeal_of_pysolfc():
    def action(fill):
        card, cell = fill.split(">")
        return Rules().fill_action(*map(int, cell.split(",")), "CDHS".index(card[1]))

    games, rules = reference("pysolfc_games.jsonl"), Rules()
    assert len(games) == 12
    for rounds in (game["rounds"] for game in games):
        for this, following in itertools.zip_longest(rounds, rounds[1:]):
            game = Game.from_text(this["board"], stop_loops=False)  # PySolFC allows loops.
            for turn in this["turns"]:
                assert game.legal_actions() == sorted(map(action, turn["legal"]))
                game.play(action(turn["play"]))
            assert game.to_text() == this["stuck"]
            assert game.legal_actions() == ([] if game.won else [64])
            if following:
                game.play(64)
                ours, theirs = oracle.parse(game.to_text()), oracle.parse(following["board"])
                for row, run in enumerate(oracle.runs(oracle.parse(this["stuck"]), rules)):
                    assert ours[row][: run + 1] == theirs[row][: run + 1]
                    assert ours[row][run] is None


@kernel
def list_children(boards, children):
    count = 0
    for index in range(len(boards)):
        moves = engine.legal_moves(boards[index])
        while moves:
            move, moves = engine.pop_move(moves)
            children[count] = boards[index]
            engine.make_move(children[count], move)
            count += 1
    return count


def count_boards(game):
    size, layer = engine.BOARD.itemsize, game.engine_board()
    seen = {layer.tobytes()[: engine.CELLS]}
    while len(layer):
        children, fresh = np.empty(16 * len(layer), engine.BOARD), bytearray()
        raw = children[: list_children(layer, children)].tobytes()
        for start in range(0, len(raw), size):
            if (cells := raw[start : start + engine.CELLS]) not in seen:
                seen.add(cells)
                fresh += raw[start : start + size]
        layer = np.frombuffer(fresh, engine.BOARD)
    return len(seen)


@pytest.mark.slow
def test_counts_of_reachable_boards_equal_solvitaires():
    rows = [row for row in reference("verdicts.jsonl") if "positions" in row]
    assert len(rows) > 50
    for row in rows:
        rules = Rules(ranks=row["ranks"], fixed_suits=row["fixed_suits"])
        assert count_boards(Game.from_text(row["board"], rules)) == row["positions"]


def test_frozen_deals_games_and_streams():
    frozen = json.loads((SAMPLES / "frozen.json").read_text())
    for case in frozen["games"]:
        game = Game.deal(case["deal"], Rules(**case["rules"]))
        assert game.to_text() == case["first"]
        for action in case["actions"]:
            game.play(action)
        assert (game.to_text(), game.won, game.over) == (case["last"], case["won"], True)
    env = gym.make("Gaps-v0")
    stream = [env.reset(seed=0)[1]["deal"], env.reset()[1]["deal"], env.reset(seed=1)[1]["deal"]]
    assert stream == frozen["training_deals"]
    assert Game.from_text(BOARD, seed=7).shuffle_key == frozen["key_of_seed_7"]


def is_uniform(cards):
    """Whether each kind of card is equally likely in every cell of `cards (games, cells)`."""
    table = np.array([np.bincount(cell, minlength=49) for cell in cards.T])
    return stats.chi2_contingency(table[:, table.any(0)]).pvalue > 0.001


def test_first_layouts_are_uniform():
    envs = gym.make_vec("Gaps-v0", num_envs=50_000, observation="cards", deals="test")
    cards = envs.reset(seed=0)[0][:, :52]
    assert is_uniform(cards)
    assert not is_uniform(cards[cards[:, 0] % 2 == 0])  # the check can fail
    same_in_neighbouring_deals = (cards[1:] == cards[:-1]).mean()
    assert same_in_neighbouring_deals == pytest.approx((48 + 16) / 52**2, rel=0.03)


@pytest.mark.parametrize(("gaps", "orders"), [("after_run", 24), ("random", 1680)])
def test_redeals_give_every_order_equally_often(gaps, orders):
    board = "2C 3C -- 4S\n2D 3D -- 4C\n2H 3H -- 4D\n2S 3S -- 4H"
    options = {"ranks": 4, "redeal_anytime": True, "redeal_gaps": gaps, "observation": "cards"}
    envs = gym.make_vec("Gaps-v0", num_envs=30_000, **options)
    envs.reset(seed=0, options={"board": board})
    counts = np.unique(envs.step(np.full(30_000, 28))[0], axis=0, return_counts=True)[1]
    assert len(counts) == orders
    assert stats.chisquare(counts).pvalue > 0.001


def test_a_redeal_depends_on_the_runs_alone_and_not_on_the_moves():
    boards = {}
    for seed in range(40):
        game = Game.deal(5)
        while game.redeals_left == 2:
            runs = game.grid[:, 0].tobytes(), game.runs
            play_randomly(game, seed + len(game.history) * 100, moves=1)
        assert boards.setdefault(runs, game.to_text()) == game.to_text()
    assert len(boards) < 40
