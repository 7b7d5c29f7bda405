"""One process's copy of a run's learner. The first process leads, and the others do as it does."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch

from gaps_env.checks import check_int
from gaps_env.deals import hash_words

from ..evaluation.playing import evaluate
from ..learners.base import Context, Learner
from ..networks.agent import agent_of
from ..networks.building import copy_weights
from ..networks.devices import seeded, torch_threads
from ..networks.storage import Stored, plain_copies
from .states import pack, unpack
from .validation import with_its_beam


class Order(NamedTuple):
    method: str
    arguments: tuple[Any, ...]
    weights: bytes  # so that buffers, and whatever `on_update` did to the network, are the leader's
    frozen: set[str]
    steps: int


class Outcome(NamedTuple):
    """Of one process's update."""

    steps: int
    logs: dict[str, float]
    endings: list[tuple[float, int, bool]]
    signals: list[int]  # that asked this process to stop


class Replica:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.group = context.group
        self.signals: list[int] = []
        with seeded(hash_words("model", context.settings.seed) >> 32), torch_threads(1):
            self.learner: Learner = context.algorithm.bound(context)

    def everywhere(self, method: str, *arguments: Any) -> list[Any]:
        """As the leader: call a method of every process's replica, and return their results."""
        self.group.is_in_step = False
        if self.group.size > 1:
            network = self.learner.network
            weights = safetensors.torch.save(plain_copies(network.state_dict()))
            frozen = {name for name, one in network.named_parameters() if not one.requires_grad}
            self.group.broadcast(Order(method, arguments, weights, frozen, self.learner.steps))
        results = self.group.all_gather(getattr(self, method)(*arguments))
        self.group.is_in_step = True
        return results

    def follow(self) -> Any:
        """Carry out the leader's orders, and return its first message that is none."""
        network = self.learner.network
        while True:
            order = self.group.broadcast()
            if not isinstance(order, Order):
                return order
            self.learner.steps = order.steps
            network.load_state_dict(safetensors.torch.load(order.weights))
            for name, weights in network.named_parameters():
                weights.requires_grad = name not in order.frozen
            self.group.all_gather(getattr(self, order.method)(*order.arguments))

    def update(self, progress: float) -> Outcome:
        learner = self.learner
        learner.progress = progress
        learner.logs.clear()
        with self._seeded("update"):
            rate = learner.learning_rate(progress)
            for group in learner.optimizer.param_groups:
                group["lr"] = rate
            learner.log("train/learning_rate", rate)
            steps = check_int(
                f"the steps that {type(learner).__name__}.update returns", learner.update(), 1
            )
        learner.updates += 1
        logs = {name: float(np.mean(values)) for name, values in learner.logs.items()}
        endings = getattr(self.games, "endings", [])
        outcome = Outcome(steps, logs, endings.copy(), self.signals)
        endings.clear()
        return outcome

    @contextmanager
    def _seeded(self, purpose: str) -> Iterator[None]:
        """With a seed for each update, a checkpoint needs no generator's state."""
        learner = self.learner
        words = [learner.settings.seed, learner.steps] + [learner.rank] * (learner.rank > 0)
        seed = hash_words(purpose, *words) >> 32
        learner.rng = np.random.default_rng(seed)
        learner.generator = torch.Generator().manual_seed(seed)
        with seeded(hash_words("global", seed) >> 32), torch_threads(1):
            yield

    def wins(self, deals: Sequence[int]) -> int:
        """Among this process's share of the deals."""
        settings = self.context.settings
        own = deals[self.group.share(len(deals))]
        if not len(own):
            return 0
        with self._seeded("validation"):
            agent = with_its_beam(
                agent_of(self.learner.network, settings, self.context.network.bound)
            )
            return evaluate(agent, env=settings.env, deals=own, rules=settings.rules).wins

    def start_from(self, starts: np.ndarray | None) -> None:
        self.games.starts = starts

    @property
    def games(self) -> Any:
        return self.learner.envs.unwrapped

    def own_state(self) -> tuple[dict[str, np.ndarray], Any]:
        return self.games.state_dict(), self.learner.state_dict()

    def checkpoint(self) -> tuple[dict[str, Any], dict[str, dict[str, torch.Tensor]]]:
        """As the leader: the facts and the tensors from which every process can be restored."""
        learner = self.learner
        games, states = zip(*self.everywhere("own_state"), strict=True)
        optimizer = {
            name: learner.optimizer.state[weights]
            for name, weights in learner.named_parameters().items()
            if weights in learner.optimizer.state
        }
        tensors: dict[str, torch.Tensor] = {}
        state = pack(
            {"optimizer": optimizer, "learners": states, "starts": self.games.starts}, tensors
        )
        facts = {"steps": learner.steps, "updates": learner.updates, "state": json.dumps(state)}
        joined = {
            key: torch.from_numpy(np.concatenate([one[key] for one in games])) for key in games[0]
        }
        return facts, {"network": learner.network.state_dict(), "games": joined, "state": tensors}

    def restore(self, checkpoint: Stored) -> None:
        """The games are shared out anew, so the number of processes may have changed."""
        learner = self.learner
        copy_weights(checkpoint, learner.network, learner.settings.rules)
        learner.steps = checkpoint.facts["steps"]
        learner.updates = checkpoint.facts["updates"]
        games = checkpoint.part("games")
        if games:
            own = self.group.share(len(games["cards"]))
            self.games.load_state_dict({key: rows[own].numpy() for key, rows in games.items()})
        state = self._state_in(checkpoint)
        self.start_from(state["starts"])
        names = {weights: name for name, weights in learner.named_parameters().items()}
        in_order = [
            names[one] for group in learner.optimizer.param_groups for one in group["params"]
        ]
        by_index = {
            i: state["optimizer"][name]
            for i, name in enumerate(in_order)
            if name in state["optimizer"]
        }
        learner.optimizer.load_state_dict(learner.optimizer.state_dict() | {"state": by_index})
        learner.load_state_dict(state["learners"][learner.rank % len(state["learners"])])

    def _state_in(self, checkpoint: Stored) -> dict[str, Any]:
        if "state" in checkpoint.facts:
            return unpack(json.loads(checkpoint.facts["state"]), checkpoint.part("state"))
        # Version 1 has only the optimiser's, by the index of each parameter.
        names = [name for name, _ in self.learner.network.named_parameters()]
        optimizer: dict[str, dict[str, torch.Tensor]] = {}
        for key, tensor in checkpoint.part("optimizer").items():
            index, entry = key.split(".")
            optimizer.setdefault(names[int(index)], {})[entry] = tensor.clone()
        return {"optimizer": optimizer, "learners": [{}], "starts": None}
