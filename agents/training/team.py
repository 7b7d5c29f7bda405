"""One network, trained by a process on each core. It knows nothing of what they learn from.

Between two calls of `Team.run`, the leader alone holds all that counts: each call hands out the
weights and the optimiser's state, and collects the state again. So a checkpoint asks no worker.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import loky
import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from gaps_env.checks import InputError

from ..jobs.running import count_workers
from ..networks.devices import keep_freed_memory, torch_threads
from ..networks.fusion import fused_layers
from ..settings import Settings
from .processes import Peer, leading

Job = TypeVar("Job")
Result = TypeVar("Result")
Arrays = dict[str, np.ndarray]

_MOST_DEFAULT_CORES = 8
_COST_OF_A_TENSOR = 2000  # in an optimiser's step, as a number of weights


class Member:
    """What one process has: its copies of the network and the optimiser, and the way to the others.

    All members must call `sum` and `descend` in the same order.
    """

    def __init__(self, settings: Settings, network: nn.Module, optimizer: Optimizer) -> None:
        self.settings, self.network, self.optimizer = settings, network, optimizer
        self.peer, self.parameters = Peer(), list(network.parameters())
        self.kept: dict[str, Any] = {}
        """For what is slow to make. It is lost at a resume, so it must decide nothing."""

    @property
    def rank(self) -> int:
        return self.peer.rank

    def sum(self, values: np.ndarray) -> np.ndarray:
        total = np.array(values, order="C")
        self.peer.sum(total.reshape(-1))
        return total

    def owned_by(self, rank: int) -> list[int]:
        """The indices of the parameters that a member's optimiser moves."""
        return [index for index, owner in enumerate(self._owners) if owner == rank]

    @cached_property
    def _owners(self) -> list[int]:
        loads, owners = [0] * self.peer.size, [0] * len(self.parameters)
        for index, weights in sorted(enumerate(self.parameters), key=lambda one: -one[1].numel()):
            owners[index] = loads.index(min(loads))
            loads[owners[index]] += weights.numel() + _COST_OF_A_TENSOR
        return owners

    @torch.no_grad()
    def descend(self, max_norm: float) -> None:
        """Sum the members' gradients, clip them, and take one step, of which each does a part."""
        everything = self.parameters
        gradients = self._summed([weights.grad for weights in everything])
        gradients *= (max_norm / (gradients.norm() + 1e-6)).clamp(max=1)
        is_own = [owner == self.rank for owner in self._owners]
        for weights, gradient, own in zip(everything, self._split(gradients), is_own, strict=True):
            weights.grad = gradient.to(weights.dtype) if own and weights.requires_grad else None
        self.optimizer.step()
        for weights in everything:
            weights.grad = None
        if self.peer.size > 1:
            moved = [one if own else None for one, own in zip(everything, is_own, strict=True)]
            for weights, new in zip(everything, self._split(self._summed(moved)), strict=True):
                weights.copy_(new)

    def _summed(self, tensors: Sequence[Tensor | None]) -> Tensor:
        """The sum over the members of a tensor for each parameter, as one vector. None is zero."""
        pairs = zip(tensors, self.parameters, strict=True)
        flat = torch.cat([(torch.zeros_like(p) if t is None else t).flatten() for t, p in pairs])
        if self.peer.size > 1:
            self.peer.sum(flat.numpy())
        return flat

    def _split(self, flat: Tensor) -> Iterator[Tensor]:
        parts = flat.split([weights.numel() for weights in self.parameters])
        return map(Tensor.view_as, parts, self.parameters)

    def states_of(self, rank: int) -> dict[int, Arrays]:
        state = self.optimizer.state
        return {i: _arrays(state.get(self.parameters[i], {})) for i in self.owned_by(rank)}

    def take_states(self, states: Mapping[int, Arrays]) -> None:
        for index, state in states.items():
            if state:
                self.optimizer.state[self.parameters[index]] = _tensors(state)


class _Order(NamedTuple):
    """What the leader sends to a worker for one call."""

    function: Callable[[Member, Any], Any]
    job: Any
    weights: Arrays
    requires_grad: list[bool]
    groups: list[dict[str, Any]]  # the optimiser's, with indices for parameters
    states: dict[int, Arrays]


class _Follower:
    """A worker's side. It builds its own network, as a class travels better than an object."""

    def __init__(self, leader: Member) -> None:
        self._recipe = leader.settings, type(leader.network), type(leader.optimizer)
        self._member: Member | None = None

    def __call__(self, peer: Peer, order: _Order) -> tuple[Any, dict[int, Arrays]]:
        if self._member is None:
            settings, network_class, optimizer_class = self._recipe
            network = network_class(settings.rules, **settings.network_options)
            optimizer = optimizer_class(network.parameters(), lr=1)  # type: ignore[call-arg]
            self._member = Member(settings, network, optimizer)
            keep_freed_memory()
        member = self._member
        member.peer = peer
        member.network.load_state_dict(_tensors(order.weights))
        for weights, requires_grad in zip(member.parameters, order.requires_grad, strict=True):
            weights.requires_grad = requires_grad
        member.optimizer.param_groups = [
            group | {"params": [member.parameters[index] for index in group["params"]]}
            for group in order.groups
        ]
        member.take_states(order.states)
        with fused_layers():
            return order.function(member, order.job), member.states_of(peer.rank)


class Team:
    """On its own, it is this process alone. `assembled` makes a larger one."""

    def __init__(
        self, settings: Settings, network: nn.Module, optimizer: Optimizer, peer: Peer | None = None
    ) -> None:
        self._leader = Member(settings, network, optimizer)
        self._leader.peer = peer or self._leader.peer
        self.size = self._leader.peer.size

    def shares(self, count: int) -> list[slice]:
        """`count` things, dealt out evenly."""
        return [
            slice(count * i // self.size, count * (i + 1) // self.size) for i in range(self.size)
        ]

    def run(self, function: Callable[[Member, Job], Result], jobs: Sequence[Job]) -> list[Result]:
        """`function(member, job)` in every member at once. It is a function of a module."""
        leader = self._leader
        orders = [self._order(function, jobs[rank], rank) for rank in range(1, self.size)]
        with torch_threads(1), fused_layers():
            own, *others = leader.peer.map(lambda _, job: function(leader, job), [jobs[0], *orders])
        for _, states in others:
            leader.take_states(states)
        return [own, *(result for result, _ in others)]

    def _order(self, function: Callable[[Member, Any], Any], job: Any, rank: int) -> _Order:
        leader = self._leader
        indices = {weights: index for index, weights in enumerate(leader.parameters)}
        groups = [
            group | {"params": [indices[weights] for weights in group["params"]]}
            for group in leader.optimizer.param_groups
        ]
        learning = [weights.requires_grad for weights in leader.parameters]
        weights = _arrays(leader.network.state_dict())
        return _Order(function, job, weights, learning, groups, leader.states_of(rank))


def default_cores() -> int:
    return int(
        min(count_workers(None), loky.cpu_count(only_physical_cores=True), _MOST_DEFAULT_CORES)
    )


@contextmanager
def assembled(
    settings: Settings, network: nn.Module, optimizer: Optimizer, fewest_rows: int
) -> Iterator[Team]:
    """As many processes as the settings allow and can keep busy, ready for work."""
    size = min(settings.threads, min(settings.envs, settings.batch_size) // fewest_rows)
    team = alone = Team(settings, network, optimizer)
    with ExitStack() as workers:
        if size > 1 and next(network.parameters()).device.type == "cpu":
            try:
                peer = workers.enter_context(leading(size, _Follower(alone._leader)))
                team = Team(settings, network, optimizer, peer)
                team.run(_be_ready, [None] * size)
            except ChildProcessError:
                raise
            except Exception as error:  # a daemon may have no children; a class may not travel
                workers.close()
                team, cause = alone, error.__cause__ if isinstance(error, InputError) else error
                warnings.warn(
                    f"training on one core, as no worker can start: {cause}", stacklevel=1
                )
        yield team


def _be_ready(member: Member, job: None) -> None:
    pass


def _arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    """Arrays pickle many times faster than tensors."""
    return {name: tensor.numpy() for name, tensor in tensors.items()}


def _tensors(arrays: Arrays) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
