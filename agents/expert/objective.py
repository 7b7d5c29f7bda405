"""The losses of expert iteration."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from gaps_env.compiled import REDEAL, games_from_cards, masks_of

from ..networks.inputs import input_for
from ..settings import Settings
from .lessons import Lesson

LOSSES = ("ranking_loss", "imitation_loss", "value_loss")
IMITATION_WEIGHT = 0.3
_SHARPNESS = 20  # log-odds for a unit of value, which sets values beside the beam's other terms


def losses_of(network: nn.Module, settings: Settings, lessons: Sequence[Lesson]) -> Tensor:
    """Each of `LOSSES`, summed over the lessons."""
    boards = np.array([lesson.boards for lesson in lessons])
    actions = np.array([lesson.action for lesson in lessons])
    rules, device = settings.rules, next(network.parameters()).device

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(device)

    games = games_from_cards(np.concatenate(boards), rules).reshape(boards.shape[:2])
    # The beam ranks only distinct boards that can still move.
    is_ranked = (games["moves"] & ~(1 << REDEAL) != 0) & (boards != boards[:, :1]).any(2)
    is_ranked[:, 0] = True
    logits, values = network(
        input_for(network, torch.from_numpy(boards[is_ranked]), rules).to(device)
    )
    so_far = games["board"]["locked"][is_ranked] * (settings.reward != "sparse") / rules.num_cards
    worth = values.flatten() + tensor(so_far).to(values)
    worth = worth.new_full(is_ranked.shape, -torch.inf).masked_scatter(tensor(is_ranked), worth)

    firsts = tensor(is_ranked.sum(1).cumsum() - is_ranked.sum(1))
    masks = tensor(masks_of(games[:, 0].copy(), rules) != 0)
    policy = logits[firsts].masked_fill(~masks, -torch.inf)
    # A stuck board is worth all the reward that its game came to.
    stuck = np.flatnonzero(actions == rules.redeal_action)
    share = (settings.reward == "locked") / rules.num_cards
    ends = [lessons[one].game.won + share * lessons[one].game.locked for one in stuck.tolist()]
    return torch.stack(
        [
            -(_SHARPNESS * worth).log_softmax(1)[:, 0].sum(),
            nn.functional.cross_entropy(policy, tensor(actions), reduction="sum"),
            (worth[tensor(stuck), 0] - values.new_tensor(ends)).square().sum(),
        ]
    )
