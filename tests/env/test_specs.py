import json
import pickle
import tracemalloc
from functools import partial

import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode
from support import assert_same

from gaps_env import GapsEnv, Simulator


def test_a_spec_with_an_autoreset_mode_is_json_and_rebuilds_its_env():
    spec = gym.make_vec("Gaps-v1", 2, autoreset_mode=AutoresetMode.SAME_STEP).spec
    rebuilt = gym.make_vec(EnvSpec.from_json(spec.to_json()))
    assert rebuilt.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP


def test_wrappers_share_the_starts_in_place_of_copying_them():
    starts = Simulator().deal(range(3))
    env = gym.make("Gaps-v1", starts=starts)
    assert env.spec.kwargs["starts"] is env.unwrapped.spec.kwargs["starts"]
    assert json.loads(env.spec.to_json())["kwargs"]["starts"] == starts.tolist()


@pytest.mark.parametrize("make", [gym.make, partial(gym.make_vec, num_envs=2)])
def test_a_spec_keeps_the_starts_that_its_env_was_made_with(make):
    starts = Simulator().deal(range(3))
    given = starts.copy()
    env = make("Gaps-v1", starts=given)
    given[:] = 0
    env.unwrapped.starts = starts[:1]
    listed = env.spec.kwargs["starts"]
    assert (listed, listed[1:], len(listed)) == (starts.tolist(), starts[1:].tolist(), 3)
    stored = EnvSpec.from_json(env.spec.to_json())
    assert stored.kwargs == env.spec.kwargs
    for spec in (env.spec, stored, pickle.loads(pickle.dumps(env.spec))):
        assert_same(make(spec).unwrapped.starts, starts)


def test_a_spec_takes_no_memory_for_the_starts():
    def memory_of(make):
        tracemalloc.start()
        env = make(starts=starts)
        assert env.spec is None or env.spec.id
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return held

    starts = Simulator().deal(range(20_000))
    gym.make("Gaps-v1", starts=starts[:1])
    assert memory_of(partial(gym.make, "Gaps-v1")) < memory_of(GapsEnv) + starts.nbytes / 4
