"""What holds on every id, and the keywords that they share."""

import copy
import json
import pickle
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import SyncVectorEnv
from support import BOARD, ONE_FROM_WON, OPEN_STARTS, SAMPLES, assert_same, legal_choices

import gaps_env
from gaps_env import ENV_IDS, Game, MaskInObservation, Rules, Simulator
from gaps_env.ids import options_of
from gaps_env.puzzles import puzzle_deals


@pytest.mark.filterwarnings("error", "ignore:.*out of date")
@pytest.mark.parametrize("name", ENV_IDS)
@pytest.mark.parametrize("keywords", [{}, {"skip_forced": True, "max_episode_steps": 30}])
def test_the_api(name, keywords):
    check_env(gym.make(name, **keywords).unwrapped, skip_render_check=True)
    masked = MaskInObservation(gym.make(name))
    assert masked.reset(seed=0)[0] in masked.observation_space

    ours = gym.make_vec(name, 3, **keywords)
    theirs = SyncVectorEnv([lambda: gym.make(name, **keywords)] * 3)
    assert_same(ours.reset(seed=3), theirs.reset(seed=3))
    rng, endings = np.random.default_rng(0), 0
    for step in range(200):
        if step == 50:
            ours, theirs = pickle.loads(pickle.dumps(ours)), copy.deepcopy(theirs)
        masks = ours.action_masks()
        assert_same(masks, np.array(theirs.call("action_masks")))
        actions = np.where(rng.random(3) < 0.1, 11, legal_choices(masks, rng))
        result = ours.step(actions)
        assert_same(result, theirs.step(actions))
        assert result[0] in ours.observation_space
        assert_same(result[4]["action_mask"], ours.action_masks())
        endings += (result[2] | result[3]).sum()
    assert endings >= 3
    for env in theirs.envs:  # a game's history replays it, forced moves and all
        game = env.unwrapped.game
        again = game.restarted()
        for action in game.history:
            again.play(action)
        assert str(again) == str(game)


def test_the_features_and_their_slots_are_frozen():
    envs = gym.make_vec("GapsFeatures-v0", 8, deals="test")
    seen = [envs.reset()[0], *(envs.step((np.arange(8) * 3 + step) % 17)[0] for step in range(60))]
    assert_same(np.array(seen[::6]), np.load(SAMPLES / "features-v0.npz")["observations"])


def test_puzzles_take_their_sets_from_the_lists():
    for name in ("test", "validation"):
        envs = gym.make_vec("GapsPuzzle-7-v0", 50, deals=name)
        assert tuple(envs.reset()[1]["deal"]) == puzzle_deals(7, name)[:50]
    assert envs.rules == Rules(ranks=7, redeals=0, twos_move=False)
    assert gym.make("GapsPuzzle-7-v0").reset(seed=0)[1]["deal"] >= 2**32
    assert gym.make("GapsPuzzle-7-v0", redeals=1).unwrapped.rules.redeals == 1


@pytest.mark.parametrize(("env", "ranks"), [("GapsPuzzle-7-v0", 7), ("Gaps-v1", 13)])
def test_the_seed_draws_winnable_training_deals(env, ranks):
    envs = gym.make_vec(env, 200, deals="winnable")
    first, again, other = (envs.reset(seed=seed)[1]["deal"].tolist() for seed in (0, 0, 1000))
    assert first == again != other
    assert first != sorted(first)
    assert len(set(first)) > 190
    assert set(first) <= set(puzzle_deals(ranks, "winnable"))
    assert gym.make(env, deals="winnable").reset(seed=0)[1]["deal"] == first[0]


@pytest.mark.parametrize("rules", [{"ranks": 6}, {"fixed_suits": True}, {"kings_move": False}])
def test_no_deals_are_winnable_under_rules_that_no_list_proves(rules):
    with pytest.raises(ValueError, match="winnable deals are listed for"):
        gym.make("GapsPuzzle-7-v0", deals="winnable", **rules)


def test_skip_forced_stops_only_at_choices_and_loses_no_reward():
    env = gym.make("Gaps-v1", skip_forced=True, ranks=6)
    info, rng, done = env.reset(seed=0)[1], np.random.default_rng(0), False
    total, steps = info["locked"] / 20, 0
    while not done:
        _, reward, done, _, info = env.step(legal_choices(info["action_mask"], rng))
        total, steps = total + reward, steps + 1
        assert done or info["action_mask"].sum() > 1
    assert total == pytest.approx(info["locked"] / 20 + info["is_success"])
    assert steps < len(env.unwrapped.game.history)


def test_shuffled_deals_come_from_the_set_by_the_seed():
    def deals(seed):
        envs = gym.make_vec(
            "Gaps-v1", 300, deals=[5, 6, 9], shuffle_deals=True, max_episode_steps=1
        )
        first = envs.reset(seed=seed)[1]["deal"]
        return [*first, *[envs.step(np.zeros(300, int)) for _ in range(2)][1][4]["deal"]]

    assert deals(0) == deals(0) != deals(1000)
    assert np.bincount(deals(0))[[5, 6, 9]] == pytest.approx([200] * 3, abs=40)


def test_resets_and_autoresets_draw_from_the_starts():
    starts = Simulator().deal(range(4))
    starts[:, -1] = [0, 1, 2, 2]
    envs = gym.make_vec("Gaps-v1", 40, starts=starts, observation="cards", max_episode_steps=1)
    first, info = envs.reset(seed=0)
    again = [envs.step(np.zeros(40, int)) for _ in range(2)][1][0]
    for cards in (first, again):
        assert set(map(bytes, cards)) == set(map(bytes, starts))
    assert (first != again).any()
    assert set(info["deal"]) == {-1}
    assert len({envs.game(index).shuffle_key for index in range(40)}) == 40


def test_each_env_takes_a_board_of_its_own():
    envs = gym.make_vec("Gaps-v1", 2, ranks=4)
    info = envs.reset(options={"board": [ONE_FROM_WON, OPEN_STARTS], "redeals_left": [0, 1]})[1]
    assert [envs.game(index).to_text() for index in (0, 1)] == [ONE_FROM_WON, OPEN_STARTS]
    assert info["redeals_left"].tolist() == [0, 1]
    with pytest.raises(ValueError, match=r"board of env 1: .*rows of 13"):
        envs.reset(options={"board": [ONE_FROM_WON, BOARD]})
    with pytest.raises(ValueError, match="1 boards for 2"):
        envs.reset(options={"board": [ONE_FROM_WON]})


@pytest.mark.parametrize(
    ("keywords", "reason"),
    [
        ({"starts": np.zeros((2, 53), np.uint8)}, "observation 0 is not a possible"),
        ({"starts": np.zeros((0, 53), np.uint8)}, "empty"),
        ({"starts": [[300] * 53]}, "uint8"),
        ({"starts": Game.deal(0).cards[None], "redeals": 1}, "more redeals"),
        ({"starts": Game.deal(0).cards[None], "deals": "test"}, "not both"),
        ({"stop_loops": 1}, "True or False"),
        ({"deals": "5:5"}, "empty"),
        ({"rules": {"rank": 5}}, "did you mean 'ranks'"),
    ],
)
def test_mistakes_are_named(keywords, reason):
    with pytest.raises(ValueError, match=reason):
        gym.make("Gaps-v1", **keywords)


@pytest.mark.parametrize(
    "keywords",
    [
        {"rules": Rules(ranks=6)},
        {"deals": range(90, 3, -7)},
        {"deals": np.array([8, 2]), "redeals": np.int8(1)},
        {"starts": Game.deal(3).cards[None]},
    ],
)
def test_a_spec_rebuilds_its_env_through_json(keywords):
    for make in (gym.make, gym.make_vec):
        env = make("Gaps-v0", **keywords)
        again = make(EnvSpec.from_json(env.spec.to_json()))
        for seed in (0, None):
            assert_same(again.reset(seed=seed), env.reset(seed=seed))


@pytest.mark.parametrize("make", [gym.make, lambda name: gym.make_vec(name, 3)])
def test_an_unseeded_reset_can_be_repeated(make):
    env = make("Gaps-v0")
    first = env.reset()
    assert_same(make("Gaps-v0").reset(seed=env.unwrapped.np_random_seed), first)
    assert (make("Gaps-v0").reset()[0] != first[0]).any()


def test_threads_that_share_an_env_take_turns():
    options = {"observation": "cards", "redeal_anytime": True, "max_episode_steps": 2}
    shared, alone = (gym.make_vec("Gaps-v0", 2048, **options) for _ in range(2))
    actions = np.full(2048, 64)  # every step shuffles
    shared.reset(seed=0)
    alone.reset(seed=0)
    threads = [
        threading.Thread(target=lambda: [shared.step(actions) for _ in range(50)]) for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for _ in range(200):
        alone.step(actions)
    for thread in threads:
        thread.join()
    assert_same(shared.step(actions), alone.step(actions))


@pytest.mark.parametrize("make", [gaps_env.GapsEnv, lambda: gaps_env.GapsVectorEnv(2)])
def test_the_classes_play_gaps_v1(make):
    assert make().options == options_of("Gaps-v1")


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_a_spec_that_was_stored_without_stop_loops_keeps_its_loops(make):
    stored = json.loads(gym.spec("Gaps-v0").to_json()) | {"kwargs": {"ranks": 4}}
    env = make(EnvSpec.from_json(json.dumps(stored)))
    info = env.reset(options={"board": OPEN_STARTS})[1]
    for action in [
        2,
        gaps_env.Rules(ranks=4).fill_action(2, 0, 2),
    ] * 5:  # This 2 goes to the first row, and back.
        assert np.ravel(info["action_mask"])[action]
        info = env.step(action if make is gym.make else [action])[4]


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_new_starts_are_used_by_every_env(make):
    env, board = make("Gaps-v1", observation="cards"), Game.deal(2**40).cards
    env.unwrapped.starts = board[None]
    assert (env.reset()[0] == board).all()
    env.unwrapped.starts = None
    assert (env.reset()[0] != board).any()
