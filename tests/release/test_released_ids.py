"""An id keeps its deals, observations, masks and rewards. Never regenerate the samples."""

import json
import random

import gymnasium as gym
import numpy as np
import pytest
from support import SAMPLES

from gaps_env import ENV_IDS

IDS = json.loads((SAMPLES / "dbd5439/constants.json").read_text())["ids"]


def episode_of(env_id, steps=150):
    """All that an id shows to a seeded player of legal moves, across its resets."""
    env, choices = gym.make(env_id, deals="validation"), random.Random(0)
    observation, info = env.reset(seed=0)
    rows = []
    for _ in range(steps):
        legal = np.flatnonzero(info["action_mask"])
        observation, *outcome, info = env.step(legal[int(choices.random() * len(legal))])
        rows.append((observation, info["action_mask"], (*outcome, info["deal"])))
        if outcome[1]:
            observation, info = env.reset()
    observations, masks, outcomes = map(np.array, zip(*rows, strict=True))
    return {"observations": observations[::5], "masks": masks, "outcomes": outcomes}


def test_the_ids_keep_their_keywords():
    # That release left `stop_loops` out where it was off.
    for env, keywords in IDS.items():
        assert ENV_IDS[env] == {"stop_loops": False} | keywords


@pytest.mark.parametrize("env", sorted(IDS.keys() - {"Gaps-v0"}))  # frozen.json pins that one
def test_an_id_shows_what_it_showed(env):
    with np.load(SAMPLES / "dbd5439/episodes.npz") as stored:
        for name, now in episode_of(env).items():
            np.testing.assert_array_equal(now, stored[f"{env} {name}"], strict=True)
