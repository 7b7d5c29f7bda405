"""`Learner`: what a run asks of a way of learning, and what it offers one."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from gaps_env import ENV_IDS, GapsVectorEnv
from gaps_env.deals import hash_words

from ..core.code import Code
from ..networks.building import build_network, copy_weights
from ..networks.devices import choose_device
from ..networks.inputs import input_for
from ..networks.soap import OPTIMIZERS
from ..networks.storage import Stored
from ..settings import Settings
from .envs import TrainingEnvs
from .group import Group


@dataclass(frozen=True)
class Context:
    """All that a process needs to build its learner."""

    settings: Settings
    algorithm: Code
    network: Code
    reward: Code
    starts: np.ndarray | None = None
    initial: Stored | None = None  # the weights of `init_from`
    copies: dict[str, bytes] = field(default_factory=dict)  # of the user's code
    group: Group = field(default_factory=Group)

    @property
    def codes(self) -> dict[str, Code]:
        return {"algorithm": self.algorithm, "network": self.network, "reward": self.reward}


class Learner:
    """A way of learning. A subclass writes `update`, and the run does the rest.

    One with an `__init__` passes its first argument on. Any others are its keywords.
    """

    Settings: ClassVar[type[Any]] = Settings
    """Its settings. Subclass them to add fields, which become keywords of `train` and flags."""
    max_grad_norm: float = math.inf
    """`step` scales a longer gradient down to this."""

    settings: Any
    """The run's, with this learner's fields."""
    network: nn.Module
    """What the run validates, saves and plays."""
    optimizer: torch.optim.Optimizer
    """The run saves its state, and sets its rate before each update."""
    envs: GapsVectorEnv
    """This process's share of the games, as `cards`. They restart in the step that ends them."""
    rank: int
    """Which of the processes this is, from 0."""
    world_size: int
    """The number of processes."""
    steps: int
    """Those of all processes, before this update."""
    updates: int
    """Those before this one."""
    progress: float
    """The share of the budget that was spent before this update, from 0 to 1."""
    rng: np.random.Generator
    """Seeded anew for each update and process, as are the global generators."""
    generator: torch.Generator
    """The same for torch, on the CPU."""

    def __init_subclass__(cls) -> None:
        """Settings need no decorator, and an inherited field no annotation."""
        kind = cls.Settings
        if "__dataclass_fields__" not in vars(kind):
            inherited = kind.__dataclass_fields__
            kind.__annotations__ |= {
                name: inherited[name].type
                for name in vars(kind)
                if name in inherited and name not in kind.__annotations__
            }
            dataclass(frozen=True, kw_only=True, eq=False)(kind)

    def __init__(self, context: Context) -> None:
        self._context = context
        self.logs: defaultdict[str, list[float]] = defaultdict(list)
        self.settings = settings = context.settings
        self.rank = context.group.rank
        self.world_size = context.group.size
        self.steps = self.updates = 0
        self.progress = 0.0
        self._device = choose_device(settings.device)
        self.network = build_network(context.network, settings, settings.rules).to(self._device)
        if context.initial is not None:
            copy_weights(context.initial, self.network, settings.rules)
        self.optimizer = self.make_optimizer()
        self.envs = self.make_envs()

    def update(self) -> int:
        """Play, learn, and return the number of steps that this process took."""
        raise NotImplementedError(f"{type(self).__name__} must have a method update")

    def learning_rate(self, progress: float) -> float:
        """For the next update. By default it falls in a straight line to zero."""
        return self.settings.learning_rate * (1 - progress)

    def make_optimizer(self) -> torch.optim.Optimizer:
        """By default the one that the settings name."""
        return OPTIMIZERS[self.settings.optimizer](
            self.network.parameters(), self.settings.learning_rate
        )

    def make_envs(self, **keywords: Any) -> GapsVectorEnv:
        """A subclass may add keywords of `gym.make_vec`, such as `skip_forced`."""
        settings = self.settings
        own = range(settings.envs)[self._context.group.share(settings.envs)]
        usual = ENV_IDS[settings.env] | {
            "rules": settings.rules,
            "deals": settings.deals,
            "shuffle_deals": True,
            "observation": "cards",
            "reward": self._context.reward.bound,
            "gamma": getattr(settings, "gamma", 1),
        }
        envs = TrainingEnvs(len(own), **usual | keywords)
        envs.starts = self._context.starts
        envs.reset(seed=[hash_words("env", settings.seed, index) for index in own])
        return envs

    def state_dict(self) -> dict[str, Any]:
        """What a resume needs beside the network, the optimiser and the envs.

        It may hold tensors, arrays, numbers and text, in dicts and lists.
        """
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Take up such a state."""

    @staticmethod
    def max_processes(settings: Any) -> int:
        """How many processes it can keep busy. Each runs `update`, with as many calls of `step`."""
        return 1

    def outputs(self, batch: Any) -> tuple[Tensor, ...]:
        """The logits, the values, and whatever else the network gives for a batch or its cards."""
        logits, values, *others = self.network(self._inputs(batch))
        return logits, values.reshape(-1), *others

    def values(self, batch: Any) -> Tensor:
        """The values alone, which cost less if the network has `values_only`."""
        network: Any = self.network
        if not hasattr(network, "values_only"):
            return self.outputs(batch)[1]
        return network.values_only(self._inputs(batch)).reshape(-1)

    def _inputs(self, batch: Any) -> Tensor:
        cards = torch.as_tensor(getattr(batch, "cards", batch))
        return input_for(self.network, cards, self.settings.rules).to(self._device)

    def step(self, loss: Tensor | None) -> None:
        """One step of the optimiser, on the mean of the processes' losses. None counts as zero."""
        learning = [one for one in self.named_parameters().values() if one.requires_grad]
        self.optimizer.zero_grad()
        if loss is not None:
            loss.backward()
        parts = [torch.zeros_like(one) if one.grad is None else one.grad for one in learning]
        gradient = self.all_reduce(nn.utils.parameters_to_vector(parts)) / self.world_size
        gradient *= (self.max_grad_norm / (gradient.norm() + 1e-6)).clamp(max=1)
        for one, part in zip(
            learning, gradient.split([one.numel() for one in learning]), strict=True
        ):
            one.grad = part.view_as(one).to(one.dtype)
        self.optimizer.step()

    def named_parameters(self) -> dict[str, Tensor]:
        """The optimiser's, in an order that all processes share."""
        names = {one: name for name, one in self.network.named_parameters()}
        own: list[Any] = [one for group in self.optimizer.param_groups for one in group["params"]]
        others = [one for one in own if one not in names]
        names |= {one: f"learner.{index}" for index, one in enumerate(others)}
        return {names[one]: one for one in sorted(own, key=names.__getitem__)}

    def all_reduce(self, tensor: Tensor) -> Tensor:
        """Replace a tensor by its sum over the processes, and return it."""
        return self._context.group.all_reduce(tensor)

    def log(self, name: str, value: float | Tensor) -> None:
        """Put a figure in `run.metrics` and TensorBoard, as its mean over the update."""
        self.logs[name].append(float(value.detach() if isinstance(value, Tensor) else value))
