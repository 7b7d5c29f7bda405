"""Stock sb3-contrib `MaskablePPO` on the planes. Usage: maskable_ppo.py [STEPS]

It learns only a little from the planes. After 250,000 steps, two seeds won 32.5% and 35.0% of 2,000
test deals, each within 2.1 points, where random play wins 27.6%. It learns far more from features.
"""

import sys

from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

from gaps_agents import as_agent, evaluate
from gaps_env import Rules

# One round on a small board, of which a plain MLP can learn something.
rules = Rules(ranks=4, redeals=0)
envs = make_vec_env("gaps_env:Gaps-v1", 32, seed=0, env_kwargs={"illegal": "raise", "rules": rules})
model = MaskablePPO(
    "MlpPolicy", envs, learning_rate=2e-3, n_steps=32, batch_size=256, n_epochs=2, seed=0
)
model.learn(int(sys.argv[1]) if sys.argv[1:] else 300_000)

results = evaluate(as_agent(model, "Gaps-v1", rules=rules), 2000)
print(f"won {results.wins} of 2000 games")
