import random
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BOARD, STUCK, WON, any_deal, any_rules, assert_same, legal_choices

from gaps_env import Game, Rules, Simulator

any_order = st.permutations(range(4))


def board_of(cards, rules):
    return oracle.parse(Game.from_cards(cards, rules).to_text())


def walk(sim, deal):
    """The states of a random game."""
    states, rng = [sim.deal([deal])], np.random.default_rng(deal)
    for seed in range(150):
        out = sim.step(states[-1], legal_choices(sim.mask(states[-1]), rng), seed)
        states.append(out.cards)
        if out.terminated[0]:
            break
    return np.concatenate(states)


@given(any_rules, any_deal)
@settings(max_examples=25)
def test_it_agrees_with_the_oracle(rules, deal):
    sim = Simulator(rules)
    states = walk(sim, deal)
    assert board_of(states[0], rules) == oracle.first_layout(deal, rules)
    states = states[random.Random(deal).sample(range(len(states)), min(12, len(states)))]
    children, masks = sim.expand(states), sim.mask(states)
    assert_same(tuple(sim.step(states[children.parents], children.actions)), children[2:])
    for index, cards in enumerate(states):
        board, own = board_of(cards, rules), children.parents == index
        legal, fills = oracle.legal_actions(board, cards[-1], rules), oracle.fills(board, rules)
        assert np.flatnonzero(masks[index]).tolist() == (legal or [rules.redeal_action])
        assert children.actions[own].tolist() == [action for action in legal if action in fills]
        for child in np.flatnonzero(own):
            after = oracle.after(board, fills[children.actions[child]])
            assert board_of(children.cards[child], rules) == after
            assert children.locked[child] == oracle.locked(after, rules)
            assert children.won[child] == oracle.won(after, rules)
            assert children.terminated[child] == (not oracle.legal_actions(after, cards[-1], rules))
        if rules.redeal_action in legal:
            (redealt,) = sim.step(cards[None], [rules.redeal_action], seeds=5).cards
            after = board_of(redealt, rules)
            kept = oracle.runs(board, rules)
            loose = [cell for row in range(4) for cell in after[row][kept[row] :]]
            order = [cell for cell in loose if cell or rules.redeal_gaps == "random"]
            assert oracle.redeal(board, rules, lambda _, order=order: order) == after
            assert redealt[-1] == cards[-1] - 1


@pytest.mark.parametrize("reward", ["locked", "potential", "sparse"])
@pytest.mark.parametrize("redeals", [0, 1])
def test_it_pays_and_ends_as_the_env_does_even_for_masked_actions(reward, redeals):
    rules, rng = Rules(ranks=6, redeals=redeals), np.random.default_rng(0)
    envs = gym.make_vec(
        "Gaps-v0",
        200,
        rules=rules,
        observation="cards",
        reward=reward,
        gamma=0.9,
        autoreset_mode="Disabled",
    )
    sim, (cards, info) = Simulator(rules, reward, 0.9), envs.reset(seed=0)
    was_over = np.array([envs.game(index).over for index in range(200)])
    for _ in range(60):
        assert_same(sim.mask(cards), info["action_mask"])
        actions = np.where(
            rng.random(200) < 0.3,
            rng.integers(37, size=200),
            legal_choices(info["action_mask"], rng),
        )
        out, before = sim.step(cards, actions, seeds=0), cards
        cards, rewards, over, _, info = envs.step(actions)
        same = cards[:, -1] == before[:, -1]  # a redeal has other luck
        expected = (cards, rewards * ~was_over, over, info["is_success"], info["locked"])
        assert_same([part[same] for part in out], [part[same] for part in expected])
        was_over = over
    assert was_over.mean() > 0.5


@given(any_rules, any_deal, any_order, any_order)
@settings(max_examples=40)
def test_permute_commutes_with_mask_and_step(rules, deal, rows, suits):
    sim, suits = Simulator(rules), rows if rules.fixed_suits else suits
    states = walk(sim, deal)
    turned, mapping = sim.permute(states, rows, suits)
    assert_same(sim.mask(turned)[:, mapping], sim.mask(states))
    children = sim.expand(states)
    out = sim.step(turned[children.parents], mapping[children.actions])
    assert_same(tuple(out), (sim.permute(children.cards, rows, suits)[0], *children[3:]))


def test_permute_moves_rows_and_renames_suits():
    sim = Simulator(Rules(ranks=4))
    (turned,), _ = sim.permute(Game.from_text(WON).cards[None], [1, 2, 3, 0], [0, 1, 3, 2])
    assert Game.from_cards(turned).to_text().split()[::4] == ["2H", "2C", "2D", "2S"]


def test_observations_are_those_of_the_envs():
    sim = Simulator()
    for name in ("planes", "cards", "features"):
        seen = gym.make_vec("Gaps-v0", 9, deals="test", observation=name).reset()[0]
        assert_same(sim.observe(sim.deal(range(9)), name), seen)
    assert sim.slot_actions(sim.deal([3]))[0].tolist() == Game.deal(3).slot_actions


def test_no_seed_gives_a_real_games_shuffle_and_the_batch_does_not_matter():
    rules = Rules(redeal_anytime=True)
    sim, cards = Simulator(rules), Game.deal(17, rules).cards
    real = [Game.deal(17, rules), *(Game.from_cards(cards, rules, seed) for seed in range(50))]
    for game in real:
        game.play(64)
    seeds = np.array([*range(50), *(game.shuffle_key for game in real[1:])], np.uint64)
    imagined = sim.step(np.tile(cards, (100, 1)), [64] * 100, seeds).cards
    assert len({*map(bytes, imagined), *(bytes(game.cards) for game in real)}) == 151
    assert_same(sim.step(cards[None], [64], 7).cards[0], imagined[7])


def test_inputs_stay_as_they_are_and_threads_share_a_simulator():
    sim = Simulator()
    cards = sim.deal(range(3000))[::-1]
    cards.flags.writeable = False
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(sim.expand, [cards] * 8))
    assert_same(results, [sim.expand(cards.copy())] * 8)


def test_empty_batches_work():
    sim = Simulator()
    none = sim.deal([])
    assert sim.step(none, []).cards.shape == sim.expand(none).cards.shape == (0, 53)
    assert (sim.mask(none).shape, sim.observe(none).shape) == ((0, 65), (0, 19, 4, 13))
    assert len(sim.observe(none, "features")) == len(sim.permute(none)[0]) == 0


def spoiled(place, value):
    cards = Simulator().deal(range(3))
    cards[2, place] = value
    return cards


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        (lambda sim, cards: sim.step(spoiled(0, 200), [0] * 3), "2 is not a possible"),
        (lambda sim, cards: sim.expand(spoiled(-1, 3)), "2 is not a possible"),
        (lambda sim, cards: sim.permute(spoiled(slice(0, 9), 48)), "2 is not a possible"),
        (lambda sim, cards: sim.mask(cards[0]), "shape"),
        (lambda sim, cards: sim.mask(cards.astype(int)), "uint8"),
        (lambda sim, cards: sim.step(cards, [0, 65]), "entry 1 of actions"),
        (lambda sim, cards: sim.step(cards, [0.0, 1.0]), "must be an integer"),
        (lambda sim, cards: sim.step(cards, [0, 0], [1, -1]), "entry 1 of seeds"),
        (lambda sim, cards: sim.permute(cards, rows=[0, 0, 1, 2]), "once"),
        (lambda sim, cards: sim.deal([-1]), "deal number"),
        (lambda sim, cards: sim.deal(5), "list"),
        (
            lambda sim, cards: Simulator(Rules(redeal_anytime=True)).step(cards, [0, 64]),
            "state 1 redeals",
        ),
        (
            lambda sim, cards: Simulator(Rules(fixed_suits=True)).permute(cards, [1, 0, 2, 3]),
            "fixed_suits",
        ),
        (lambda sim, cards: Game.from_cards(spoiled(0, 200)[2]), "not a possible"),
        (lambda sim, cards: Game.from_cards(cards), "shape"),
    ],
)
def test_mistakes_are_named(mistake, reason):
    with pytest.raises(ValueError, match=reason):
        mistake(Simulator(), np.stack([Game.from_text(BOARD).cards] * 2))


def test_small_and_huge_seeds_can_share_a_list():
    sim, stuck = Simulator(Rules(ranks=4)), np.tile(Game.from_text(STUCK).cards, (2, 1))
    each = [sim.step(stuck[:1], [28], seed).cards[0] for seed in (1, 2**63)]
    np.testing.assert_array_equal(sim.step(stuck, [28, 28], seeds=[1, 2**63]).cards, each)
    for wrong in ([1, 2**64], [-1, 2**63], [1, 0.5]):
        with pytest.raises(ValueError, match=r"entry \d of seeds"):
            sim.step(stuck, [28, 28], seeds=wrong)
