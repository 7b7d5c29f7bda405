"""From what the user gave, in layers such as a file and then flags, to a learner's context."""

import hashlib
import os
import warnings
from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gaps_env.checks import InputError, check_keys
from gaps_env.compiled import check_starts
from gaps_env.deals import deals_as_text, ordered_deals

from ..core.code import REWARDS, Code, find_code
from ..core.naming import check_call, keywords_of
from ..evaluation.choosing import spell_out_deals
from ..learners.base import Context, Learner
from ..learners.expert.learner import ExpertIteration
from ..learners.group import Group
from ..learners.ppo import PPO
from ..loading.guides import require_named_reward
from ..networks.building import NETWORKS
from ..networks.storage import Stored, load_policy
from ..settings import RECORDED, ROLES, SIZES_OF_NULL, Settings
from .processes import count_threads, take_device

Layer = Mapping[str, Any]
LEARNERS = {"ppo": PPO, "expert": ExpertIteration}
BUILT_IN: dict[str, Mapping[str, Any]] = {
    "algorithm": LEARNERS,
    "network": NETWORKS,
    "reward": REWARDS,
}


def new_context(
    layers: Sequence[Layer],
    group: Group,
    begun: Settings | None = None,
    parent: Stored | None = None,
) -> Context:
    """Build a run's settings, and import the code that they name.

    Args:
        layers: What the user gave. A later layer overrides an earlier one.
        group: The processes that will train.
        begun: The settings of the run's checkpoint, if it has one. It then needs neither its
            first weights nor its `starts`.
        parent: A copy of the weights that the first layer's `init_from` names.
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
    codes = {"algorithm": algorithm, "network": network, "reward": reward}

    settings = usual.changed({role: code.text for role, code in codes.items()})
    settings = settings.changed(_defaults_of(network, usual))
    for layer in (*layers, of_learner | sizes):
        settings = settings.changed(_plain_settings(layer, network))

    initial = None
    first_sizes = {}
    if settings.init_from is not None and begun is not None:
        first_sizes = begun.network_options
    elif settings.init_from is not None:
        is_copied = settings.init_from == layers[0].get("init_from")
        initial = parent if parent and is_copied else load_policy(settings.init_from)
        first_sizes = initial.settings.network_options
    starts, starts_name = _starts_in(layers, settings, is_needed=begun is None)
    objects = [role for role, code in codes.items() if code.is_object]
    derived = {
        "deals": spell_out_deals(settings.deals, settings.rules),
        "starts": starts_name,
        "held_out_starts": begun.held_out_starts if begun else (),
        "objects": sorted({*objects, *(begun.objects if begun else ())}),
    }
    machine = _machine_for(settings, learner, group, begun)
    settings = settings.changed(first_sizes | settings.network_options | derived | machine).sized()
    if settings.beam is not None:
        require_named_reward(settings)
    if settings.held_out_sets:
        sets = " and ".join(settings.held_out_sets)
        warnings.warn(f"this run trains on {sets} deals, which taints its figures", stacklevel=1)
    files = {name: text for code in codes.values() for name, text in code.files().items()}
    return Context(settings, algorithm, network, reward, starts, initial, files, group)


def _machine_for(
    settings: Settings, learner: type[Learner], group: Group, begun: Settings | None
) -> dict[str, Any]:
    """The device, threads and processes that the run really gets."""
    if settings.processes not in (1, group.size):
        raise InputError(
            f"the settings say processes={settings.processes}, but {group.size} started. "
            "`gaps train --processes N` and torchrun start them, and nothing else does"
        )
    most = max(min(settings.envs, learner.max_processes(settings)), 1)
    if group.size > most:
        raise InputError(
            f"{group.size} processes started, but {settings.algorithm} can use only {most} with "
            "these settings. A learner says how many with max_processes"
        )
    threads = settings.threads
    if threads is None and begun is not None and begun.processes == group.size:
        threads = begun.threads  # The weights depend on them.
    device = str(take_device(settings.device))
    return {"device": device, "threads": count_threads(threads), "processes": group.size}


def learner_class(algorithm: Code) -> type[Learner]:
    if not (isinstance(algorithm.function, type) and issubclass(algorithm.function, Learner)):
        raise InputError(f"{algorithm.name} is not a subclass of gaps_agents.Learner")
    return algorithm.function


def _code_in(layers: Sequence[Layer], role: str, usual: str) -> Code:
    """The last that is named. A key such as `reward.cost` sets one of its keywords."""
    choices = [usual, *(layer[role] for layer in layers if role in layer)]
    earlier = choices[-2] if len(choices) > 1 and isinstance(choices[-2], str) else ""
    code = find_code(role, choices[-1], BUILT_IN[role], earlier)
    keywords = keywords_of(role, ChainMap(*map(dict, reversed(layers))))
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
    plain = {key: layer[key] for key in layer if key.partition(".")[0] not in (*ROLES, *RECORDED)}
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
