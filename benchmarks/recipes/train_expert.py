"""The recipe of `expert`. Usage: train_expert.py FOLDER [SHARE], for a share of its steps.

It writes FOLDER/expert.safetensors. After a stop, the same command goes on.
"""

import sys
from math import ceil
from pathlib import Path
from typing import Any

import torch

import gaps_agents
from gaps_agents.networks.graph import GraphNetwork
from gaps_agents.networks.graph_pair import GraphPair

folder, share = Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 1
FIRST = Path(__file__).with_name("expert_first_run.json")
LATER: dict[str, Any] = {"batch_size": 512, "learning_rate": 0.002, "validations": 5}
GUIDE = LATER | {"teacher_doubt": 0.003, "puzzle_share": 0.5}
# With little doubt a beam lingers in each round, so a short last run restores it.
LAST = GUIDE | {"teacher_doubt": 0.05, "learning_rate": 0.0003, "envs": 96, "validations": 1}
PLAYER = LATER | {"teacher": "greedy", "puzzle_share": 0, "envs": 512, "beam": None}


def trained(name: str, steps: int, validation_games: int, **changes: Any) -> Any:
    """The last network of a run. Validations are too noisy to pick a better one."""
    print(f"Training in {folder / name}", flush=True)
    changes |= {"steps": ceil(share * steps), "validation_games": ceil(share * validation_games)}
    return gaps_agents.train(folder / name, config=FIRST, **changes).learner.network


def trained_on(start: GraphNetwork, name: str, steps: int, games: int, **changes: Any) -> Any:
    gaps_agents.save_model(start, file := folder / f"{name}-start.safetensors", algorithm="expert")
    return trained(name, steps, games, init_from=str(file), **start.sizes, **changes)


@torch.no_grad()
def deepened(network: GraphNetwork) -> GraphNetwork:
    """With a faint new layer after each of its own, so that it plays nearly as before."""
    torch.manual_seed(0)
    deep = GraphNetwork(layers=2 * len(network.layers))
    deep.mixes[::2] = network.mixes
    for name, weight in deep.named_parameters():
        if name.startswith("layers."):
            old, is_new = divmod(int(name.split(".")[1]), 2)
            weight[:] = 0.03 * weight if is_new else network.get_parameter(f"layers.{old}.weight")
        elif name != "mixes":
            weight[:] = network.get_parameter(name)
    return deep


guide = trained("guide", 9_000_000, 1000)
player = trained_on(guide, "player", 15_000_000, 4000, **PLAYER)
guide = trained_on(deepened(guide), "deep-guide", 4_600_000, 1000, **GUIDE)
pair = GraphPair()
pair.guide = trained_on(guide, "last-guide", 150_000, 1, **LAST)
pair.player = trained_on(deepened(player), "deep-player", 13_000_000, 2000, **PLAYER)
gaps_agents.save_model(pair, folder / "expert.safetensors", algorithm="expert", puzzle_share=0.5)
