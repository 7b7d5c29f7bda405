"""The JAX env is a second copy of the rules, so it is held to the first. Run by `make test-jax`."""

import dataclasses
import math
import re
import runpy
import subprocess
import sys
import time
from functools import partial

import gymnasium as gym
import jax
import numpy as np
import pytest
from flax import serialization
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from pgx.experimental import auto_reset
from scipy.stats import chisquare
from support import ONE_FROM_WON, ROOT, STUCK, WON, any_rules, assert_same, legal_choices
from test_docs import run_python_of

from gaps_agents import as_agent, evaluate, load, with_beam
from gaps_env import Game, InputError, Rules, Simulator
from gaps_env.cards import GAP
from gaps_env.engine.numbering import LOCKED_PLANE
from gaps_env.jax import Gaps

GAMES, REWARDS = 128, ["locked", "potential", "sparse"]
KEY, SMALL, ONE_ROUND = jax.random.key(0), Rules(ranks=4), Rules(ranks=4, redeals=0)


def keys(count, seed=0):
    return jax.random.split(jax.random.key(seed), count)


def start(env, text):
    return env.from_cards(Game.from_text(text, env.rules).cards)


def kinds(state):
    return jax.tree.map(jax.typeof, state)


def locked_cells(sim, cards):
    return sim.observe(cards)[:, LOCKED_PLANE].reshape(len(cards), -1) == 1


def nearly_won(rules, rng):
    """Random play from a deal would seldom see long runs, or a win."""
    cards = np.array([*np.arange(GAP).reshape(4, -1)[:, : rules.ranks - 1].T, [GAP] * 4]).T
    cards = cards[rng.permutation(4) if rng.random() < 0.3 else slice(None)].ravel()
    mixed = rng.choice(len(cards), rng.integers(2, 9), replace=False)
    cards[mixed] = np.roll(cards[mixed], 1)
    return np.uint8([*cards, rng.integers(rules.redeals + 1)])


def check_redeals(sim, before, after, rewards, reward, gamma):
    """The shuffles differ, so this checks all that is no matter of chance."""
    theirs = sim.step(before, [sim.rules.redeal_action] * len(before), seeds=0).cards
    is_fixed = np.pad(locked_cells(sim, before), ((0, 0), (0, 1)), constant_values=True)
    is_fixed |= (theirs == GAP) & (sim.rules.redeal_gaps != "random")
    assert_same(after[is_fixed], theirs[is_fixed])
    now = sim.step(after, sim.mask(after).argmin(1))  # a masked-out action, to read the position
    old, new = (locked_cells(sim, each).sum(1) / sim.rules.num_cards for each in (before, after))
    shaping = {"locked": new - old, "potential": gamma * new * ~now.terminated - old, "sparse": 0}
    assert rewards == pytest.approx(now.won + shaping[reward], abs=1e-6)
    return now.terminated


def check_against_the_simulator(rules, reward, gamma, seed):
    env, rng = Gaps(rules, reward, gamma), np.random.default_rng(seed)
    sim = Simulator(dataclasses.replace(rules, end_when_hopeless=False), reward, gamma)
    cards = np.array([*sim.deal(range(64)), *(nearly_won(rules, rng) for _ in range(64))])
    cards[sim.step(cards, sim.mask(cards).argmin(1)).terminated] = cards[0]  # tested apart
    state, step = jax.vmap(env.from_cards)(cards), jax.jit(jax.vmap(env.step))
    first, chance = kinds(state), keys(GAMES, seed)
    for _ in range(64):  # too few for the limit on shuttles, which the simulator lacks
        masks = sim.mask(cards)
        assert_same(state.legal_action_mask, masks == 1)
        assert_same(state.observation, sim.observe(cards))
        actions = legal_choices(masks | (rng.random((GAMES, 1)) < 0.1), rng)
        state, theirs = step(state, actions, chance), sim.step(cards, actions, seeds=0)
        after, rewards, terminated = map(np.asarray, (state.cards, state.rewards, state.terminated))
        redeals = theirs.cards[:, -1] < cards[:, -1]
        assert_same(after[~redeals], theirs.cards[~redeals])
        assert_same(terminated[~redeals], theirs.terminated[~redeals])
        assert rewards[~redeals, 0] == pytest.approx(theirs.rewards[~redeals], abs=1e-6)
        is_whole = ~redeals & (theirs.rewards % 1 == 0) & (reward != "potential")
        assert (rewards[is_whole, 0] == theirs.rewards[is_whole]).all()
        if redeals.any():
            parts = cards[redeals], after[redeals], rewards[redeals, 0]
            assert_same(terminated[redeals], check_redeals(sim, *parts, reward, gamma))
        cards = after
    assert kinds(state) == first
    return first


@given(any_rules, st.sampled_from(REWARDS), st.sampled_from([0, 0.99, 1]), st.integers(0, 1000))
@example(Rules(), "locked", 0.99, 0)
@example(Rules(ranks=5, redeals=0, twos_move=False), "sparse", 0.99, 0)
@example(Rules(ranks=6, fixed_suits=True, twos_move=False, redeal_gaps="random"), "locked", 1, 0)
@example(
    Rules(kings_move=False, redeal_anytime=True, redeal_gaps="last_column"), "potential", 0.9, 0
)
@settings(max_examples=10, phases=[Phase.explicit, Phase.generate])  # each one compiles
def test_it_agrees_with_the_simulator(rules, reward, gamma, seed):
    check_against_the_simulator(rules, reward, gamma, seed)


def test_a_key_keeps_its_deal_and_its_redeal():
    env = Gaps(Rules(ranks=4, redeal_anytime=True))
    dealt = env.init(KEY)
    redealt = env.step(dealt, env.rules.redeal_action, KEY)
    assert dealt.cards.tolist() == [12, 48, 48, 1, 14, 0, 38, 13, 48, 25, 36, 26, 48, 37, 2, 24, 2]
    assert redealt.cards.tolist() == [
        12,
        48,
        14,
        13,
        48,
        24,
        1,
        2,
        48,
        0,
        25,
        26,
        48,
        38,
        36,
        37,
        1,
    ]


def test_64_bit_mode_changes_neither_a_deal_nor_a_dtype():
    deal = Gaps(SMALL).init(KEY)
    with jax.enable_x64():
        batch = check_against_the_simulator(SMALL, "potential", 0.9, 0)
        wide_deal = Gaps(SMALL).init(KEY)
    assert_same(jax.tree.leaves(wide_deal), jax.tree.leaves(deal))
    assert [kind.dtype for kind in jax.tree.leaves(batch)] == [
        field.dtype for field in jax.tree.leaves(deal)
    ]


@pytest.mark.parametrize(
    ("gaps", "locked", "outcomes"),
    [
        ("after_run", [0, 1, 3, 0], math.factorial(8)),
        ("last_column", [2, 0, 0, 3], math.factorial(7)),
        ("random", [3, 0, 1, 2], math.perm(10, 6)),
    ],
)
def test_every_outcome_of_a_redeal_is_as_likely(gaps, locked, outcomes):
    env = Gaps(Rules(ranks=4, redeal_gaps=gaps, redeal_anytime=True))
    rows = Game.from_text(WON, SMALL).cards[:-1].reshape(4, 4)[[2, 0, 3, 1]]
    cells = [np.insert(row[:3], run, GAP) for row, run in zip(rows, locked, strict=True)]
    state = env.from_cards(np.append(cells, 2))
    redeal = jax.jit(jax.vmap(lambda key: env.step(state, env.rules.redeal_action, key).cards))
    boards = np.array(redeal(keys(6 * outcomes))).view("V17")
    counts = np.unique(boards, return_counts=True)[1]
    assert chisquare(np.pad(counts, (0, outcomes - len(counts)))).pvalue > 0.001


def test_a_deal_puts_any_card_anywhere():
    cards = np.asarray(jax.jit(jax.vmap(lambda key: Gaps().init(key).cards))(keys(100_000)))
    assert (np.sort(cards[:, :-1]) == [*range(GAP), *[GAP] * 4]).all()
    assert (cards[:, -1] == 2).all()
    expected = np.append(np.ones(GAP), 4) * len(cards) / 52
    assert min(chisquare(np.bincount(cell), expected).pvalue for cell in cards.T[:-1]) > 0.001 / 52


@pytest.mark.parametrize("reward", REWARDS)
@pytest.mark.parametrize("board", [WON, STUCK, ONE_FROM_WON], ids=["won", "lost", "winning"])
def test_a_first_step_ends_a_game_as_in_gymnasium_and_then_it_absorbs(board, reward):
    theirs = gym.make("Gaps-v0", rules=ONE_ROUND, reward=reward)
    theirs.reset(options={"board": board})
    env = Gaps(ONE_ROUND, reward)
    assert not start(env, board).terminated
    state = env.step(start(env, board), 5)
    assert (state.rewards[0], state.terminated) == pytest.approx(theirs.step(5)[1:3])
    assert np.flatnonzero(state.legal_action_mask).tolist() == [ONE_ROUND.redeal_action]
    for action in (5, ONE_ROUND.redeal_action):
        unpaid = state.replace(rewards=0 * state.rewards)
        assert_same(jax.tree.leaves(env.step(state, action)), jax.tree.leaves(unpaid))


def test_a_round_has_64_shuttles():
    rules = dataclasses.replace(SMALL, redeal_anytime=True)
    env, fill = Gaps(rules), rules.fill_action
    state = start(env, "-- 3C 2C 4C\n-- 4D 2D 3D\n2H 4H 3H --\n3S 2S 4S --")
    state = env.step(state, fill(1, 0, 1), KEY)  # this 2 comes from elsewhere, so it is no shuttle
    for shuttle in range(64):
        action = fill(2 * (shuttle % 2), 0, 2)
        assert state.legal_action_mask[action]
        state = env.step(state, action, KEY)
    twos = [bool(state.legal_action_mask[fill(0, 0, suit)]) for suit in range(4)]
    assert twos == [True, False, False, True]
    assert_same(env.step(state, fill(0, 0, 2), KEY).cards, state.cards)
    assert env.step(state, rules.redeal_action, KEY)._shuttles == 0


def test_it_is_truncated_after_1000_steps():
    env = Gaps(ONE_ROUND)
    state = jax.lax.fori_loop(0, 999, lambda _, old: env.step(old, 0), start(env, ONE_FROM_WON))
    assert not state.truncated
    state = env.step(env.step(state, 0), 5)  # too late to win
    assert (state.truncated, state.terminated, state.rewards[0]) == (True, False, 0)


def test_pgx_resets_it():
    env, rng = Gaps(ONE_ROUND, "sparse"), np.random.default_rng(0)
    step = jax.jit(jax.vmap(auto_reset(env.step, env.init)))
    state, sim, endings = jax.vmap(env.init)(keys(GAMES)), Simulator(env.rules, "sparse"), 0
    for number in range(1, 60):
        cards, actions = (
            np.asarray(state.cards),
            legal_choices(np.array(state.legal_action_mask), rng),
        )
        state, theirs = step(state, actions, keys(GAMES, number)), sim.step(cards, actions)
        assert_same(state.terminated, theirs.terminated)
        assert_same(state.rewards[:, 0] == 1, theirs.won)
        assert_same((state.cards != theirs.cards).any(1), theirs.terminated)
        assert_same(state._step_count == 0, theirs.terminated)
        endings += theirs.terminated.sum()
    assert endings > 3 * GAMES


@pytest.mark.parametrize("action", [5 - ONE_ROUND.num_actions, 5 + 256, 2**31 - 1])
def test_an_array_that_is_no_action_changes_nothing(action):
    env = Gaps(ONE_ROUND)
    state = start(env, ONE_FROM_WON)
    assert_same(env.step(state, jax.numpy.int32(action)).cards, state.cards)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda env, state: Gaps("Gaps-v0"), "must be a gaps_env.Rules"),
        (lambda env, state: Gaps(reward="dense"), "reward must be one of"),
        (lambda env, state: Gaps(gamma=2), "gamma must be"),
        (lambda env, state: env.step(state, 0), "need a key"),
        (lambda env, state: env.step(state, 29, KEY), "from 0 to 28"),
        (lambda env, state: env.step(state, 0.0, KEY), "not float64"),
        (lambda env, state: env.step(state, [0, 1], KEY), "jax.vmap makes a batch"),
        (lambda env, state: Gaps().step(state, 0, KEY), r"shape \(53,\), not uint8 of shape \(17"),
        (lambda env, state: env.from_cards(state.cards[None]), "jax.vmap makes a batch"),
        (lambda env, state: env.from_cards(state.cards.at[0].set(0)), "each card of 4 ranks once"),
        (lambda env, state: env.from_cards(state.cards.at[-1].set(3)), "redeals left"),
    ],
)
def test_mistakes_are_named(mistake, words):
    with pytest.raises(InputError, match=words):
        mistake(Gaps(SMALL), start(Gaps(SMALL), STUCK))


def test_it_needs_neither_numba_nor_torch():
    code = "import sys, gaps_env.jax; assert not {'numba', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_example_learns(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", "25000", "200"])
    runpy.run_path(str(ROOT / "examples/jax_alphazero.py"))
    untrained, trained, _ = map(int, re.findall(r"won (\d+) of 200", capsys.readouterr().out))
    assert trained > untrained + 20


def test_the_docs_python_runs():
    run_python_of(ROOT / "docs/jax.md")


def test_it_works_under_shard_map():
    script = """
import jax, numpy as np
from jax.sharding import PartitionSpec as P
from gaps_env.jax import Gaps
jax.config.update("jax_num_cpu_devices", 2)
env, keys = Gaps(), jax.random.split(jax.random.key(0), 4)
play = jax.vmap(lambda key: env.step(env.init(key), 0, key))
mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")), "d")
sharded = jax.shard_map(play, mesh=mesh, in_specs=P("d"), out_specs=P("d"))
assert (sharded(keys).cards == play(keys).cards).all()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_it_works_under_strict_promotion_and_with_flax_and_has_pgxs_names():
    env, key = Gaps(), jax.random.key(0)
    state = env.step(env.init(key), 0, key)
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        strict = env.step(env.init(key), 0, key)
    restored = serialization.from_bytes(env.init(jax.random.key(1)), serialization.to_bytes(state))
    for other in (strict, restored):
        jax.tree.map(partial(np.testing.assert_array_equal, strict=True), other, state)
    assert (env.observe(state) == state.observation).all()
    assert (env.id, env.version) == ("gaps", "v0")


def test_a_jitted_policy_or_guide_meets_few_shapes_and_compiles_off_the_clock():
    @jax.jit
    def policy(seen, masks):
        sizes.append(len(masks))
        time.sleep(0.2)
        return masks.argmax(1)

    @jax.jit
    def guide(cards, masks):
        sizes.append(len(masks))
        return None, 0.0 * cards[:, 0]

    sizes, game = [], {"games": 100, "env": "GapsPuzzle-5-v0", "batch_size": 100}
    results = evaluate(as_agent(policy, game["env"], pad_batches=True), **game)
    assert results.wall_seconds < 0.1 * len(sizes)
    assert (
        results.wins == evaluate(as_agent(lambda _, masks: masks.argmax(1), game["env"]), 100).wins
    )
    assert (
        evaluate(with_beam(guide, 4, "locked", pad_batches=True), **game).wins
        == evaluate(load("unguided", beam=4), **game).wins
    )
    assert set(sizes) <= {2**power for power in range(12)}
