"""From a name and stored weights to a network.

A network is built as `Network(rules, **options)`. It maps a `uint8` batch of `cards` observations
to logits `(batch, actions)` and values `(batch,)`. The policy applies the mask. With the class
attribute `observation = "planes"`, it gets that observation in their place.
"""

import inspect
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn

from gaps_env import Rules, Simulator
from gaps_env.checks import InputError, check_int
from gaps_env.deals import FIRST_TRAINING_DEAL
from gaps_env.puzzles import one_round
from gaps_env.rules import RULE_NAMES

from ..core.code import Code, find_code, stored_code
from ..core.naming import check_call
from ..settings import ExpertSettings, Settings
from .attention import AttentionNetwork
from .chains import ChainNetwork, OneChainNetwork
from .devices import seeded
from .graph import GraphNetwork
from .graph_pair import GraphPair
from .grid import GridNetwork
from .inference import infer
from .mlp import MlpNetwork
from .storage import Stored, save

MAX_WEIGHTS = 100_000_000
NetworkChoice = str | Callable[..., nn.Module]
NETWORKS: dict[str, type[nn.Module]] = {
    "chains": ChainNetwork,
    "one-chain": OneChainNetwork,
    "mlp": MlpNetwork,
    "attention": AttentionNetwork,
    "grid": GridNetwork,
    "graph": GraphNetwork,
    "graph-pair": GraphPair,
}


def stored_network(
    settings: Settings, choice: NetworkChoice | None, keywords: dict[str, Any] | None = None
) -> Code:
    """The class of stored weights, with its stored keywords and any that replace them."""
    code = stored_code("network", settings.network, choice, NETWORKS)
    return code._replace(keywords=code.keywords | (keywords or {}))


def build_network(code: Code, settings: Settings, rules: Rules) -> nn.Module:
    """Refuse keywords that a network does not take. Errors from inside it are left as they are."""
    if not (isinstance(code.function, type) and issubclass(code.function, nn.Module)):
        raise InputError(f"{code.name} is not a subclass of torch.nn.Module")
    keywords = code.keywords | settings.network_options
    check_call(code.function, f"the network {code.name}", keywords, rules)
    if code.name in NETWORKS:
        with torch.device("meta"):
            sketch = code.function(rules, **keywords)
        count = sum(weights.numel() for weights in sketch.parameters())
        check_int("the number of weights in a network", count, 1, MAX_WEIGHTS)
    network = code.function(rules, **keywords)
    if code.name not in NETWORKS:  # a first batch checks its outputs, and shapes lazy layers
        infer(network, rules, Simulator(rules).deal([FIRST_TRAINING_DEAL] * 2))
    return network


def uncompiled(network: nn.Module) -> nn.Module:
    """The module inside `torch.compile`'s wrapper, which would rename its weights."""
    return getattr(network, "_orig_mod", network)


def is_finite(network: nn.Module) -> bool:
    """A buffer may hold an infinity, as a mask does, but no NaN."""
    has_nan = any(buffer.isnan().any() for buffer in network.buffers())
    return not has_nan and all(weights.isfinite().all() for weights in network.parameters())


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
    if not is_finite(network):
        raise InputError("these weights are not finite: some are NaN or infinite")
    met_puzzles = isinstance(stored.settings, ExpertSettings) and stored.settings.puzzle_share
    if rules != trained and not (met_puzzles and rules == one_round(trained.ranks)):
        warnings.warn(
            f"these weights were trained with {trained.differences(rules)}, "
            f"and are now used with {rules.differences(trained)}",
            stacklevel=2,
        )


def store_network(network: nn.Module, path: Path, kind: type[Settings], **given: Any) -> None:
    """Save a bare network, once it is sure that its class and what is given rebuild it."""
    network = uncompiled(network)
    code = find_code("network", type(network), NETWORKS)
    usual = kind()
    parameters = inspect.signature(code.function).parameters.keys() - {"rules", "width", "layers"}
    settings = {
        name: given.pop(name) for name in given.keys() & {*vars(usual), *RULE_NAMES} - parameters
    }
    own = {"rules": getattr(network, "rules", Rules())}
    if isinstance(network, tuple(NETWORKS.values())):
        own |= getattr(network, "sizes", {})
    keywords = {name.removeprefix("network."): value for name, value in given.items()}
    own["network"] = code._replace(keywords=keywords).text
    chosen = usual.changed(own).changed(settings)

    boards = Simulator(chosen.rules).deal(range(FIRST_TRAINING_DEAL, FIRST_TRAINING_DEAL + 8))
    try:
        with seeded(0):
            rebuilt = build_network(code._replace(keywords=keywords), chosen, chosen.rules)
        rebuilt.load_state_dict(network.state_dict(), assign=True)
        rebuilt.to(next(network.parameters(), torch.empty(0)).device)
        outputs = []
        for candidate in (network, rebuilt):
            with seeded(0):
                outputs.append(infer(candidate, chosen.rules, boards))
        torch.testing.assert_close(*outputs, rtol=1e-5, atol=1e-6, equal_nan=True)
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"give save_model the rules and every keyword that this {type(network).__name__} was "
            f"built with, or it would load as another network. {error}"
        ) from None
    save(path, chosen, {}, network=network.state_dict())
