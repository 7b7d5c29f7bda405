"""One update of PPO, as each member of a team makes it. Alone, it computes what SB3's does."""

import random
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from gaps_env.compiled import Batch
from gaps_env.deals import hash_words
from gaps_env.ids import options_of

from ..settings import Settings
from .objective import LOSSES, differentiate
from .rollout import Positions, Rollout, plain, play

if TYPE_CHECKING:
    from ..training.team import Member

Games = dict[str, np.ndarray]  # a snapshot of a batch, with the `returns` so far


class Recipe(NamedTuple):
    """The numbers of an update, under the names that SB3's model has for them."""

    num_timesteps: int
    n_steps: int
    batch_size: int
    n_epochs: int
    gamma: float
    gae_lambda: float
    clip_range: float
    ent_coef: float
    vf_coef: float
    max_grad_norm: float


class Outcome(NamedTuple):
    games: Games
    endings: np.ndarray
    losses: dict[str, float]  # of the whole team


def env_keywords(settings: Settings) -> dict[str, Any]:
    names = ("deals", "rules", "reward", "gamma", "skip_forced")
    own = {name: getattr(settings, name) for name in names}
    return own | {"shuffle_deals": True, "observation": "cards"}


def update(member: "Member", job: tuple[Recipe, Games]) -> Outcome:
    (recipe, games), settings = job, member.settings
    # With a seed for each update, a checkpoint needs no generator's state.
    words = [settings.seed, recipe.num_timesteps, *([member.rank] if member.rank else [])]
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(hash_words("update", *words) >> 32)
    returns = games["returns"].copy()
    kept, size = member.kept, len(returns) * recipe.n_steps
    if "batch" not in kept:
        kept["batch"] = Batch(len(returns), options_of(settings.env, **env_keywords(settings)))
    if kept.get("size") != size:
        kept.update(size=size, positions=Positions(member.network, settings.rules, size))
    batch, positions = kept["batch"], kept["positions"]
    batch.restore(games)
    member.network.eval()
    rollout = play(positions, batch, returns, recipe.n_steps, recipe.gamma, recipe.gae_lambda)
    member.network.train()
    epochs = member.sum(np.array([_epoch(member, rollout, recipe) for _ in range(recipe.n_epochs)]))
    named = dict(zip(LOSSES, epochs.mean(0), strict=True))
    named["approx_kl"] = epochs[-1, LOSSES.index("approx_kl")]
    named["explained_variance"] = _explained_variance(member, rollout)
    return Outcome(batch.snapshot() | {"returns": returns}, rollout.endings, named)


def _epoch(member: "Member", rollout: Rollout, recipe: Recipe) -> np.ndarray:
    """Each member's steps make up its part of every minibatch. Return its part of the losses."""
    length, games = rollout.actions.shape
    own, total = length * games, length * member.settings.envs
    game, step = np.divmod(np.random.permutation(own), length)
    order = step * games + game
    cuts = [own * start // total for start in (*range(0, total, recipe.batch_size), total)]
    parts = [order[start:stop] for start, stop in pairwise(cuts)]
    masks, advantages = rollout.masks.reshape(own, -1), rollout.advantages.ravel()
    returns = advantages + rollout.values.ravel()
    counts, means, variances = _spreads(member, [advantages[part] for part in parts])
    deviations = np.sqrt(variances * counts / (counts - 1)) + 1e-8
    losses = np.zeros(len(LOSSES))
    for part, count, mean, deviation in zip(parts, counts, means, deviations, strict=True):
        outputs = rollout.positions.outputs_again(part)
        logits, values = map(plain, outputs)
        gradients = np.zeros_like(logits), np.zeros_like(values)
        taken = masks[part], rollout.actions.ravel()[part], rollout.log_chances.ravel()[part]
        steps = *taken, (advantages[part] - mean) / deviation, returns[part]
        weights = float(recipe.clip_range), float(recipe.ent_coef), float(recipe.vf_coef), 1 / count
        differentiate((logits, values), steps, weights, gradients, losses)
        learning = [pair for pair in zip(outputs, gradients, strict=True) if pair[0].requires_grad]
        torch.autograd.backward(
            [output for output, _ in learning],
            [torch.from_numpy(gradient).to(output) for output, gradient in learning],
        )
        member.descend(recipe.max_grad_norm)
    return losses / len(parts)


def _spreads(member: "Member", samples: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """The size, mean and variance of each sample, together with the other members' of it."""
    wide = (sample.astype(np.float64) for sample in samples)
    sizes, sums, squares = member.sum(np.array([(x.size, x.sum(), (x * x).sum()) for x in wide])).T
    return sizes, sums / sizes, np.maximum(squares / sizes - (sums / sizes) ** 2, 0)


def _explained_variance(member: "Member", rollout: Rollout) -> float:
    samples = [rollout.advantages, rollout.advantages + rollout.values]
    of_errors, of_returns = _spreads(member, samples)[2]
    return float(1 - of_errors / of_returns) if of_returns else 0.0
