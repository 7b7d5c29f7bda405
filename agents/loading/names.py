"""Agents and models by name."""

import inspect
import os
import pkgutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gaps_env.checks import InputError, check_keys
from gaps_env.extras import require_extra
from gaps_env.options import RewardName

from ..core.interface import Agent, is_agent
from ..core.plugins import import_plugin, is_plugin_name, module_name
from ..jobs.packing import BuiltByWorkers
from ..settings import SHIPPED_NETWORKS, is_shipped

if TYPE_CHECKING:
    from sb3_contrib import MaskablePPO
    from torch import nn

DEFAULT_WIDTH = 16
_CLASSES = {
    "random": "core.baselines:RandomAgent",
    "greedy": "core.baselines:GreedyAgent",
    "search": "planning.search.agent:SearchAgent",
    "solver": "planning.solver.agent:SolverAgent",
}
BUILT_IN = (*_CLASSES, *SHIPPED_NETWORKS)


def load(name: str | os.PathLike[str], **options: Any) -> Agent:
    """A built-in agent, a run's folder, a weights file, or `module:Class` for one of your own."""
    if not isinstance(name, str | os.PathLike):
        raise InputError(
            f"load takes a name or a path, not a {type(name).__name__}; `with_beam` makes an agent "
            "of a torch module or a function, and `as_agent` of a policy"
        )
    agent = _call(_maker_of(name), name, options)
    if not is_agent(agent):
        raise InputError(f"{name} is not an agent: it needs the methods reset and act")
    return agent


def _maker_of(name: str | os.PathLike[str]) -> Callable[..., Any]:
    if name in _CLASSES:
        return pkgutil.resolve_name(f"gaps_agents.{_CLASSES[str(name)]}")
    if str(name).endswith(".py") and not os.path.isdir(name):
        raise InputError(f"name the agent's class too, as in {name}:Class")
    if is_stored(name):
        return partial(_network_agent, name)
    if name in ("unguided", "guided"):  # these names are newer than some users' runs
        return _unguided if name == "unguided" else _guided
    if not is_plugin_name(str(name)):
        known = ", ".join((*BUILT_IN, "expert", "unguided", "guided"))
        raise InputError(f"no agent {str(name)!r}: give {known}, a run's folder, or module:Class")
    if not callable(make := import_plugin(str(name))):
        raise InputError(f"{name} is not a class or function that makes an agent")
    return make


def is_stored(name: str | os.PathLike[str]) -> bool:
    """Whether a name stands for a network's weights."""
    return is_shipped(name) or os.path.exists(name)


def takes_option(name: str, option: str) -> bool:
    parameters = inspect.signature(_maker_of(name)).parameters
    return option in parameters or any(one.kind is one.VAR_KEYWORD for one in parameters.values())


def _network_agent(
    source: Any,
    /,
    *,
    beam: int | None = None,
    sample: bool = False,
    device: str = "cpu",
    network: Any = None,
) -> Agent:
    require_extra("train")
    from ..networks.agent import NetworkAgent

    if beam is not None and sample:
        raise InputError("a beam draws no samples; give beam or sample, not both")
    agent = NetworkAgent(source, sample=sample, device=device, network=network)
    return agent if beam is None else with_beam(agent, beam)


def _unguided(beam: int = DEFAULT_WIDTH) -> Agent:
    from .guides import no_guide

    return with_beam(no_guide, beam, reward="locked")


def _guided(by: Any, beam: int = DEFAULT_WIDTH, reward: RewardName | None = None) -> Agent:
    return with_beam(by, beam, reward=reward)


def with_beam(guide: Any, width: int = DEFAULT_WIDTH, reward: RewardName | None = None) -> Agent:
    """An agent that plans with the common beam, which keeps the `width` best boards of each depth.

    `guide` is a function from NumPy batches of `cards` and masks to logits (or None) and values; a
    torch module like our networks; a network's agent; or the name of any of these.
    `reward` is what its values expect: by default `sparse` for a function, a run's own for its
    network, and `locked` for a module.
    """
    from .guides import guided_by, named_guide

    if isinstance(guide, str) and _is_plugin(guide):
        guide = named_guide(guide)
    elif isinstance(guide, str | os.PathLike):
        guide = load(guide)
    return guided_by(guide, width, reward)


def _call(make: Callable[..., Any], name: object, options: dict[str, Any]) -> Any:
    signature = inspect.signature(make)
    parameters = list(signature.parameters.values())
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        check_keys(f"option of {name}:", options, [parameter.name for parameter in parameters])
    try:
        signature.bind(**options)
    except TypeError as error:
        raise InputError(f"cannot make {name}: {error}") from None
    return make(**options)


def split_options(text: str) -> tuple[str, dict[str, Any]]:
    """Read the command line's `name,option=value,...`. A path may itself hold commas."""
    name, options = text, {}
    while not os.path.exists(name) and "," in name and "=" in name.rpartition(",")[2]:
        name, _, option = name.rpartition(",")
        key, _, value = option.partition("=")
        options[key] = read_value(value)
    return name, options


def read_value(text: str) -> Any:
    """A number, true, false or none if the text spells one, and otherwise the text."""
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        number = float(text)
        return int(number) if number.is_integer() and "e" in text.lower() else number  # 1e6
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


class NamedAgent(BuiltByWorkers):
    """An agent of your own, named as for `load`, which each worker builds for itself, once.

    So it may hold what cannot be copied, such as a lock or an open file. Workers never see what
    is done to it after it is built. `made` is the agent itself, whose attributes show through.
    """

    def __init__(self, name: str, /, **options: Any) -> None:
        if not _is_plugin(name):
            raise InputError(f"{name!r} is not module:Class or file.py:Class; use `load` for it")
        make = partial(_build, module_name(name), name.rpartition(":")[2], options)
        super().__init__(load(name, **options), make)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.made, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # so that `isinstance` sees the agent too
        return type(self.made)


def _is_plugin(name: str) -> bool:
    return is_plugin_name(name) and not os.path.exists(name)


def _build(module: str, attribute: str, options: dict[str, Any]) -> Any:
    return getattr(import_module(module), attribute)(**options)


def load_from_text(text: str) -> Agent:
    """An agent as the command line names it, ready to be part of any job's work."""
    name, options = split_options(text)
    return NamedAgent(name, **options) if _is_plugin(name) else load(name, **options)


def load_model(source: str | Path = "ppo", env: Any = None, **options: Any) -> "MaskablePPO":
    """The shipped policy or a run's, as an sb3-contrib model that can predict and go on learning.

    `env` defaults to a native one with the run's settings. `network` names a network of your own,
    and the other options replace settings of the run.
    """
    require_extra("train")
    from ..ppo.model import restore_model

    return restore_model(source, env, **options)


def save_model(
    model: "MaskablePPO | nn.Module", path: str | os.PathLike[str], **settings: Any
) -> None:
    """Write a model from `load_model`, or a bare network, to a file that both loaders read.

    For a network of your own, `settings` are the `rules`, `width` and `layers` that rebuild it.
    """
    require_extra("train")
    from torch import nn

    if isinstance(model, nn.Module):
        from ..networks.building import store_network

        return store_network(model, Path(path), **settings)
    from ..ppo.model import store_model

    check_keys("option for a model:", settings, ())
    return store_model(model, Path(path))
