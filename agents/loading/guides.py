"""What can guide the beam: a function, a torch module, or a network's agent."""

import inspect
import sys
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from gaps_env import Rules
from gaps_env.checks import InputError, check_bool

from ..core.clocks import Padding
from ..core.interface import Guide, capabilities_of
from ..core.plugins import import_plugin, module_name
from ..jobs.packing import BuiltByWorkers
from ..planning.guided.agent import GuidedAgent
from ..settings import Settings


def no_guide(cards: np.ndarray, masks: np.ndarray) -> tuple[None, np.ndarray]:
    """The control, which knows nothing."""
    return None, np.zeros(len(cards))


def guided_by(given: Any, width: int, reward: str | None, pad_batches: bool) -> GuidedAgent:
    guide = _opened(given)
    if isinstance(guide, GuidedAgent):
        return GuidedAgent(guide.guide, width, reward or guide.reward, guide.network)
    if (capabilities := capabilities_of(guide)).guide and capabilities.settings:
        reward = reward or require_named_reward(capabilities.settings)
        return GuidedAgent(capabilities.guide, width, reward, guide)
    if not callable(guide) or isinstance(guide, type):
        raise InputError(
            f"a {type(guide).__name__} cannot guide a beam; give a function of cards and masks, a "
            "torch module, or a network's name or agent"
        )
    usual = "locked" if _is_module(guide) else "sparse"
    padding = Padding() if check_bool("pad_batches", pad_batches) else None
    return GuidedAgent(partial(_guide_for, given, padding), width, reward or usual)


def require_named_reward(settings: Settings) -> str:
    if settings.named_reward is None:
        raise InputError(
            f"a beam must know what the values of the reward {settings.reward} stand for. If they "
            "are like those of locked, potential or sparse, say so with reward=, or in training "
            "with beam_reward="
        )
    return settings.named_reward


def named_guide(name: str) -> BuiltByWorkers:
    """Workers import it for themselves, so it may use what cannot be copied."""
    import_plugin(name)
    find = partial(_find, module_name(name), name.rpartition(":")[2])
    return BuiltByWorkers(find(), find)


def _find(module: str, attribute: str) -> Any:
    """A class, or a function with no parameters, makes the guide."""
    found = getattr(import_module(module), attribute)
    if isinstance(found, type) or inspect.isfunction(found):
        parameters = inspect.signature(found).parameters.values()
        needed = [
            parameter
            for parameter in parameters
            if parameter.default is parameter.empty
            and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        ]
        if not (needed if isinstance(found, type) else parameters):
            return found()
    return found


def _opened(guide: Any) -> Any:
    return guide.made if isinstance(guide, BuiltByWorkers) else guide


def _is_module(guide: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(guide, torch.nn.Module)


def _guide_for(given: Any, padding: Padding | None, rules: Rules) -> Guide:
    guide = _opened(given)
    if not _is_module(guide):
        return partial(padding, guide) if padding else guide
    from ..networks.inference import module_guide

    return module_guide(guide, rules)
