"""What a run asks of a way of learning."""

from collections.abc import Mapping
from typing import Any, Protocol

from torch import Tensor, nn

from ..networks.storage import Stored


class Learner(Protocol):
    """It is made from a run's settings and the class of its network."""

    network: nn.Module

    @property
    def steps(self) -> int: ...

    @property
    def recent_win_rate(self) -> float:
        """Of the latest training games."""

    def update(self, share_done: float) -> dict[str, float]:
        """Learn from more steps, and return figures to log. Only the state may decide how."""

    def state(self) -> tuple[dict[str, Any], dict[str, Mapping[str, Tensor]]]:
        """All that a resume needs but the network, as facts for JSON and named sets of tensors."""

    def restore(self, checkpoint: Stored) -> None:
        """Take up such a state, and the fact `steps`."""
