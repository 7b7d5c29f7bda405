"""The recipe of `expert`. Usage: train_expert.py FOLDER [SHARE], for a share of its steps.

It writes FOLDER/expert.safetensors. After a stop, the same command goes on.
"""

import sys
from math import ceil
from pathlib import Path
from typing import Any

import gaps_agents
from gaps_agents.networks.graph_pair import GraphPair
from gaps_agents.networks.storage import SHIPPED

folder, share = Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 1
FIRST = SHIPPED / "expert" / "settings.json"
PLAYER: dict[str, Any] = {
    "init_from": str(folder / "first"),
    "teacher": "greedy",
    "puzzle_share": 0,
    "envs": 512,
    "batch_size": 512,
    "learning_rate": 0.002,
    "beam": None,
    "validations": 5,
}


def trained(name: str, steps: int, validation_games: int, **changes: Any) -> dict[str, Any]:
    """The last weights of a run. Validations are too noisy to pick better ones."""
    print(f"Training in {folder / name}", flush=True)
    if (folder / name).exists():
        run = gaps_agents.train(resume=folder / name)
    else:
        changes |= {
            "steps": ceil(share * steps),
            "validation_games": ceil(share * validation_games),
        }
        run = gaps_agents.train(folder / name, config=FIRST, **changes)
    return run.learner.network.state_dict()


pair = GraphPair()
pair.guide.load_state_dict(trained("first", 9_000_000, 1000))
pair.player.load_state_dict(trained("player", 15_000_000, 4000, **PLAYER))
gaps_agents.save_model(pair, folder / "expert.safetensors", algorithm="expert", puzzle_share=0.4)
