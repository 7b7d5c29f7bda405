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
    """All that a process needs to build its learner. Pass it on to `Learner.__init__`."""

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
    """The base class of training algorithms.

    A subclass writes `update`. The run calls it in a loop, and does the validation, the checkpoints
    and the logs. Train with it by `gaps_agents.train(algorithm=MyLearner)`.

    Args:
        context: What the run gives its learner. A subclass with an `__init__` takes it first and
            passes it on. Its other arguments are the learner's keywords.
    """

    Settings: ClassVar[type[Any]] = Settings
    """The class of its settings. Fields that a subclass adds become keywords of `train` and
    flags."""
    max_grad_norm: float = math.inf
    """`step` clips the gradient to this norm. By default there is no clipping."""

    settings: Any
    """The run's settings, as an instance of this learner's `Settings`."""
    network: nn.Module
    """The network, which the run validates, saves and plays."""
    optimizer: torch.optim.Optimizer
    """The optimiser. The run saves its state, and sets its rates before each update."""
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
    """Random numbers for NumPy. Like the global generators, it is seeded anew for each update and
    each process."""
    generator: torch.Generator
    """Random numbers for torch, on the CPU. It is seeded like `rng`."""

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
        """Play some steps and learn from them. Every subclass writes this.

        Returns:
            The number of steps that this process took, which must be at least 1.
        """
        raise NotImplementedError(f"{type(self).__name__} must have a method update")

    def learning_rate(self, progress: float) -> float:
        """Give the learning rate of the next update. By default it falls linearly to zero.

        If the optimiser has several groups, they keep the ratios of their first rates. The group
        that was made with `settings.learning_rate` gets this rate, or else the fastest group does.

        Args:
            progress: The share of the budget that is spent, from 0 to 1.

        Returns:
            The rate.
        """
        return self.settings.learning_rate * (1 - progress)

    def make_optimizer(self) -> torch.optim.Optimizer:
        """Build and return the optimiser. By default it is the one that the settings name."""
        return OPTIMIZERS[self.settings.optimizer](
            self.network.parameters(), self.settings.learning_rate
        )

    def make_envs(self, **keywords: Any) -> GapsVectorEnv:
        """Build this process's share of the games. Override it to pass keywords to `super()`.

        Args:
            **keywords: Keywords of `gym.make_vec`, such as `skip_forced`. They override those that
                come from the settings.

        Returns:
            The vector env, already reset. It may not be wrapped, since no checkpoint could hold a
            wrapper's state.
        """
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
        """Give what a resume needs beside the network, the optimiser and the envs.

        Returns:
            Tensors, arrays, numbers and text, in dicts and lists. By default nothing.
        """
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the learner's own state when a run is resumed.

        Args:
            state: What `state_dict` returned for the checkpoint.
        """

    @staticmethod
    def max_processes(settings: Any) -> int:
        """Say how many processes can train together. By default only one.

        Each process calls `update`, and all must call `step` equally often.

        Args:
            settings: The run's settings.

        Returns:
            The most processes that the learner can keep busy.
        """
        return 1

    def outputs(self, batch: Any) -> tuple[Tensor, ...]:
        """Call the network on boards, whichever observation it reads.

        Args:
            batch: `cards` observations, `uint8 (n, 4 * ranks + 1)`, as an array or a tensor. It may
                also be an object that has them as `.cards`, such as PPO's `Batch`.

        Returns:
            The unmasked logits, `float32 (n, actions)`, the values, `float32 (n,)`, and whatever
            else the network returns. A network in float64 keeps that dtype.
        """
        logits, values, *others = self.network(self._inputs(batch))
        return at_least_float32(logits), at_least_float32(values).reshape(-1), *others

    def values(self, batch: Any) -> Tensor:
        """Compute the values alone, which costs less if the network has `values_only`.

        Args:
            batch: The boards, as for `outputs`.

        Returns:
            `float32 (n,)`. A network in float64 keeps that dtype.
        """
        network: Any = self.network
        if not hasattr(network, "values_only"):
            return self.outputs(batch)[1]
        return at_least_float32(network.values_only(self._inputs(batch))).reshape(-1)

    def _inputs(self, batch: Any) -> Tensor:
        cards = torch.as_tensor(getattr(batch, "cards", batch))
        return input_for(self.network, cards, self.settings.rules).to(self.device)

    def step(self, loss: Tensor | None) -> None:
        """Take one step of the optimiser, with the gradient averaged over the processes.

        Args:
            loss: A scalar. None counts as zero, for a process that has nothing to learn from.
        """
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
        """Return the optimiser's parameters by name, in an order that all processes share."""
        names = {weights: name for name, weights in uncompiled(self.network).named_parameters()}
        learning = [weights for group in self.optimizer.param_groups for weights in group["params"]]
        others = [weights for weights in learning if weights not in names]
        names |= {weights: f"learner.{index}" for index, weights in enumerate(others)}
        return {names[weights]: weights for weights in sorted(learning, key=names.__getitem__)}

    def all_reduce(self, tensor: Tensor) -> Tensor:
        """Add up a tensor over the processes, in place. All must call this equally often.

        Args:
            tensor: This process's part, with the same dtype and shape in all of them.

        Returns:
            The same tensor, which now holds the sum.
        """
        return self._context.group.all_reduce(tensor)

    def log(self, name: str, value: float | Tensor) -> None:
        """Put a figure in `run.metrics` and TensorBoard, as its mean over the update.

        Args:
            name: The figure's name, such as `"train/loss"`.
            value: A number, or a tensor of one element.
        """
        self.logs[name].append(float(value.detach() if isinstance(value, Tensor) else value))
