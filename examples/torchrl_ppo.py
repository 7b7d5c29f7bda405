"""Masked PPO in TorchRL. Usage: torchrl_ppo.py [STEPS]"""

import sys

import gymnasium as gym
import torch
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper
from torchrl.modules import MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from gaps_env import MaskInObservation, Rules

steps, rules = int(sys.argv[1]) if sys.argv[1:] else 20_000, Rules(ranks=5)


class Grid(nn.Sequential):
    def __init__(self, outputs: int) -> None:
        inputs = 19 * 4 * rules.ranks
        super().__init__(nn.Flatten(-3), nn.Linear(inputs, 128), nn.Tanh(), nn.Linear(128, outputs))

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        return super().forward(planes.float())


torch.manual_seed(0)
game = MaskInObservation(gym.make("Gaps-v1", rules=rules, illegal="raise"), mask_dtype=bool)
env = GymWrapper(game, categorical_action_encoding=True)
env.set_seed(0)
actor = ProbabilisticActor(
    TensorDictModule(Grid(rules.num_actions), in_keys=["observation"], out_keys=["logits"]),
    in_keys={"logits": "logits", "mask": "action_mask"},
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
critic = ValueOperator(Grid(1), in_keys=["observation"])
advantage, loss = GAE(gamma=0.99, lmbda=0.9, value_network=critic), ClipPPOLoss(actor, critic)
optimizer = torch.optim.Adam(loss.parameters(), lr=1e-3)

wins = games = 0
for batch in Collector(env, actor, frames_per_batch=500, total_frames=steps):
    wins += int((batch["next", "reward"] > 1).sum())  # only a win pays more than 1
    games += int(batch["next", "done"].sum())
    with torch.no_grad():
        advantage(batch)
    for _ in range(4):
        terms = loss(batch)
        optimizer.zero_grad()
        (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
        optimizer.step()
print(f"won {wins} of {games} games")
