"""Stock sb3-contrib `MaskablePPO` on `GapsFeatures-v0`.

Usage: features_maskable_ppo.py [STEPS] [GAMES]
It trains for about 2 minutes on one core. docs/results.md has its win rate.
"""

import sys

import torch
from sb3_contrib import MaskablePPO

from gaps_agents import as_agent, evaluate
from gaps_agents.ppo.vec_env import GapsVecEnv

torch.set_num_threads(1)  # so small a network gains nothing from more
envs = GapsVecEnv(256, "GapsFeatures-v0", seed=0, skip_forced=True)
model = MaskablePPO(
    "MlpPolicy",
    envs,
    n_steps=32,
    batch_size=1024,
    n_epochs=2,
    learning_rate=lambda left: 1e-3 * left,
    gamma=0.997,
    gae_lambda=0.85,
    ent_coef=0.01,
    seed=0,
)
model.learn(int(sys.argv[1]) if sys.argv[1:] else 3_000_000)

results = evaluate(as_agent(model, "GapsFeatures-v0"), int(sys.argv[2]) if sys.argv[2:] else 10_000)
print(f"won {results.wins} of {len(results.games)} games")
