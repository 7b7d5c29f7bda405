"""PPO with permutations and an auxiliary loss, for a network that is told nothing of the rules.

Usage: auxiliary_loss.py [STEPS] [GAMES] [FOLDER]
It takes 11 CPU minutes, and here the idea does not help. Of 10,000 test deals, three seeds win
17.7, 18.2 and 17.4% with it, and 19.2, 18.2 and 19.4% without (each within 0.8 points, at 95%).
"""

import sys
from typing import Any

from torch import Tensor, nn

import gaps_agents
from gaps_env import Rules


class Net(nn.Module):
    """Dense layers on the planes. Its third output guesses which actions are legal."""

    observation = "planes"

    def __init__(self, rules: Rules, width: int = 128) -> None:
        super().__init__()
        first = nn.Linear(19 * 4 * rules.ranks, width)
        self.body = nn.Sequential(
            nn.Flatten(), first, nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.policy = nn.Linear(width, rules.num_actions)
        self.value = nn.Linear(width, 1)
        self.legal = nn.Linear(width, rules.num_actions)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        hidden = self.body(planes.float())
        return self.policy(hidden), self.value(hidden), self.legal(hidden)


class AuxiliaryPPO(gaps_agents.PPO):
    def loss(self, batch: Any) -> Tensor:
        """The added losses see the boards with their rows and suits shuffled."""
        shuffled = batch.permuted()
        _, values, guess = self.outputs(shuffled)
        legal = nn.functional.binary_cross_entropy_with_logits(guess, shuffled.masks.to(guess))
        self.log("train/legal_loss", legal)
        return super().loss(batch) + 10 * legal + (values - shuffled.returns).square().mean()


steps, games, folder = (*sys.argv[1:], *["1000000", "10000", "runs/auxiliary"][len(sys.argv) - 1 :])
settings: dict[str, Any] = {
    "ranks": 5,
    "redeals": 0,
    "steps": steps,
    "envs": 256,
    "rollout_steps": 32,
    "batch_size": 512,
    "validations": 2,
    "test_games": 0,
}
for learner in (gaps_agents.PPO, AuxiliaryPPO):  # the first is the control
    for seed in range(3):
        out = f"{folder}/{learner.__name__}-{seed}"
        own: dict[str, Any] = {"algorithm": learner, "network": Net, "group": learner.__name__}
        run = gaps_agents.train(out, resume=True, seed=seed, **own | settings)
        results = gaps_agents.evaluate(run.agent(), int(games))
        low, high = results.interval
        name = f"{learner.__name__}, seed {seed}"
        print(f"{name}: won {results.wins} of {games} ({low:.1%} to {high:.1%})")
