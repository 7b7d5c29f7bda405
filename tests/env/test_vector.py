import copy
import pickle
import threading
import time

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from support import assert_same, legal_choices

from gaps_env.batching.threads import map_on_threads, run_on_threads
from gaps_env.engine import episodes


@pytest.mark.slow
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "options",
    [
        {"max_episode_steps": 70},
        {"ranks": 5, "redeals": 0, "reward": "potential", "illegal_penalty": 0.1},
        {"ranks": 6, "observation": "cards", "max_episode_steps": 12, "reward": "sparse"},
    ],
)
def test_it_equals_sync_vector_env(mode, options):
    ours = gym.make_vec("Gaps-v0", num_envs=5, autoreset_mode=mode, **options)
    theirs = SyncVectorEnv([lambda: gym.make("Gaps-v0", **options)] * 5, autoreset_mode=mode)
    assert_same(ours.reset(seed=7), theirs.reset(seed=7))
    rng, endings = np.random.default_rng(0), 0
    for step in range(300):
        actions = legal_choices(ours.action_masks(), rng)
        actions[rng.random(5) < 0.1] = 0
        result = ours.step(actions)
        assert_same(result, theirs.step(actions))
        resets = result[2] | result[3]
        endings += resets.sum()
        if mode is not AutoresetMode.DISABLED:
            resets = rng.random(5) < 0.005
        if resets.any():
            seed, mine = step if step % 2 else None, {"reset_mask": resets}
            expected = theirs.reset(seed=seed, options=dict(mine))
            assert_same(ours.reset(seed=seed, options=mine), expected)
            assert mine.keys() == {"reset_mask"}
    assert endings > 5


def play(envs, steps, seed=0):
    rng = np.random.default_rng(seed)
    return [envs.step(legal_choices(envs.unwrapped.action_masks(), rng)) for _ in range(steps)]


def started(**options):
    envs = gym.make_vec("Gaps-v0", **{"num_envs": 7, "ranks": 5} | options)
    envs.reset(seed=0)
    return envs


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_what_was_returned_never_changes(mode):
    envs = started(autoreset_mode=mode)
    kept = [(step, copy.deepcopy(step)) for seed in range(60) for step in play(envs, 1, seed)]
    for returned, as_it_was in kept:
        assert_same(returned, as_it_was)


def test_large_observations_are_recycled_only_when_no_view_of_them_is_left():
    envs = started(num_envs=18_000, ranks=13)
    view = play(envs, 1)[0][0][5:9, 16]
    as_it_was = view.copy()
    addresses = {play(envs, 1)[0][0].ctypes.data for _ in range(4)}
    assert len(addresses) == 1
    assert_same(view, as_it_was)


@pytest.mark.slow
@pytest.mark.parametrize(("threads", "num_envs"), [(2, 9001), (3, 1100), (8, 5)])
def test_threads_and_copies_give_identical_results(threads, num_envs):
    threaded, single = (started(num_envs=num_envs, threads=count) for count in (threads, 1))
    assert_same(play(threaded, 50), play(single, 50))
    twins = copy.deepcopy(threaded), pickle.loads(pickle.dumps(threaded))
    expected = play(single, 50)
    for envs in (threaded, *twins):
        assert_same(play(envs, 50), expected)
        envs.close()


def test_an_error_on_a_helper_thread_reaches_the_caller():
    began = threading.Event()

    def kernel(taken, spare):
        if spare:
            began.set()
            raise MemoryError
        began.wait()

    with pytest.raises(MemoryError):
        run_on_threads(kernel, (), 1)


def test_an_error_on_the_callers_thread_waits_for_the_helpers():
    done = []

    def work(rows):
        if rows.start == 0:
            raise MemoryError
        time.sleep(0.05)
        done.append(rows)

    with pytest.raises(MemoryError):
        map_on_threads(work, 4, 2)
    assert done == [slice(2, 4)]


def test_the_documented_line_samples_a_batch():
    envs = gym.make_vec("Gaps-v0", num_envs=4, illegal="raise")
    info = envs.reset(seed=0)[1]
    for _ in range(150):
        info = envs.step(envs.action_space.sample(mask=tuple(info["action_mask"])))[4]
        assert not info["illegal_action"].any()


def test_it_enforces_the_step_limit_itself():
    envs = started(ranks=13)
    illegal = envs.action_masks().argmin(1)
    assert [envs.step(illegal)[3].all() for _ in range(1001)].index(True) == 999


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_episode_statistics_stay_right_after_a_partial_reset(mode):
    if mode == "SameStep" and gym.__version__.startswith("1.2."):
        pytest.skip("this Gymnasium's wrapper knows only NextStep")
    envs = RecordEpisodeStatistics(
        gym.make_vec("Gaps-v0", num_envs=3, ranks=5, autoreset_mode=mode)
    )
    envs.reset(seed=0)
    totals, restarting, episodes = np.zeros((3, 2)), np.zeros(3, bool), 0
    for step in range(200):
        if step % 30 == 7:
            envs.reset(options={"reset_mask": np.array([False, True, False])})
            totals[1], restarting[1] = 0, False
        ((_, rewards, terminated, truncated, info),) = play(envs, 1, step)
        totals += np.column_stack([rewards, ~restarting])
        for env in np.flatnonzero(terminated | truncated):
            assert (info["episode"]["r"][env], info["episode"]["l"][env]) == pytest.approx(
                totals[env]
            )
            totals[env], episodes = 0, episodes + 1
        restarting = (terminated | truncated) & (mode == "NextStep")
    assert episodes > 15


def test_envs_share_out_an_ordered_set_and_take_lists_of_deals_and_seeds():
    envs = gym.make_vec("Gaps-v0", num_envs=3, deals=range(10, 15), max_episode_steps=1)
    assert envs.reset(seed=0)[1]["deal"].tolist() == [10, 11, 12]
    assert play(envs, 2)[1][4]["deal"].tolist() == [13, 14, 10]
    assert envs.reset(options={"deal": [7, 8, 2**63 - 1]})[1]["deal"].tolist() == [7, 8, 2**63 - 1]
    deals = gym.make_vec("Gaps-v0", num_envs=2).reset(seed=[5, 5])[1]["deal"]
    assert deals[0] == deals[1] == gym.make("Gaps-v0").reset(seed=5)[1]["deal"]


@pytest.mark.parametrize(
    ("last", "reason"),
    [
        *((outside, f"env 2 .* {outside}") for outside in (65, -1, 256, 2**63 - 1, -(2**63))),
        (0.5, "integers"),
        (None, "env 2: .*illegal"),
    ],
)
def test_all_actions_are_checked_before_any_is_played(last, reason):
    envs = started(num_envs=3, ranks=13, illegal="raise")
    masks = envs.action_masks()
    with pytest.raises(ValueError, match=reason):
        envs.step([*masks[:2].argmax(1), masks[2].argmin() if last is None else last])
    assert_same(envs.action_masks(), masks)


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        (lambda: started(num_envs=10**12), "num_envs"),
        (lambda: started(num_envs=0), "num_envs"),
        (lambda: started(threads=0), "threads"),
        (lambda: started(max_episode_steps=0), "max_episode_steps"),
        (lambda: started(autoreset_mode="never"), "NextStep"),
        (lambda: started().step([0, 0]), r"shape \(7,\)"),
        (lambda: started().reset(seed=[1]), "1 seeds for 7"),
        (lambda: started().reset(options={"deal": [1]}), "1 deals for 7"),
        (lambda: started().reset(options={"reset_mask": np.zeros(7, bool)}), "reset_mask"),
    ],
)
def test_mistakes_are_named(mistake, reason):
    with pytest.raises(ValueError, match=reason):
        mistake()


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        lambda actions: actions.astype(np.uint8),
        lambda actions: actions.astype(">i8"),
        lambda actions: actions.repeat(2)[::2],
        lambda actions: np.frombuffer(b"\0" + actions.tobytes(), np.int64, offset=1),
    ],
)
def test_actions_of_any_integer_type_and_layout_need_no_new_kernel(convert):
    actions = started().action_masks().argmax(1)
    assert_same(started().step(convert(actions)), started().step(actions))
    assert len(episodes.copy_actions.signatures) == 1


def test_nothing_runs_before_the_first_reset():
    envs = gym.make_vec("Gaps-v0", num_envs=2)
    partial = {"reset_mask": np.array([True, False])}
    for call in (lambda: envs.step([0, 0]), envs.action_masks, lambda: envs.reset(options=partial)):
        with pytest.raises(gym.error.ResetNeeded):
            call()
