"""From what the user gave, in layers such as a file and then flags, to a learner's context."""

import hashlib
import os
import warnings
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from gaps_env.checks import InputError, check_keys
from gaps_env.compiled import check_starts
from gaps_env.deals import deals_as_text, ordered_deals

from ..core.code import REWARDS, Code, find_code
from ..core.copies import copies_of
from ..core.naming import check_call
from ..evaluation.choosing import spell_out_deals
from ..learners.base import Context, Learner
from ..learners.expert.learner import ExpertIteration
from ..learners.ppo import PPO
from ..networks.building import NETWORKS
from ..networks.storage import load_policy
from ..settings import SIZES_OF_NULL, Settings

Layer = Mapping[str, Any]
LEARNERS = {"ppo": PPO, "expert": ExpertIteration}
BUILT_IN: dict[str, Mapping[str, Any]] = {
    "algorithm": LEARNERS,
    "network": NETWORKS,
    "reward": REWARDS,
}


def new_context(
    layers: Sequence[Layer],
    cores: int = 1,
    begun: Settings | None = None,
    parents: Mapping[str, Path] = MappingProxyType({}),
) -> Context:
    """A later layer overrides an earlier. The code that they name is imported.

    A learner that can use them gets `cores`, unless a layer gives `threads`. `begun` is the
    settings of the run's checkpoint, which stands in for its first weights and its `starts`.
    `parents` has copies of weights that `init_from` may name.
    """
    algorithm = _code_in(layers, "algorithm", "ppo")
    learner = learner_class(algorithm)
    usual = learner.Settings()
    algorithm, of_learner = _split_off(algorithm, vars(usual))
    network, sizes = _split_off(_code_in(layers, "network", usual.network), ("width", "layers"))
    reward = _code_in(layers, "reward", usual.reward)
    check_call(learner, f"the learner {algorithm.name}", algorithm.keywords, None)
    if callable(reward.function):
        check_call(reward.function, f"the reward {reward.name}", reward.keywords, None)
    else:
        check_keys(f"option of the reward {reward.name}:", reward.keywords, ())

    can_share = learner.max_processes is not Learner.max_processes
    names = {"algorithm": algorithm.text, "network": network.text, "reward": reward.text}
    settings = usual.changed(names | {"threads": cores if can_share else 1})
    settings = settings.changed(_defaults_of(network, usual))
    for layer in (*layers, of_learner | sizes):
        settings = settings.changed(_plain_settings(layer, network))
    if settings.threads > 1 and not can_share:
        raise InputError(
            f"{algorithm.name} runs in one process, so it takes no threads={settings.threads}. "
            "A learner that can use more says so with max_processes"
        )

    initial = None
    if settings.init_from is not None:
        if begun is None:
            initial = load_policy(parents.get(settings.init_from, settings.init_from))
            begun_with = initial.settings.network_options
        else:
            begun_with = begun.network_options
        settings = settings.changed(begun_with | settings.network_options)
    settings = settings.sized().changed({"deals": spell_out_deals(settings.deals, settings.rules)})
    if settings.held_out_sets:
        sets = " and ".join(settings.held_out_sets)
        warnings.warn(f"this run trains on {sets} deals, which taints its figures", stacklevel=1)
    starts, starts_name = _starts_in(layers, settings, is_needed=begun is None)
    context = Context(
        settings.changed({"starts": starts_name}), algorithm, network, reward, starts, initial
    )
    return replace(context, copies=copies_of(context.codes))


def learner_class(algorithm: Code) -> type[Learner]:
    if not (isinstance(algorithm.function, type) and issubclass(algorithm.function, Learner)):
        raise InputError(f"{algorithm.name} is not a subclass of gaps_agents.Learner")
    return algorithm.function


def _code_in(layers: Sequence[Layer], role: str, usual: str) -> Code:
    """The last that is named. A key such as `reward.cost` sets one of its keywords."""
    *earlier, given = usual, *(layer[role] for layer in layers if role in layer)
    text = earlier[-1] if earlier and isinstance(earlier[-1], str) else ""
    code = find_code(role, given, BUILT_IN[role], text)
    keywords = {
        key.partition(".")[2]: value
        for layer in layers
        for key, value in layer.items()
        if key.startswith(f"{role}.")
    }
    return code._replace(keywords=code.keywords | keywords)


def _split_off(code: Code, settings: Any) -> tuple[Code, dict[str, Any]]:
    """A keyword that is also a setting counts as that setting."""
    own = {key: value for key, value in code.keywords.items() if key not in settings}
    others = {key: value for key, value in code.keywords.items() if key in settings}
    return code._replace(keywords=own), others


def _defaults_of(network: Code, usual: Settings) -> dict[str, Any]:
    """Those that a network brings for PPO, unless a subclass of PPO has its own."""
    if not isinstance(usual, PPO.Settings):
        return {}
    changed = usual.differences(PPO.Settings())
    defaults = getattr(network.function, "ppo_defaults", {})
    return {name: value for name, value in defaults.items() if name not in changed}


def _plain_settings(layer: Layer, network: Code) -> dict[str, Any]:
    plain = {key: layer[key] for key in layer if key.partition(".")[0] not in (*BUILT_IN, "starts")}
    if not isinstance(plain.get("deals", ""), str | os.PathLike):
        plain["deals"] = deals_as_text(ordered_deals(plain["deals"]) or [])
    # Stored settings spell out their network's usual sizes, which mean nothing for another.
    named = layer.get("network")
    if isinstance(named, str) and named != network.name:
        usual_sizes = SIZES_OF_NULL.get(named, {}).items()
        plain = {
            key: value
            for key, value in plain.items()
            if key not in ("width", "layers") or (key, value) not in usual_sizes
        }
    return plain


def _starts_in(
    layers: Sequence[Layer], settings: Settings, is_needed: bool
) -> tuple[np.ndarray | None, str | None]:
    """The boards, and their name for the settings."""
    given = ChainMap(*map(dict, reversed(layers))).get("starts")
    if isinstance(given, str) and is_needed:
        raise InputError(f"this run starts from {given}; give them again, as train(starts=...)")
    if given is None or isinstance(given, str):
        return None, given
    starts = check_starts(given, settings.rules)
    return (
        starts,
        f"{len(starts)} boards of checksum {hashlib.sha256(starts.data).hexdigest()[:16]}",
    )
