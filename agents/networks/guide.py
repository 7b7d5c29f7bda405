"""A torch module, just as it is, as the guide of a beam."""

from functools import partial

import numpy as np
import torch
from torch import nn

from gaps_env import Rules
from gaps_env.checks import InputError

from ..core.interface import Guide
from .devices import torch_threads
from .inputs import input_for

_CHUNK = 1024  # positions in one pass, which bounds the memory


def module_guide(network: nn.Module, rules: Rules) -> Guide:
    """It runs on its own device and in its own precision."""
    own = getattr(network, "rules", rules)
    if isinstance(own, Rules) and own.ranks != rules.ranks:
        raise InputError(f"this network was built for ranks={own.ranks}, not {rules.ranks}")
    return partial(_forward, network, rules)


@torch.no_grad()
def _forward(
    network: nn.Module, rules: Rules, cards: np.ndarray, masks: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray]:
    device = next(network.parameters(), torch.empty(0)).device
    learning = [module for module in network.modules() if module.training]
    try:
        if learning:
            network.eval()
        with torch_threads(1):
            observations = input_for(network, torch.from_numpy(cards), rules).to(device)
            if values_only := getattr(network, "values_only", None):
                values = torch.cat([values_only(part) for part in observations.split(_CHUNK)])
                return None, values.cpu().double().numpy().ravel()
            outputs = network(observations)
    finally:
        for module in learning:
            module.training = True
    if not isinstance(outputs, tuple | list) or len(outputs) != 2:
        raise InputError(f"{type(network).__name__} must return logits and values")
    logits, values = (part.cpu().double().numpy() for part in outputs)
    return logits, values.ravel()
