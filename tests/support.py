"""What several test files use."""

import json
import os
import random
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import strategies as st

from gaps_env import Rules, Simulator

ROOT = Path(__file__).parent.parent
SAMPLES = Path(__file__).parent / "samples"

BOARD = """\
JD 2D 9H JC 5D 7H 7C 5H KD KC 9S 5S --
QC KH 3H 2S KS 9D QD JS -- -- 3C 4C 5C
TS QH 4H -- 4D 7S 3S TD 4S TH 8H 2C JH
7D 6D 8S 8D QS 6C 3D 8C TC 6S 9C 2H 6H"""
WON = "2C 3C 4C --\n2D 3D 4D --\n2H 3H 4H --\n2S 3S 4S --"
ONE_FROM_WON = "2C 3C -- 4C\n2D 3D 4D --\n2H 3H 4H --\n2S 3S 4S --"  # action 5 wins
STUCK = "3C 2C 4C --\n2D 3D 4D --\n2H 3H 4H --\n2S 3S 4S --"
HOPELESS = "3C -- 4C 2C\n2D 3D 4D --\n2H 3H 4H --\n2S 3S 4S --"  # though 4C can move
OPEN_STARTS = "-- 3C 2C 4C\n-- 3D 2D 4D\n2H 3H 4H --\n2S 3S 4S --"

any_rules = st.builds(
    Rules,
    redeals=st.integers(0, 8),
    ranks=st.integers(4, 13),
    twos_move=st.booleans(),
    fixed_suits=st.booleans(),
    kings_move=st.booleans(),
    redeal_gaps=st.sampled_from(["after_run", "random", "last_column"]),
    redeal_anytime=st.booleans(),
    end_when_hopeless=st.booleans(),
)
any_deal = st.integers(0, 2**63 - 1)


def play_randomly(game, seed=0, moves=1000):
    rng = random.Random(seed)
    for _ in range(moves):
        if not game.over:
            game.play(rng.choice(game.legal_actions()))
    return game


def legal_choices(masks, rng):
    return (rng.random(masks.shape) * masks).argmax(-1)


def assert_same(ours, theirs):
    """Equal in structure, values and dtypes."""
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        for key in theirs:
            assert_same(ours[key], theirs[key])
    elif isinstance(theirs, tuple | list) or getattr(theirs, "dtype", None) == np.dtype(object):
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other)
    else:
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        if ours.dtype != theirs.dtype or not np.array_equal(ours, theirs):  # far quicker to ask
            np.testing.assert_array_equal(ours, theirs, strict=True)


def reference(name):
    """Answers from another program, which are not ours to ship."""
    folder = os.environ.get("GAPS_REFERENCE_DATA")
    if not folder:
        pytest.skip("GAPS_REFERENCE_DATA does not name the folder of other programs' answers")
    return [json.loads(line) for line in Path(folder, name).read_text().splitlines()]


def positions(rules, count=150):
    envs = gym.make_vec("Gaps-v1", count, rules=rules, observation="cards")
    info, rng = envs.reset(seed=0)[1], np.random.default_rng(0)
    for _ in range(70):
        cards, *_, info = envs.step(legal_choices(info["action_mask"], rng))
    return cards


def planes_of(cards, rules):
    import torch  # the env's own tests run without it

    return torch.from_numpy(Simulator(rules).observe(cards))


def checkpoint_of(folder):
    from gaps_agents.networks import storage

    return storage.load(Path(folder, "checkpoint.safetensors"))


def assert_same_state(one, other):
    """Two runs' checkpoints hold the same bits."""
    import torch

    tensors = checkpoint_of(one).tensors, checkpoint_of(other).tensors
    torch.testing.assert_close(*tensors, atol=0, rtol=0)
