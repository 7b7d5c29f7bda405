"""Clone an agent from a Minari dataset. Usage: behaviour_cloning.py DATASET_ID [EPOCHS]

Make the dataset first: gaps dataset greedy --id gaps/greedy-v0
"""

import sys
from collections.abc import Sequence

import minari
import numpy as np
import torch

from gaps_agents import BatchedAgent, Turns, evaluate
from gaps_agents.networks.chains import ChainNetwork

dataset = minari.load_dataset(sys.argv[1])
rules = dataset.recover_environment().get_wrapper_attr("rules")
episodes = list(dataset)
cards, masks = (
    torch.as_tensor(np.concatenate([episode.observations[key][:-1] for episode in episodes]))
    for key in ("observation", "action_mask")
)
actions = torch.as_tensor(np.concatenate([episode.actions for episode in episodes]))

torch.manual_seed(0)
network = ChainNetwork(rules)
optimizer = torch.optim.Adam(network.parameters(), lr=3e-3)


def legal_logits(cards: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    return network(cards)[0].masked_fill(masks == 0, -1e8)


for _ in range(int(sys.argv[2]) if sys.argv[2:] else 3):
    for batch in torch.randperm(len(actions)).split(256):
        loss = torch.nn.functional.cross_entropy(
            legal_logits(cards[batch], masks[batch]), actions[batch]
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


class Clone(BatchedAgent):
    def reset_batch(self, seeds: Sequence[int]) -> None:
        pass

    @torch.no_grad()
    def act_batch(self, turns: Turns) -> np.ndarray:
        logits = legal_logits(torch.as_tensor(turns.cards), torch.as_tensor(turns.masks))
        return logits.argmax(1).numpy()


results = evaluate(Clone(), 1000, rules=rules)
print(f"won {results.wins} of 1000 games")
