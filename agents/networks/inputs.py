"""Giving a network the observation that it reads: `cards`, unless its `observation` is "planes"."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from gaps_env import InputError, Rules
from gaps_env.cards import GAP, RANK_NAMES
from gaps_env.compiled import FIRST_SUIT_PLANE, GAP_PLANE, PLANES, REDEALS_PLANE, planes_from_cards


def input_for(network: nn.Module, obs: Tensor, rules: Rules) -> Tensor:
    """A checked batch of either observation, as the one that the network reads."""
    planes, cards = (PLANES, 4, rules.ranks), (4 * rules.ranks + 1,)
    if obs.shape[1:] not in (planes, cards):
        raise InputError(
            f"with ranks={rules.ranks}, an observation has the shape {planes} or {cards}, "
            f"not {tuple(obs.shape[1:])}"
        )
    whole = obs.to(torch.uint8)
    if obs.dtype != torch.uint8 and (whole != obs).any():
        raise InputError(
            "observations name cards, so they must be whole numbers from 0 to 48. Normalisation "
            "spoils them: give VecNormalize norm_obs=False"
        )
    if getattr(network, "observation", None) != "planes":
        return as_cards(whole)
    return whole if obs.ndim == 4 else as_planes(whole, rules)


def as_cards(obs: Tensor) -> Tensor:
    """A batch of either observation as `cards`."""
    obs = obs.to(torch.uint8)
    if obs.ndim != 4:
        return obs
    planes = obs.flatten(2)
    heights = planes[:, :FIRST_SUIT_PLANE].argmax(1)
    suits = planes[:, FIRST_SUIT_PLANE:GAP_PLANE].argmax(1)
    cards = torch.where(planes[:, GAP_PLANE] != 0, GAP, suits * len(RANK_NAMES) + heights)
    return torch.cat([cards.to(torch.uint8), planes[:, REDEALS_PLANE, :1]], 1)


def as_planes(cards: Tensor, rules: Rules) -> Tensor:
    planes = untraced(planes_from_cards)(cards.cpu().numpy(), rules)
    return torch.from_numpy(planes).to(cards.device)


def untraced(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that calls the engine, which `torch.compile` must pass over."""
    if torch.jit.is_tracing():
        raise InputError(
            "this calls the compiled engine, which a trace would miss. The grid network on "
            "planes is plain torch: see ppo-grid and gaps export"
        )
    return torch.compiler.disable(function) if torch.compiler.is_compiling() else function
