"""Teach the grid network what `ppo` knows. Usage: distil_grid.py [POSITIONS] [FILE]

This is the first half of the recipe of `ppo-grid`. The teacher plays training deals, and the pupil
learns its policy, its value, and the last hidden layer of each move, which says far more than both.
"""

import sys

import gymnasium as gym
import torch
from torch import nn

import gaps_agents
from gaps_agents.networks.devices import keep_freed_memory
from gaps_agents.networks.grid import GridNetwork
from gaps_agents.networks.soap import Soap
from gaps_env import Simulator

positions = int(sys.argv[1]) if sys.argv[1:] else 9_000_000
file = sys.argv[2] if sys.argv[2:] else "distilled.safetensors"
BATCH, RATE = 512, 0.005
TEMPERATURE = 2  # the teacher has firm tastes among moves that are equally good

torch.manual_seed(0)
torch.set_num_threads(1)
keep_freed_memory()
sim, teacher = (
    Simulator(),
    gaps_agents.load_model("ppo", device="cpu").policy.get_submodule("network"),
)
pupil = GridNetwork(width=48, layers=3)
hint = nn.Linear(pupil.move_head.in_features, 96)
weights = [*pupil.parameters(), *hint.parameters()]
optimizer = Soap(weights, RATE)

# Both networks list the moves of a batch in the same order.
hidden: dict[nn.Module, torch.Tensor] = {}
heads = teacher.get_submodule("move_head"), pupil.move_head
for head in heads:
    head.register_forward_pre_hook(lambda head, inputs: hidden.update({head: inputs[0]}))

# Batches come from many sets of games in turn, so that one is not much like the next.
all_envs = [
    gym.make_vec("Gaps-v1", BATCH, observation="cards", skip_forced=True, autoreset_mode="SameStep")
    for _ in range(32)
]
all_cards = [envs.reset(seed=index * BATCH)[0] for index, envs in enumerate(all_envs)]


@torch.no_grad()
def watch_teacher(index: int) -> tuple[torch.Tensor, ...]:
    """Planes, which actions are masked, and the teacher's logits and values. It then plays on."""
    cards, envs = all_cards[index], all_envs[index]
    masked = torch.from_numpy(envs.unwrapped.action_masks() == 0)  # type: ignore[attr-defined]
    logits, values = teacher(torch.from_numpy(cards))
    logits = logits.masked_fill(masked, -1e4)
    all_cards[index] = envs.step(torch.distributions.Categorical(logits=logits).sample().numpy())[0]
    return torch.from_numpy(sim.observe(cards)), masked, logits, values


updates = positions // BATCH
for index in range(len(all_envs)):  # until the sets are at different stages of their games
    for _ in range(min(3 * index, updates)):
        watch_teacher(index)
for update in range(updates):
    planes, masked, wanted_logits, wanted_values = watch_teacher(update % len(all_envs))
    wanted_hidden = hidden[heads[0]] - hidden[heads[0]].mean(0)
    logits, values = pupil(planes)
    losses = torch.stack(
        [
            nn.functional.cross_entropy(
                logits.masked_fill(masked, -1e4), (wanted_logits / TEMPERATURE).softmax(1)
            ),
            3 * (values - wanted_values).square().mean(),
            (hint(hidden[heads[1]][: len(wanted_hidden)]) - wanted_hidden / wanted_hidden.std())
            .square()
            .mean(),
        ]
    )
    optimizer.zero_grad()
    losses.sum().backward()
    nn.utils.clip_grad_norm_(weights, 1)
    optimizer.param_groups[0]["lr"] = RATE * min((update + 1) / 50, 1 - update / updates)
    optimizer.step()
    if update % 500 == 0 or update == updates - 1:
        gaps_agents.save_model(pupil, file)
        print(
            f"{update * BATCH:,} positions: losses {losses.detach().numpy().round(3)}", flush=True
        )
