"""Agents by name. A run's folder or a weights file wins over every name of ours."""

import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from gaps_env import InputError
from gaps_env.extras import require_extra
from gaps_env.rewards import RewardName

from ..core.baselines import GreedyAgent, RandomAgent
from ..core.interface import Agent, is_agent
from ..core.naming import Spec, check_call, keywords_of
from ..core.plugins import import_plugin, is_plugin_name, module_name
from ..core.run_folder import holds_weights
from ..jobs.packing import BuiltByWorkers
from ..networks import SHIPPED, SHIPPED_NETWORKS
from ..planning.search.agent import SearchAgent
from ..planning.solver.agent import SolverAgent
from .guides import guided_by, named_guide, no_guide

DEFAULT_WIDTH = 16
_AS_VALIDATED = "own"


def _network(
    source: Any,
    /,
    *,
    beam: Any = _AS_VALIDATED,
    sample: bool = False,
    device: str = "cpu",
    network: Any = None,
    weights: str = "best",
    reward: RewardName | None = None,
    network_keywords: dict[str, Any] | None = None,
) -> Agent:
    require_extra("train")
    from ..networks.agent import NetworkAgent

    agent = NetworkAgent(
        source,
        sample=sample,
        device=device,
        network=network,
        weights=weights,
        network_keywords=network_keywords,
    )
    if beam == _AS_VALIDATED:
        beam = agent.training.beam if agent.training and not sample else None
    if beam is not None and sample:
        raise InputError("a beam draws no samples; give beam or sample, not both")
    return agent if beam is None else with_beam(agent, beam, reward)


def _unguided(beam: int = DEFAULT_WIDTH) -> Agent:
    return with_beam(no_guide, beam, "locked")


def _guided(
    by: Any, beam: int = DEFAULT_WIDTH, reward: RewardName | None = None, pad_batches: bool = False
) -> Agent:
    return with_beam(by, beam, reward, pad_batches=pad_batches)


BUILT_IN: dict[str, Callable[..., Agent]] = {
    "random": RandomAgent,
    "greedy": GreedyAgent,
    **{name: partial(_network, SHIPPED / name) for name in SHIPPED_NETWORKS},
    "unguided": _unguided,
    "guided": _guided,
    "search": SearchAgent,
    "solver": SolverAgent,
}


def factory_of(name: str | os.PathLike[str]) -> Callable[..., Any]:
    if isinstance(name, str) and name in BUILT_IN and not holds_weights(name):
        return BUILT_IN[name]
    if _is_plugin(name):
        factory = import_plugin(str(name))
        if not callable(factory):
            raise InputError(f"{name} is not a class or function that makes an agent")
        return factory
    if str(name).endswith(".py") and not os.path.isdir(name):
        raise InputError(f"name the agent's class too, as in {name}:Class")
    if not os.path.exists(name):
        known = ", ".join(BUILT_IN)
        raise InputError(f"no agent {str(name)!r}: give {known}, a run's folder, or module:Class")
    return partial(_network, name)


def load(name: str | os.PathLike[str], /, **options: Any) -> Agent:
    """Make an agent from its name, or from stored weights.

    Args:
        name: A run's folder, a weights file, `module:Class` or `file.py:Class` for your own agent,
            or a built-in name. Those are `random`, `greedy`, `unguided`, `guided`, `search`,
            `solver`, and the shipped networks `ppo`, `ppo-attention`, `ppo-grid`, `expert` and
            `puzzle-guide`.
        **options: The agent's own options, which the docs' table of agents lists. For a network,
            `beam=16` makes it guide a beam search of that width, and `sample=True` draws its
            actions. A run that was validated with a beam plays with it, unless `beam=None`.
            Weights of your own network need `network=`, which is its class or its name.
            `**{"network.ticks": 8}` replaces a keyword that the network was stored with.

    Returns:
        The agent, for `evaluate` or for your own loop.

    Examples:
        >>> import gaps_agents
        >>> from gaps_env import Game
        >>> agent, game = gaps_agents.load("greedy"), Game.deal(17)
        >>> agent.reset(seed=0)
        >>> agent.act(game) in game.legal_actions()
        True
    """
    if not isinstance(name, str | os.PathLike):
        raise InputError(
            f"load takes a name or a path, not a {type(name).__name__}; `with_beam` makes an agent "
            "of a torch module or a function, and `as_agent` of a policy"
        )
    factory = factory_of(name)
    if getattr(factory, "func", None) is _network and (own := keywords_of("network", options)):
        options = {key: options[key] for key in options if not key.startswith("network.")}
        options["network_keywords"] = own
    check_call(factory, name, options)
    agent = factory(**options)
    if not is_agent(agent):
        raise InputError(f"{name} is not an agent: it needs the methods reset and act")
    return agent


def parse_agent(text: str | Spec) -> Spec:
    """An agent as a command names it. A user's run with one of our names becomes a path."""

    def as_path(name: str) -> str:
        return f"./{name}" if name in BUILT_IN and holds_weights(name) else name

    spec = Spec.parse(text) if isinstance(text, str) else text
    if not spec.name:
        raise InputError("an agent's name cannot be empty")
    guide = {"by": as_path(spec.texts["by"])} if "by" in spec.texts else {}
    return Spec(as_path(spec.name), spec.texts).plus(guide)


def load_spec(spec: Spec) -> Agent:
    """The agent, ready to be part of any job's work."""
    make = NamedAgent if _is_plugin(spec.name) else load
    return make(spec.name, **spec.options)


def with_beam(
    guide: Any,
    width: int = DEFAULT_WIDTH,
    reward: RewardName | None = None,
    *,
    pad_batches: bool = False,
) -> Agent:
    """Make an agent that plans by beam search, with your heuristic or network as its guide.

    Args:
        guide: What rates the boards. It is a function, a torch module like our networks, a
            network's agent, or the name of any of these. A function gets `cards`,
            `uint8 (n, 4 * ranks + 1)`, and masks, `int8 (n, actions)`. It returns logits
            `(n, actions)` or None, and values `(n,)` on a scale of about 0 to 1.
        width: How many boards the search keeps at each depth, up to 4,096.
        reward: The reward whose future sum the values estimate. With `"locked"`, the search adds
            the share of locked cards to each value, and with `"sparse"` nothing. By default it is
            `"sparse"` for a function, `"locked"` for a module, and a run's own for its network.
        pad_batches: Give the function only batches whose size is a power of two, and try each new
            size before the clock starts. Set it for a function under `jax.jit`.

    Returns:
        The agent, which counts the boards that the guide rated as `evaluations`.

    Examples:
        >>> import gaps_agents
        >>> import numpy as np
        >>> def no_opinion(cards, masks):
        ...     return None, np.zeros(len(cards))
        >>> agent = gaps_agents.with_beam(no_opinion, width=64, reward="locked")
        >>> gaps_agents.evaluate(agent, 5, env="GapsPuzzle-5-v0").wins
        5
    """
    if _is_plugin(guide):
        guide = named_guide(guide)
    elif isinstance(guide, str | os.PathLike):
        guide = load(guide)
    return guided_by(guide, width, reward, pad_batches)


class NamedAgent(BuiltByWorkers):
    """An agent of your own that each worker builds for itself, in place of getting a copy.

    So it may hold what cannot be copied, such as a lock or an open file. Workers never see what is
    done to it after it is built. `made` is the agent itself, whose attributes show through.

    Args:
        name: `module:Class` or `file.py:Class`.
        **options: The keywords that the class is called with.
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


def _is_plugin(name: object) -> bool:
    return isinstance(name, str) and is_plugin_name(name) and not os.path.exists(name)


def _build(module: str, attribute: str, options: dict[str, Any]) -> Any:
    return getattr(import_module(module), attribute)(**options)
