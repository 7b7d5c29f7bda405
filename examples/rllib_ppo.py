"""PPO in RLlib, with RLlib's own action-masking module. Usage: rllib_ppo.py [STEPS]"""

import os
import sys
from typing import Any

import gymnasium as gym
import numpy as np
import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.examples.rl_modules.classes.action_masking_rlm import ActionMaskingTorchRLModule
from ray.tune import register_env

from gaps_env import MaskInObservation


def make_env(config: Any) -> gym.Env:
    env = gym.make("gaps_env:Gaps-v1", ranks=5, illegal="raise")
    # RLlib's default network takes a flat vector of floats.
    env = gym.wrappers.DtypeObservation(gym.wrappers.FlattenObservation(env), np.float32)
    return MaskInObservation(env, "observations", "action_mask", mask_dtype=np.float32)


os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
ray.init(address="local", include_dashboard=False, num_cpus=1)
register_env("gaps", make_env)
algorithm = (
    PPOConfig()
    .environment("gaps")
    .env_runners(num_env_runners=0)
    .training(train_batch_size_per_learner=1000, num_epochs=4, lr=1e-3)
    .rl_module(rl_module_spec=RLModuleSpec(module_class=ActionMaskingTorchRLModule))
    .debugging(seed=0)
    .build_algo()
)
for _ in range((int(sys.argv[1]) if sys.argv[1:] else 20_000) // 1000):
    seen = algorithm.train()["env_runners"]
    print(f"mean return {seen['episode_return_mean']:.2f} in {seen['num_episodes']:.0f} games")
algorithm.stop()
ray.shutdown()
