"""From a name and stored weights to a network.

A network is built as `Network(rules, **options)`. It maps a `uint8` batch of `cards` observations
to logits `(batch, actions)` and values `(batch,)`. The policy applies the mask. With the class
attribute `observation = "planes"`, it gets that observation in their place.
"""

import warnings
from pathlib import Path
from typing import Any

import torch
from torch import nn

from gaps_env import Rules
from gaps_env.checks import InputError, check_int
from gaps_env.puzzles import one_round

from ..core.naming import check_call
from ..core.plugins import import_plugin, is_plugin_name
from ..settings import Settings
from .chains import ChainNetwork, OneChainNetwork
from .graph import GraphNetwork
from .graph_pair import GraphPair
from .grid import GridNetwork
from .mlp import MlpNetwork
from .storage import Stored, save

MAX_WEIGHTS = 100_000_000
NetworkChoice = str | type[nn.Module]
NETWORKS: dict[str, type[nn.Module]] = {
    "chains": ChainNetwork,
    "one-chain": OneChainNetwork,
    "mlp": MlpNetwork,
    "grid": GridNetwork,
    "graph": GraphNetwork,
    "graph-pair": GraphPair,
}


def network_class(choice: NetworkChoice) -> type[nn.Module]:
    """The network that the user chose."""
    if not isinstance(choice, str):
        return choice
    if choice in NETWORKS:
        return NETWORKS[choice]
    if not is_plugin_name(choice):
        raise InputError(f"network must be {', '.join(NETWORKS)} or module:Class, not {choice!r}")
    found = import_plugin(choice)
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise InputError(f"{choice} is not a subclass of torch.nn.Module")
    return found


def network_name(network: type[nn.Module]) -> str:
    names = (name for name, known in NETWORKS.items() if known is network)
    return next(names, f"{network.__module__}:{network.__name__}")


def stored_network_class(settings: Settings, choice: NetworkChoice | None) -> type[nn.Module]:
    """The network of a stored run. A file's word is never enough to import code."""
    if choice is None and settings.network not in NETWORKS:
        raise InputError(
            f"these weights are for the network {settings.network!r}. Loading never imports code, "
            f"so name it yourself: network={settings.network} (or --network with --resume)"
        )
    return network_class(choice or settings.network)


def check_options(network: type[nn.Module], settings: Settings) -> None:
    """Refuse sizes that a network does not take. Errors from inside it are left as they are."""
    check_call(network, f"the network {settings.network}", settings.network_options, settings.rules)
    if network in NETWORKS.values():
        with torch.device("meta"):
            sketch = network(settings.rules, **settings.network_options)
        count = sum(weights.numel() for weights in sketch.parameters())
        check_int("the number of weights in a network", count, 1, MAX_WEIGHTS)


def copy_weights(stored: Stored, network: nn.Module, rules: Rules) -> None:
    """Load weights into a network built for `rules`, with a notice if they learned other rules."""
    trained = stored.settings.rules
    try:
        network.load_state_dict(stored.part("network"))
    except RuntimeError:
        if rules.ranks != trained.ranks:
            raise InputError(
                f"the {stored.settings.network} network is tied to one board size: these weights "
                f"are for ranks={trained.ranks}, not {rules.ranks}"
            ) from None
        recipe = {"network": stored.settings.network} | stored.settings.network_options
        flags = " ".join(f"--{name} {value}" for name, value in recipe.items())
        raise InputError(f"the weights do not fit this network; they are for {flags}") from None
    if not all(weights.isfinite().all() for weights in network.parameters()):
        raise InputError("these weights are not finite: some are NaN or infinite")
    if rules != trained and not (
        stored.settings.puzzle_share and rules == one_round(trained.ranks)
    ):
        warnings.warn(
            f"these weights were trained with {trained.differences(rules)}, "
            f"and are now used with {rules.differences(trained)}",
            stacklevel=2,
        )


def store_network(network: nn.Module, path: Path, **settings: Any) -> None:
    """Save a bare network, once it is sure that its class and these settings rebuild it."""
    own = {"network": network_name(type(network))} | getattr(network, "sizes", {})
    chosen = Settings(rules=getattr(network, "rules", Rules())).changed(own | settings)
    check_options(type(network), chosen)
    try:
        with torch.random.fork_rng([]):
            rebuilt = type(network)(chosen.rules, **chosen.network_options)
        rebuilt.load_state_dict(network.state_dict())
    except RuntimeError as error:
        raise InputError(
            f"give save_model the rules, width and layers that this {type(network).__name__} was "
            f"built with. {error}"
        ) from None
    save(path, chosen, {}, network=network.state_dict())
