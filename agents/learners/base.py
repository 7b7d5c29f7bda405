"""`Learner`: what a run asks of a way of learning, and what it offers one."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from gaps_env import ENV_IDS, GapsVectorEnv, InputError
from gaps_env.deals import hash_words

from ..core.code import Code
from ..networks.building import build_network, copy_weights, uncompiled
from ..networks.inputs import input_for
from ..networks.masking import at_least_float32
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
    initial: Stored | None = None  # The weights of `init_from`.
    files: dict[str, bytes] = field(default_factory=dict)  # The user's, as they were imported.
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
    """The run saves its state, and sets its rates before each update."""
    device: torch.device
    """Where the network is. The envs' arrays are always on the CPU."""
    envs: GapsVectorEnv
    """This process's share of the games, as `cards`. They restart in the step that ends them."""
    rank: int
    """Which of the processes this is, from 0."""
    world_size: int
    """The number of processes."""
    steps: int
    """The number of steps that all processes have taken before this update."""
    updates: int
    """The number of updates so far."""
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
        self.device = torch.device(settings.device)
        self.network = build_network(context.network, settings, settings.rules).to(self.device)
        if context.initial is not None:
            copy_weights(context.initial, self.network, settings.rules)
        self.optimizer = self.make_optimizer()
        self.envs = self.make_envs()
        if not isinstance(self.envs, GapsVectorEnv):
            raise InputError(
                f"make_envs returned a {type(self.envs).__name__}, whose state no checkpoint could "
                "hold; do its work in update, and keep its statistics in state_dict"
            )

    def update(self) -> int:
        """Play, learn, and return the number of steps that this process took."""
        raise NotImplementedError(f"{type(self).__name__} must have a method update")

    def learning_rate(self, progress: float) -> float:
        """The rate of the next update. By default it falls in a straight line to zero.

        The optimiser's groups keep their ratios. This is the rate of the one that was made with
        `settings.learning_rate`, or else of the fastest.
        """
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
        """Restore what `state_dict` returned."""

    @staticmethod
    def max_processes(settings: Any) -> int:
        """How many processes it can keep busy. Each runs `update`, with as many calls of `step`."""
        return 1

    def outputs(self, batch: Any) -> tuple[Tensor, ...]:
        """The logits, the values, and whatever else the network gives for a batch or its cards."""
        logits, values, *others = self.network(self._inputs(batch))
        return at_least_float32(logits), at_least_float32(values).reshape(-1), *others

    def values(self, batch: Any) -> Tensor:
        """The values alone, which cost less if the network has `values_only`."""
        network: Any = self.network
        if not hasattr(network, "values_only"):
            return self.outputs(batch)[1]
        return at_least_float32(network.values_only(self._inputs(batch))).reshape(-1)

    def _inputs(self, batch: Any) -> Tensor:
        cards = torch.as_tensor(getattr(batch, "cards", batch))
        return input_for(self.network, cards, self.settings.rules).to(self.device)

    def step(self, loss: Tensor | None) -> None:
        """One step of the optimiser, on the mean of the processes' losses. None counts as zero."""
        parameters = list(self.named_parameters().values())
        self.optimizer.zero_grad()
        # As torch advises, only the forward pass may run under a caller's autocast.
        with torch.autocast(self.device.type, enabled=False):
            if loss is not None:
                loss.backward()
            self._context.group.average_gradients(parameters)
            if self.max_grad_norm < math.inf:
                nn.utils.clip_grad_norm_(parameters, self.max_grad_norm)
            self.optimizer.step()

    def named_parameters(self) -> dict[str, Tensor]:
        """The optimiser's parameters by name, in an order that all processes share."""
        names = {weights: name for name, weights in uncompiled(self.network).named_parameters()}
        learning = [weights for group in self.optimizer.param_groups for weights in group["params"]]
        others = [weights for weights in learning if weights not in names]
        names |= {weights: f"learner.{index}" for index, weights in enumerate(others)}
        return {names[weights]: weights for weights in sorted(learning, key=names.__getitem__)}

    def all_reduce(self, tensor: Tensor) -> Tensor:
        """Replace a tensor by its sum over the processes, and return it."""
        return self._context.group.all_reduce(tensor)

    def log(self, name: str, value: float | Tensor) -> None:
        """Put a figure in `run.metrics` and TensorBoard, as its mean over the update."""
        self.logs[name].append(float(value.detach() if isinstance(value, Tensor) else value))
