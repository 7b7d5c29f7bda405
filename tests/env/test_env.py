import copy
import itertools
import pickle

import gymnasium as gym
import numpy as np
import oracle
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from support import (
    BOARD,
    ONE_FROM_WON,
    OPEN_STARTS,
    STUCK,
    WON,
    any_deal,
    any_rules,
    assert_same,
    legal_choices,
)

from gaps_env import MaskInObservation

INFO_KEYS = {"action_mask", "locked", "redeals_left", "is_success", "illegal_action", "deal"}


def episode(env, info, seed=0):
    """The steps of random play, to the end."""
    rng = np.random.default_rng(seed)
    while True:
        yield (step := env.step(legal_choices(info["action_mask"], rng)))
        if step[2] or step[3]:
            return
        info = step[4]


def small(board, redeals_left=2, **options):
    env = gym.make("Gaps-v0", ranks=4, **options)
    return env, env.reset(seed=0, options={"board": board, "redeals_left": redeals_left})[1]


@pytest.mark.parametrize("observation", ["planes", "cards"])
@pytest.mark.parametrize("reward", ["locked", "potential", "sparse"])
def test_gymnasiums_checker_passes(observation, reward):
    env = gym.make("Gaps-v0", observation=observation, reward=reward, render_mode="ansi")
    check_env(env.unwrapped, skip_render_check=observation == "planes")


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_the_checker_passes_on_variants_and_on_the_wrapper():
    check_env(gym.make("Gaps-v0", ranks=4, redeals=0).unwrapped, skip_render_check=True)
    check_env(MaskInObservation(gym.make("Gaps-v0").unwrapped), skip_render_check=True)


@pytest.mark.slow
@given(any_rules, any_deal)
@settings(max_examples=60)
def test_observations_masks_and_info_describe_the_game(rules, deal):
    envs = [gym.make("Gaps-v0", observation=kind, **vars(rules)) for kind in ("planes", "cards")]
    (planes, info), (cards, _) = (env.reset(options={"deal": deal}) for env in envs)
    game, rng = envs[0].unwrapped.game, np.random.default_rng(0)
    for _ in range(40):
        board = oracle.parse(game.to_text())
        expected = np.zeros((19, 4, rules.ranks), np.uint8)
        expected[18] = game.redeals_left
        for row, column in np.ndindex(4, rules.ranks):
            cell = board[row][column]
            expected[16 if cell is None else [cell[0] - 2, 12 + cell[1]], row, column] = 1
            expected[17, row, column] = column < oracle.run_length(board, row, rules)
        assert_same(planes, expected)
        numbers = [48 if c is None else c[1] * 12 + c[0] - 2 for row in board for c in row]
        assert_same(cards, np.array([*numbers, game.redeals_left], np.uint8))
        assert planes in envs[0].observation_space
        assert cards in envs[1].observation_space
        mask = info["action_mask"]
        assert np.flatnonzero(mask).tolist() == (game.legal_actions() or [rules.redeal_action])
        assert_same(mask, envs[0].get_wrapper_attr("action_masks")())
        assert info.keys() == INFO_KEYS
        assert (info["locked"], info["is_success"], info["deal"]) == (game.locked, game.won, deal)
        action = legal_choices(mask, rng)
        (planes, *_, info), (cards, *_) = (env.step(action) for env in envs)


def test_only_ranks_changes_the_spaces():
    usual, other = gym.make("Gaps-v0"), gym.make("Gaps-v0", redeals=8, fixed_suits=True)
    assert usual.observation_space == other.observation_space
    assert usual.action_space == other.action_space == gym.spaces.Discrete(65)
    assert gym.make("gaps_env:Gaps-v0", ranks=6).action_space.n == 37


def test_what_was_returned_never_changes():
    env = gym.make("Gaps-v0")
    first = env.reset(seed=0)
    kept = [(first, copy.deepcopy(first))]
    kept += [(step, copy.deepcopy(step)) for step in episode(env, first[1])]
    finished = env.unwrapped.game
    env.reset()
    for returned, as_it_was in kept:
        assert_same(returned, as_it_was)
    assert finished.over


def test_the_mask_works_as_it_is_in_sample():
    env = gym.make("Gaps-v0")
    mask = env.reset(options={"board": BOARD})[1]["action_mask"]
    env.action_space.seed(0)
    assert {env.action_space.sample(mask=mask) for _ in range(60)} == {15, 27, 38}


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_identically(duplicate):
    env = gym.make("Gaps-v0")
    info = list(itertools.islice(episode(env, env.reset(seed=3)[1]), 5))[-1][4]
    twin = duplicate(env)
    steps = list(episode(env, info))
    assert steps[-1][4]["redeals_left"] == 0
    assert_same(list(episode(twin, info)), steps)
    assert twin.unwrapped.game.history == env.unwrapped.game.history
    assert_same(twin.reset(), env.reset())


@pytest.mark.parametrize(
    ("reward", "expected"), [("locked", 1 + 1 / 12), ("sparse", 1), ("potential", 1 - 11 / 12)]
)
def test_the_winning_step_and_those_after_it(reward, expected):
    env, _ = small(ONE_FROM_WON, reward=reward, illegal_penalty=1)
    _, paid, terminated, truncated, info = env.step(5)
    assert (paid, terminated, truncated, info["is_success"]) == (
        pytest.approx(expected),
        True,
        False,
        True,
    )
    _, paid, terminated, _, info = env.step(0)
    assert (paid, terminated, info["illegal_action"]) == (0, True, False)


@pytest.mark.parametrize(
    ("board", "reward", "expected"),
    [(WON, "locked", 1), (WON, "potential", 0), (STUCK, "locked", 0), (STUCK, "potential", -0.75)],
)
def test_a_game_that_is_over_at_reset_pays_on_its_first_step(board, reward, expected):
    env, info = small(board, 0, reward=reward, illegal="raise")
    assert np.flatnonzero(info["action_mask"]).tolist() == [28]
    _, paid, terminated, _, info = env.step(3)
    assert (paid, terminated, info["illegal_action"]) == (expected, True, False)
    assert env.step(3)[1:3] == (0, True)


@pytest.mark.parametrize("reward", ["locked", "potential"])
def test_moving_a_two_back_and_forth_earns_nothing(reward):
    env, _ = small(OPEN_STARTS, reward=reward, gamma=1)
    rewards = [env.step(action)[1] for action in (2, 16) * 3]
    assert rewards[0] == pytest.approx(-2 / 12)
    assert sum(rewards) == pytest.approx(0)


def test_discounted_potential_shaping_sums_to_minus_the_first_potential():
    env, rng = gym.make("Gaps-v0", reward="potential", gamma=0.9, ranks=6), np.random.default_rng(0)
    for deal in range(30):
        info = env.reset(options={"deal": deal})[1]
        start, total, terminated, t = info["locked"] / 20, 0, False, 0
        while not terminated:
            action = legal_choices(info["action_mask"], rng) if t % 3 else 0  # often illegal
            _, reward, terminated, _, info = env.step(action)
            total, t = total + 0.9**t * (reward - info["is_success"]), t + 1
        assert total == pytest.approx(-start)


def test_an_illegal_action_changes_nothing_and_counts_towards_the_limit():
    env, _ = small(STUCK, illegal_penalty=0.5, max_episode_steps=2, reward="potential", gamma=0.5)
    steps = [env.step(0), env.step(0)]
    assert [step[1:4] for step in steps] == [(-0.875, False, False), (-0.875, False, True)]
    assert steps[1][4]["illegal_action"] is True
    assert (env.unwrapped.game.to_text(), env.unwrapped.game.history) == (STUCK, ())
    assert gym.make("Gaps-v0").spec.max_episode_steps == 1000
    with pytest.raises(ValueError, match="not a gap"):
        small(STUCK, illegal="raise")[0].step(0)


@pytest.mark.parametrize("action", [-1, 65, 2**70, 1.0, "1", None, True, np.array([1, 2])])
def test_an_action_outside_the_space_raises(action):
    env = gym.make("Gaps-v0").unwrapped
    env.reset(seed=0)
    with pytest.raises(ValueError, match="from 0 to 64"):
        env.step(action)


@pytest.mark.parametrize(
    ("deals", "expected"),
    [
        ("test", [0, 1, 2]),
        ("validation", [1_000_000, 1_000_001, 1_000_002]),
        ([9, 4], [9, 4, 9]),
        (range(2**62, 0, -5), [2**62, 2**62 - 5, 2**62 - 10]),
    ],
)
def test_ordered_deals_come_in_order_and_a_seed_restarts_them(deals, expected):
    env = gym.make("Gaps-v0", deals=deals)
    first = env.reset()[1]["deal"]
    env.reset(options={"deal": 77})
    assert [first, env.reset()[1]["deal"], env.reset()[1]["deal"]] == expected
    assert env.reset(seed=0)[1]["deal"] == expected[0]


def test_training_deals_stay_clear_of_the_test_deals():
    env = gym.make("Gaps-v0")
    deals = {env.reset(seed=seed)[1]["deal"] for seed in (*range(200), 2**64, 2**200)}
    assert len(deals) == 202
    assert min(deals) >= 2**32
    assert gym.make("Gaps-v0").reset()[1]["deal"] != gym.make("Gaps-v0").reset()[1]["deal"]


def test_a_given_board_takes_its_shuffles_from_the_seed():
    def after_redeal(seed):
        env = gym.make("Gaps-v0", redeal_anytime=True)
        assert env.reset(seed=seed, options={"board": BOARD})[1]["deal"] == -1
        return env.step(64)[0].tobytes()

    assert after_redeal(1) == after_redeal(1) != after_redeal(2)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"rank": 5}, "did you mean 'ranks'"),
        ({"observation": "pixels"}, "planes"),
        ({"reward": "dense"}, "sparse"),
        ({"gamma": 1.5}, "gamma"),
        ({"illegal_penalty": float("nan")}, "illegal_penalty"),
        ({"illegal": "skip"}, "raise"),
        ({"deals": "tests"}, "validation"),
        ({"deals": []}, "empty"),
        ({"deals": [1, -1]}, "deal number"),
        ({"deals": range(2**63)}, "at most"),
    ],
)
def test_a_bad_option_is_named(options, reason):
    with pytest.raises(ValueError, match=reason):
        gym.make("Gaps-v0", **options)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"deals": 1}, "did you mean 'deal'"),
        ({"deal": 1.5}, "deal number"),
        ({"deal": 1, "board": BOARD}, "not both"),
        ({"redeals_left": 1}, "needs a 'board'"),
        ({"board": WON}, "ranks=13"),
        ({"board": BOARD.replace("JD", "2D")}, "2 of diamonds appears 2 times"),
    ],
)
def test_a_bad_reset_is_named_and_leaves_the_game_alone(options, reason):
    env = gym.make("Gaps-v0", observation="cards")
    env.reset(options={"board": BOARD})
    with pytest.raises(ValueError, match=reason):
        env.reset(seed=1, options=options)
    assert not env.step(15)[4]["illegal_action"]
    assert env.unwrapped.game.history == (15,)


def test_the_wrapper_puts_the_mask_under_the_users_keys():
    env = MaskInObservation(gym.make("Gaps-v0"), "observations", "legal")
    obs, info = env.reset(seed=0)
    assert obs in env.observation_space
    for obs, *_, step_info in episode(env, info):
        assert_same(obs["legal"], step_info["action_mask"])
    assert gym.make(env.spec).observation_space == env.observation_space


def test_ansi_rendering():
    env, _ = small(STUCK, render_mode="ansi")
    assert env.render() == STUCK + "\nlocked 9/12, redeals left 2"


@pytest.mark.parametrize(("env_id", "deals"), [("Gaps-v1", "test"), ("GapsPuzzle-5-v0", "test")])
@pytest.mark.parametrize("first", [0, 12345])
def test_envs_with_different_seeds_play_different_deals(env_id, deals, first):
    def walk(seed):
        env = gym.make(env_id, deals=deals)
        return [env.reset(seed=seed)[1]["deal"], *(env.reset()[1]["deal"] for _ in range(19))]

    walks = [walk(seed) for seed in range(first, first + 16)]
    assert len(np.unique(walks)) == 16 * 20
    assert walk(first + 1) == walks[1]
    envs = gym.make_vec(env_id, 20, deals=deals)
    assert envs.reset(seed=first + 1)[1]["deal"].tolist() == walks[1]


@pytest.mark.parametrize("count", [1, 2, 6, 10])
def test_any_seed_meets_each_deal_of_a_list_once(count):
    env = gym.make("Gaps-v1", deals=range(count))
    assert sorted(env.reset(seed=seed)[1]["deal"] for seed in range(count)) == [*range(count)]
    assert sorted(env.reset()[1]["deal"] for _ in range(count)) == [*range(count)]
