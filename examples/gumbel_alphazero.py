"""Gumbel AlphaZero (Danihelka and others, 2022).

Usage: gumbel_alphazero.py [STEPS] [FILE] [TEST_GAMES]

A network guides a small search in many games at once, and learns the policy that the search found.
docs/results.md gives the result that it reaches.
"""

import sys
from collections import deque
from collections.abc import Sequence

import gymnasium as gym
import numpy as np
import torch

import gaps_agents
from gaps_agents.networks.chains import ChainNetwork
from gaps_env import Simulator

total_steps = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
file = sys.argv[2] if sys.argv[2:] else "alphazero.safetensors"
test_games = int(sys.argv[3]) if sys.argv[3:] else 1000
GAMES, HORIZON, BATCH, GAMMA, LAMBDA, RATE = 512, 16, 512, 0.997, 0.8, 2e-3
TRAINING_SIMULATIONS, TEST_SIMULATIONS = 8, 32
BRANCHES = 4  # the actions of a node that the search may try; few positions have more

torch.manual_seed(0)
torch.set_num_threads(1)
rng = np.random.default_rng(0)
sim = Simulator(gamma=GAMMA)
network = ChainNetwork(sim.rules)
REDEAL = sim.rules.redeal_action


@torch.no_grad()
def predict(cards: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    logits, values = network(torch.from_numpy(cards))
    return np.where(masks, logits.numpy(), -np.inf), values.numpy()


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


class Trees:
    """A search tree for each game. Node 0 is the root, and simulation `s` may add node `s`."""

    def __init__(self, games: int, nodes: int) -> None:
        edges = (games, nodes, BRANCHES)
        self.cards = np.zeros((games, nodes, 4 * sim.rules.ranks + 1), np.uint8)
        self.values, self.is_leaf = np.zeros((games, nodes)), np.zeros((games, nodes), bool)
        self.actions, self.children = np.zeros(edges, int), np.zeros(edges, int)
        self.logits, self.rewards, self.visits, self.totals = np.zeros((4, *edges))

    def add(
        self,
        games: np.ndarray,
        node: int,
        cards: np.ndarray,
        logits: np.ndarray,
        values: np.ndarray,
        noise: np.ndarray | float = 0,
    ) -> None:
        best = np.argsort(-(logits + noise))[:, :BRANCHES]
        self.cards[games, node], self.values[games, node] = cards, values
        self.actions[games, node], self.logits[games, node] = (
            best,
            np.take_along_axis(logits, best, 1),
        )
        # A redeal is a chance node. A search that drew one shuffle would plan on its luck, so it
        # stops there and trusts the value. A finished game's mask marks the redeal too.
        self.is_leaf[games, node] = best[:, 0] == REDEAL

    def gains(self, games: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """What each action's value adds to its logit. An untried action is worth the average."""
        visits, totals = self.visits[games, nodes], self.totals[games, nodes]
        average = (self.values[games, nodes] + totals.sum(1)) / (1 + visits.sum(1))
        advantages = (totals - visits * average[:, None]) / np.maximum(visits, 1)
        return (50 + visits.max(1, keepdims=True)) * advantages

    def simulate(self, games: np.ndarray, branches: np.ndarray, new: int) -> None:
        """Go down from the given branches of the roots, add a node, and pass its value up."""
        nodes, path, ends = np.zeros_like(games), [], []
        returns = np.zeros(len(self.values))
        while len(games):
            path.append((games, nodes, branches))
            children = self.children[games, nodes, branches]
            ends.append(np.stack([games, nodes, branches])[:, children == 0])
            games, nodes = games[children > 0], children[children > 0]
            returns[games] = self.values[games, nodes]
            goes_on = ~self.is_leaf[games, nodes]
            games, nodes = games[goes_on], nodes[goes_on]
            # Below the root, visits follow the improved policy as closely as whole numbers can.
            visits = self.visits[games, nodes]
            policy = softmax(self.logits[games, nodes] + self.gains(games, nodes))
            branches = (policy - visits / (1 + visits.sum(1, keepdims=True))).argmax(1)

        games, nodes, branches = np.concatenate(ends, 1)
        out = sim.step(self.cards[games, nodes], self.actions[games, nodes, branches])
        logits, values = predict(out.cards, sim.mask(out.cards))
        returns[games] = values * ~out.terminated
        self.add(games, new, out.cards, logits, returns[games])
        self.children[games, nodes, branches], self.rewards[games, nodes, branches] = (
            new,
            out.rewards,
        )
        for edge in reversed(path):
            returns[edge[0]] = self.rewards[edge] + GAMMA * returns[edge[0]]
            self.visits[edge] += 1
            self.totals[edge] += returns[edge[0]]


def search(
    cards: np.ndarray, masks: np.ndarray, simulations: int, explore: bool
) -> tuple[np.ndarray, ...]:
    """An action, an improved policy and a value for each position."""
    everyone, roots = np.arange(len(cards)), np.zeros(len(cards), int)
    logits, values = predict(cards, masks)
    noise = rng.gumbel(size=logits.shape) * explore
    trees = Trees(len(cards), simulations + 1)
    trees.add(everyone, 0, cards, logits, values, noise)
    actions, visits = trees.actions[:, 0], trees.visits[:, 0]
    drawn = np.take_along_axis(logits + noise, actions, 1)

    # Sequential halving: half of the simulations go to four actions, and the rest to the best two.
    choosing = np.flatnonzero(masks.sum(1) > 1)
    for simulation in range(1, simulations + 1 if len(choosing) else 0):
        trees.simulate(
            choosing, np.where(drawn > -np.inf, visits, np.inf).argmin(1)[choosing], simulation
        )
        scores = drawn + trees.gains(everyone, roots)
        if simulation == simulations // 2:
            np.put_along_axis(drawn, np.argsort(-scores)[:, 2:], -np.inf, 1)
    gains, improved = trees.gains(everyone, roots), logits.copy()
    np.put_along_axis(improved, actions, trees.logits[:, 0] + gains, 1)
    best = (drawn + gains).argmax(1)
    tries, total = visits[everyone, best], trees.totals[everyone, 0, best]
    return (
        actions[everyone, best],
        softmax(improved),
        np.where(tries, total / np.maximum(tries, 1), values),
    )


class Searcher(gaps_agents.BatchedAgent):
    def reset_batch(self, seeds: Sequence[int]) -> None:
        pass

    def act_batch(self, turns: gaps_agents.Turns) -> np.ndarray:
        return search(turns.cards, turns.masks, TEST_SIMULATIONS, explore=False)[0]


def report(title: str) -> None:
    results = gaps_agents.evaluate(Searcher(), test_games, env="Gaps-v1")
    low, high = results.interval
    print(
        f"{title}: won {results.wins} of {test_games} games ({low:.1%} to {high:.1%})", flush=True
    )


report("the search with an untrained network")
envs = gym.make_vec("Gaps-v1", GAMES, observation="cards", autoreset_mode="SameStep")
cards, info = envs.reset(seed=0)
optimizer = torch.optim.Adam(network.parameters(), RATE)
memory: deque[list[np.ndarray]] = deque(maxlen=4 * HORIZON)
for done in range(0, total_steps, GAMES * HORIZON):
    steps = []
    for _ in range(HORIZON):
        masks, before = info["action_mask"], cards
        actions, policies, values = search(cards, masks, TRAINING_SIMULATIONS, explore=True)
        cards, rewards, terminated, _, info = envs.step(actions)  # no game of Gaps-v1 is truncated
        steps.append((before, masks, policies, values, rewards, terminated))

    # The value's target mixes the rewards that followed with what later searches expected.
    future = predict(cards, info["action_mask"])[1]
    for before, masks, policies, values, rewards, terminated in reversed(steps):
        targets = rewards + GAMMA * future * ~terminated
        future = LAMBDA * targets + (1 - LAMBDA) * values
        memory.append([before, masks, policies.astype(np.float32), targets.astype(np.float32)])

    optimizer.param_groups[0]["lr"] = RATE * (1 - done / total_steps)
    data = [torch.from_numpy(np.concatenate(part)) for part in zip(*memory, strict=True)]
    for batch in torch.randint(len(data[0]), (2 * HORIZON * GAMES // BATCH, BATCH)):
        positions, legal, wanted_policy, wanted_value = (part[batch] for part in data)
        logits, value = network(positions)
        policy_loss = torch.nn.functional.cross_entropy(
            logits.masked_fill(legal == 0, -1e8), wanted_policy
        )
        optimizer.zero_grad()
        (policy_loss + 10 * (value - wanted_value).square().mean()).backward()
        optimizer.step()

gaps_agents.save_model(network, file)
report("the search with the trained network")
