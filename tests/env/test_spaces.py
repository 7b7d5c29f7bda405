"""The vector env's spaces behave as Gymnasium's own do."""

import copy
import pickle
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector.utils import batch_space, iterate
from support import assert_same

from gaps_env import InputError


def ours_and_gymnasiums(count=50, env_id="Gaps-v1"):
    envs = gym.make_vec(env_id, count)
    spaces = envs.action_space, batch_space(envs.single_action_space, count)
    for space in spaces:
        space.seed(7)
    return spaces


@pytest.mark.parametrize("form", [tuple, np.asarray, np.asfortranarray, lambda mask: mask == 1])
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 1])
def test_a_seed_gives_gymnasiums_actions_for_any_form_of_mask(form, share):
    ours, theirs = ours_and_gymnasiums()
    for mask in (np.random.default_rng(0).random((5, 50, 65)) < share).astype(np.int8):
        assert_same(ours.sample(mask=form(mask)), theirs.sample(mask=tuple(mask)))


def test_it_samples_with_no_mask_and_with_probabilities():
    ours, theirs = ours_and_gymnasiums()
    chances = tuple(np.random.default_rng(0).dirichlet(np.ones(65), 50))
    assert_same(ours.sample(), theirs.sample())
    assert_same(ours.sample(probability=chances), theirs.sample(probability=chances))
    with pytest.raises(ValueError, match="Only one of"):
        ours.sample(np.ones((50, 65), np.int8), chances)


@pytest.mark.parametrize("env_id", ["Gaps-v1", "GapsFeatures-v0", "GapsPuzzle-5-v0"])
def test_it_equals_gymnasiums_and_survives_copying(env_id):
    ours, theirs = ours_and_gymnasiums(3, env_id)
    assert ours == theirs
    assert theirs == ours
    mask = np.ones((3, ours.nvec[0]), np.int8)
    twins = copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))
    actions = ours.sample(mask)
    assert list(iterate(ours, actions)) == actions.tolist()
    for twin in twins:
        assert_same(twin.sample(mask), actions)


@pytest.mark.parametrize(
    ("mask", "words"),
    [
        (np.ones(65), r"not of shape \(65,\)"),
        (np.ones((3, 65)), r"not of shape \(3, 65\)"),
        ((np.ones(65), np.ones(64)), "differ in length"),
        (np.full((2, 65), 2), "other values"),
        (np.full((2, 65), np.nan), "other values"),
        (np.full((2, 65), "1"), "other values"),
    ],
)
def test_a_wrong_mask_is_refused(mask, words):
    with pytest.raises(InputError, match=rf"zeros and ones of shape \(2, 65\), .*{words}"):
        ours_and_gymnasiums(2)[0].sample(mask=mask)


def test_the_bounds_of_the_observations_take_no_memory_until_they_are_read():
    gym.make_vec("Gaps-v1", 1)
    tracemalloc.start()
    envs = gym.make_vec("Gaps-v1", 1000)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert envs.observation_space is envs.observation_space
    assert envs.observation_space == batch_space(envs.single_observation_space, 1000)
    assert held < 2 * envs.observation_space.high.nbytes
