"""Dense layers on the grid."""

from torch import Tensor, nn

from gaps_env import Rules
from gaps_env.compiled import PLANES

from .inputs import as_planes


class MlpNetwork(nn.Module):
    """The usual baseline: dense layers on the flattened planes. It is tied to one board size.

    It maps `cards`, `uint8 (batch, 4 * ranks + 1)`, or `planes` to logits,
    `float32 (batch, actions)`, and values, `float32 (batch,)`.

    Args:
        rules: The rules, whose `ranks` set the sizes of the input and the output.
        width: The number of units in a hidden layer.
        layers: The number of hidden layers.
    """

    def __init__(self, rules: Rules, width: int = 256, layers: int = 2) -> None:
        super().__init__()
        self.rules, self.sizes = rules, {"width": width, "layers": layers}
        self.body = nn.Sequential()
        for inputs in [PLANES * 4 * rules.ranks] + [width] * (layers - 1):
            self.body.extend([nn.Linear(inputs, width), nn.ReLU(inplace=True)])
        self.head = nn.Linear(width, rules.num_actions + 1)

    def forward(self, cards: Tensor) -> tuple[Tensor, Tensor]:
        """It takes `planes` as well."""
        planes = cards if cards.ndim == 4 else as_planes(cards, self.rules)
        outputs = self.head(self.body(planes.flatten(1).to(self.head.weight)))
        return outputs[:, :-1], outputs[:, -1]
