"""Stock SB3 `DQN`, which knows no masks, on `GapsFeatures-v0`.

Usage: features_dqn.py [STEPS] [GAMES]
It trains for about a minute on one core. docs/results.md has its win rate.
"""

import sys

import torch
from stable_baselines3 import DQN

from gaps_agents import as_agent, evaluate
from gaps_agents.ppo.vec_env import GapsVecEnv

torch.set_num_threads(1)  # so small a network gains nothing from more
envs = GapsVecEnv(256, "GapsFeatures-v0", seed=0, skip_forced=True)
model = DQN(
    "MlpPolicy",
    envs,
    n_steps=5,
    buffer_size=100_000,
    learning_starts=10_000,
    batch_size=512,
    train_freq=1,
    learning_rate=lambda left: 1e-3 * left,
    gamma=0.99,
    target_update_interval=20_000,
    exploration_final_eps=0.02,
    seed=0,
)
model.learn(int(sys.argv[1]) if sys.argv[1:] else 1_500_000)

results = evaluate(as_agent(model, "GapsFeatures-v0"), int(sys.argv[2]) if sys.argv[2:] else 10_000)
print(f"won {results.wins} of {len(results.games)} games")
