import json

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from gaps_env import Simulator


def test_a_spec_with_an_autoreset_mode_is_json_and_rebuilds_its_env():
    spec = gym.make_vec("Gaps-v1", 2, autoreset_mode=AutoresetMode.SAME_STEP).spec
    rebuilt = gym.make_vec(EnvSpec.from_json(spec.to_json()))
    assert rebuilt.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP


def test_wrappers_share_the_starts_in_place_of_copying_them():
    starts = Simulator().deal(range(3))
    env = gym.make("Gaps-v1", starts=starts)
    assert env.spec.kwargs["starts"] is env.unwrapped.spec.kwargs["starts"]
    assert json.loads(env.spec.to_json())["kwargs"]["starts"] == starts.tolist()
