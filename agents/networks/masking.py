"""A policy over the legal actions, from logits."""

import torch
from torch import Tensor


def at_least_float32(tensor: Tensor) -> Tensor:
    """In half precision, a sum of probabilities or of rewards rounds the small ones away."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def masked_log_probs(logits: Tensor, legal: Tensor) -> Tensor:
    """Those of illegal actions are finite, so that zero probability times its logarithm is zero."""
    logits = at_least_float32(logits)
    return torch.where(legal, logits, torch.finfo(logits.dtype).min / 2).log_softmax(1)


def entropy_of(log_probs: Tensor) -> Tensor:
    return -(log_probs.softmax(1) * log_probs).sum(1)


def sample(log_probs: Tensor, generator: torch.Generator | None = None) -> Tensor:
    """One random number a row, where `multinomial` draws one for every action."""
    log_probs = at_least_float32(log_probs)
    fractions = torch.rand(len(log_probs), 1, generator=generator).to(log_probs)
    cumulative = log_probs.softmax(1).cumsum(1)
    return (cumulative < (1 - fractions) * cumulative[:, -1:]).sum(1)
