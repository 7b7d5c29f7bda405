"""The losses of expert iteration. A board's worth in the beam is the log-odds of its outcome."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from gaps_env.compiled import games_from_cards

from ..base import Learner
from .lessons import Lessons, log_odds_of

LOSSES = ("ranking_loss", "imitation_loss", "value_loss")
RANKING_WEIGHT, IMITATION_WEIGHT = 2.0, 0.25
_LESSONS_A_MOVE = 8  # for a network whose values cost less than its logits
_SHARPNESS = 5.0  # of the softmax over the worth of a lesson's boards


def losses_of(learner: Learner, lessons: Lessons) -> Tensor:
    """Each of `LOSSES`, summed over the lessons."""
    settings = learner.settings
    rules = settings.rules
    boards = lessons.boards

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(values.device)

    is_real = (boards != boards[:, :1]).any(2).T
    is_real[0] = True
    cards = boards.transpose(1, 0, 2)[is_real]  # the first boards come first
    count = len(boards)
    if hasattr(learner.network, "values_only"):
        count = -(-count // _LESSONS_A_MOVE)
        logits, values, *_ = learner.outputs(cards[:count])
        values = torch.cat([values, learner.values(cards[count:])])
    else:
        logits, values, *_ = learner.outputs(cards)
    locked = games_from_cards(cards, rules)["board"]["locked"] * (settings.reward != "sparse")
    worth = log_odds_of(values + tensor(locked / rules.num_cards).to(values))
    real = tensor(is_real)
    outcomes = tensor(lessons.outcomes.T).to(values)
    worth = worth.new_zeros(real.shape).masked_scatter(real, worth)

    is_known = real & ~outcomes.isnan()
    first_is_best = torch.full_like(worth, -torch.inf)
    first_is_best[0] = 0
    merits = torch.where(is_known, _SHARPNESS * outcomes.logit(0.01), first_is_best)
    # Stuck boards have noisy outcomes, and ranking those would flatten their values.
    fills = tensor(np.isinf(lessons.moves[:, -1]))
    moves = tensor(lessons.moves[:count]).to(values)
    return torch.stack(
        [
            _cross_entropy(_SHARPNESS * worth.T[fills], merits.T[fills], real.T[fills]),
            _cross_entropy(logits[:count], moves, moves.isfinite()) * len(boards) / count,
            binary_cross_entropy_with_logits(worth[is_known], outcomes[is_known], reduction="sum"),
        ]
    )


def _cross_entropy(logits: Tensor, taught: Tensor, is_allowed: Tensor) -> Tensor:
    log_probs = logits.masked_fill(~is_allowed, -torch.inf).log_softmax(1)
    return -(taught.softmax(1) * log_probs.masked_fill(~is_allowed, 0)).sum()
