"""Masked PPO in plain torch on the vector env. Usage: torch_ppo.py [STEPS]"""

import sys
from collections import deque

import gymnasium as gym
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

ENVS, HORIZON, MINIBATCHES, GAMMA, LAMBDA, CLIP = 256, 32, 8, 0.99, 0.9, 0.2
steps = int(sys.argv[1]) if sys.argv[1:] else 1_000_000

torch.manual_seed(0)
envs = gym.make_vec(
    "gaps_env:Gaps-v1", ENVS, autoreset_mode="SameStep", ranks=5, redeals=0, illegal="raise"
)
observations, info = envs.reset(seed=0)
inputs, outputs = observations[0].size, info["action_mask"].shape[1] + 1
network = nn.Sequential(nn.Flatten(), nn.Linear(inputs, 256), nn.ReLU(), nn.Linear(256, outputs))
optimizer = torch.optim.Adam(network.parameters(), lr=2e-3)


def policy(obs: Tensor, masks: Tensor) -> tuple[Categorical, Tensor]:
    out = network(obs.float())
    return Categorical(logits=out[:, 1:].masked_fill(masks == 0, -1e8)), out[:, 0]


def value_of(obs: object) -> Tensor:
    return network(torch.as_tensor(obs).float())[:, 0]


recent: deque[bool] = deque(maxlen=10_000)
for _ in range(max(1, steps // (ENVS * HORIZON))):
    rollout, outcomes = [], []
    with torch.no_grad():
        for _ in range(HORIZON):
            obs, masks = torch.as_tensor(observations), torch.as_tensor(info["action_mask"])
            distribution, values = policy(obs, masks)
            actions = distribution.sample()
            observations, rewards, terminated, truncated, info = envs.step(actions.numpy())
            for env in (truncated & ~terminated).nonzero()[0]:  # a time-out is not an ending
                rewards[env] += GAMMA * value_of(info["final_obs"][env][None]).item()
            ended = terminated | truncated
            if ended.any():
                recent.extend(info["final_info"]["is_success"][ended])
            rollout.append((obs, masks, actions, distribution.log_prob(actions), values))
            outcomes.append((torch.as_tensor(rewards).float(), torch.as_tensor(~ended), values))

        advantages, next_values = [torch.zeros(ENVS)], value_of(observations)
        for paid, goes_on, values in reversed(outcomes):
            future = GAMMA * goes_on * (next_values + LAMBDA * advantages[0])
            advantages.insert(0, paid + future - values)
            next_values = values

    data = [torch.cat(part) for part in (*zip(*rollout, strict=True), advantages[:-1])]
    for batch in torch.randperm(ENVS * HORIZON).chunk(MINIBATCHES):
        obs, masks, actions, old_log_probs, old_values, gains = (part[batch] for part in data)
        distribution, values = policy(obs, masks)
        value_loss = (values - (old_values + gains)).square().mean()
        ratios = (distribution.log_prob(actions) - old_log_probs).exp()
        gains = (gains - gains.mean()) / (gains.std() + 1e-8)
        objective = torch.min(ratios * gains, ratios.clamp(1 - CLIP, 1 + CLIP) * gains).mean()
        optimizer.zero_grad()
        (0.5 * value_loss - objective - 0.01 * distribution.entropy().mean()).backward()
        optimizer.step()
print(f"won {sum(recent)} of {len(recent)} games")
