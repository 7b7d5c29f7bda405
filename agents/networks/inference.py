"""Asking a network about boards, on its own device and in its own precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from gaps_env import InputError, Rules

from ..core.interface import Guide
from .devices import torch_threads
from .inputs import input_for

_CHUNK = 1024  # positions in one pass, which bounds the memory


def module_guide(network: nn.Module, rules: Rules) -> Guide:
    """A network as the guide of a beam, which asks only for values if it can."""
    own = getattr(network, "rules", rules)
    if isinstance(own, Rules) and own.ranks != rules.ranks:
        raise InputError(f"this network was built for ranks={own.ranks}, not {rules.ranks}")
    values_only = hasattr(network, "values_only")

    def guide(cards: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
        logits, values = infer(network, rules, cards, values_only)
        return None if values_only else logits, values

    return guide


@torch.no_grad()
def infer(
    network: Any, rules: Rules, cards: np.ndarray, values_only: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The logits before any mask, which are zeros if the network gives none, and the values."""
    device = next(network.parameters(), torch.empty(0)).device
    logits = np.zeros((len(cards), rules.num_actions))
    values = np.empty(len(cards))
    with _in_eval_mode(network), torch_threads(1):
        for start in range(0, len(cards), _CHUNK):
            rows = slice(start, start + _CHUNK)
            inputs = input_for(network, torch.from_numpy(cards[rows]), rules).to(device)
            outputs = (None, network.values_only(inputs)) if values_only else network(inputs)
            _check_outputs(outputs, network, logits[rows].shape)
            values[rows] = outputs[1].cpu().double().numpy().ravel()
            if outputs[0] is not None:
                logits[rows] = outputs[0].cpu().double().numpy()
    return logits, values


def _check_outputs(outputs: object, network: nn.Module, shape: tuple[int, ...]) -> None:
    match outputs:
        case [logits, torch.Tensor() as values, *_] if values.numel() == shape[0]:
            if logits is None or getattr(logits, "shape", None) == shape:
                return
    raise InputError(
        f"{type(network).__name__} must return logits of shape (batch, {shape[1]}) and values of "
        "shape (batch,)"
    )


@contextmanager
def _in_eval_mode(network: nn.Module) -> Iterator[None]:
    learning = [module for module in network.modules() if module.training]
    if learning:
        network.eval()
    try:
        yield
    finally:
        for module in learning:
            module.training = True
