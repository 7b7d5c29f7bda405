"""The recipe of `puzzle-guide`. Usage: distil_guide.py FILE [SHARE], for a share of its work.

`expert` guides a beam through training deals of the 13-rank puzzle. A network with a quarter of
its layers then learns to rank the boards of each depth as `expert` did.
"""

import sys
from collections.abc import Iterator
from math import ceil
from typing import Any

import numpy as np
import torch
from torch.nn.functional import kl_div

import gaps_agents
from gaps_agents.networks.devices import keep_freed_memory
from gaps_agents.networks.graph import GraphNetwork
from gaps_agents.networks.soap import Soap
from gaps_agents.planning.guided.beam import Depth, plan_rounds
from gaps_env import Simulator
from gaps_env.puzzles import puzzle_rules

file = sys.argv[1]
share = float(sys.argv[2]) if sys.argv[2:] else 1
DEALS = ceil(share * 10_000)
UPDATES = ceil(share * 16_000)
WIDTH, RIVALS, BATCH, RATE = 12, 8, 256, 0.006
SHARPNESS = 30  # of the softmax over the worth of rival boards
VALUE_WEIGHT = 10

torch.manual_seed(0)
torch.set_num_threads(1)
keep_freed_memory()
rng = np.random.default_rng(0)
rules = puzzle_rules(13)
sim = Simulator(rules)
expert: Any = gaps_agents.load("expert")
teacher = expert.guide(rules)


def lessons_of(deals: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Groups of boards from one depth: their cards, worth, share of locked cards, and game."""
    cards = sim.deal(deals)
    cards = cards[sim.mask(cards)[:, :-1].any(1)]
    turns = gaps_agents.Turns(
        rules=rules, cards=cards, masks=sim.mask(cards), games=np.arange(len(cards))
    )
    tree: list[Depth] = []
    plan_rounds(turns, lambda _, cards, masks: teacher(cards, masks), WIDTH, "locked", tree)
    for depth in tree:
        judged = rng.permutation(np.flatnonzero(np.isfinite(depth.worth)))
        judged = judged[np.argsort(depth.turns[judged], kind="stable")]
        groups = judged[: len(judged) // RIVALS * RIVALS].reshape(-1, RIVALS)
        numbers = (part[groups].astype("f4") for part in (depth.worth, depth.shares, depth.turns))
        yield depth.cards[groups], *numbers


deals = np.array_split(2**32 + np.arange(DEALS), ceil(DEALS / 256))
lessons = zip(*(one for some in deals for one in lessons_of(some)), strict=True)
boards, *numbers = map(np.concatenate, lessons)

pupil = GraphNetwork(rules, layers=4)
optimizer = Soap(pupil.parameters(), RATE)
for update in range(UPDATES):
    chosen = rng.integers(len(boards), size=BATCH)
    taught, locked, games = (torch.from_numpy(part[chosen]) for part in numbers)
    planes = torch.from_numpy(sim.observe(np.concatenate(boards[chosen])))
    worth = pupil.values_only(planes).view(-1, RIVALS) + locked
    # A group may reach into the next game, whose boards are no rivals.
    apart = -1e4 * (games != games[:, RIVALS // 2, None])
    ranking = kl_div(
        (SHARPNESS * worth + apart).log_softmax(1),
        (SHARPNESS * taught + apart).softmax(1),
        reduction="batchmean",
    )
    optimizer.zero_grad()
    (ranking + VALUE_WEIGHT * (worth - taught).square().mean()).backward()
    torch.nn.utils.clip_grad_norm_(pupil.parameters(), 1)
    optimizer.param_groups[0]["lr"] = RATE * min((update + 1) / 50, 1 - update / UPDATES)
    optimizer.step()
    if update % 1000 == 0:
        print(f"update {update:,} of {UPDATES:,}: ranking loss {ranking.item():.3f}", flush=True)
gaps_agents.save_model(pupil, file, algorithm="expert", env="GapsPuzzle-13-v0")
