"""What a run asks of a way of learning."""

from collections.abc import Mapping
from typing import Any, Protocol

from torch import Tensor, nn
from torch.optim import Optimizer

from ..networks.storage import Stored
from .team import Team


class Learner(Protocol):
    """It is made from a run's settings and the class of its network."""

    network: nn.Module
    optimizer: Optimizer
    fewest_rows: int
    """Of games, and of a minibatch, that are worth a process."""

    @property
    def steps(self) -> int: ...

    @property
    def recent_win_rate(self) -> float:
        """Of the latest training games."""

    def update(self, team: Team, share_done: float) -> dict[str, float]:
        """Learn from more steps, and return figures to log. Only the state may decide how.

        `team.run` gives it every core: each member makes its own steps, and then they `descend`.
        """

    def state(self) -> tuple[dict[str, Any], dict[str, Mapping[str, Tensor]]]:
        """What a resume needs beside the network and the optimiser: facts for JSON, and tensors."""

    def restore(self, checkpoint: Stored) -> None:
        """Take up such a state, and the fact `steps`."""
