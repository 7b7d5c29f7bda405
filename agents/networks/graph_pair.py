"""Two graph networks as one, since a board's worth depends on how well it will be played."""

from typing import ClassVar

from torch import Tensor, nn

from gaps_env import Rules

from .graph import GraphNetwork


class GraphPair(nn.Module):
    """The `guide` gives the values, which are all that a beam asks, and the `player` the logits."""

    observation = "planes"
    # The player's values learn nothing here, so its logits need not agree with them.
    ppo_defaults: ClassVar = GraphNetwork.ppo_defaults | {"value_weight": 3.0, "logit_weight": 0.0}

    def __init__(self, rules: Rules | None = None, width: int = 16, layers: int = 16) -> None:
        super().__init__()
        self.guide, self.player = (GraphNetwork(rules, width, layers) for _ in range(2))
        self.rules, self.sizes = self.guide.rules, self.guide.sizes
        self.repeats_in_float32 = self.guide.repeats_in_float32

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        return self.player(planes)[0], self.values_only(planes)

    def values_only(self, planes: Tensor) -> Tensor:
        """`(batch,)`, without the cost of the player."""
        return self.guide.values_only(planes)
