"""A learner's state as JSON and tensors, so that opening a checkpoint runs no code."""

import copy
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gaps_env import InputError

from ..learners.base import Learner
from ..learners.group import Group
from ..networks.building import copy_weights, uncompiled
from ..networks.storage import Stored

Tensors = dict[str, Tensor]


def gather_state(learner: Learner, group: Group) -> tuple[dict[str, Any], dict[str, Tensors]]:
    """The metadata and the tensors that restore every process. Only the first gets them all."""
    own = learner.envs.state_dict(), learner.state_dict()
    games, learners = zip(*group.gather("a checkpoint", own), strict=True)
    optimizer = learner.optimizer
    network = uncompiled(learner.network)
    parameters = learner.named_parameters()
    in_network = set(network.parameters())
    state = {
        "optimizer": {
            name: optimizer.state[weights]
            for name, weights in parameters.items()
            if weights in optimizer.state
        },
        "param_groups": list(map(_storable, optimizer.param_groups)),
        "parameters": {
            name: weights for name, weights in parameters.items() if weights not in in_network
        },
        "learners": learners,
        "starts": learner.envs.starts,
    }
    tensors: Tensors = {}
    packed = json.dumps(pack(state, tensors))
    all_games = {
        key: torch.from_numpy(np.concatenate([share[key] for share in games])) for key in games[0]
    }
    metadata = {"steps": learner.steps, "updates": learner.updates, "state": packed}
    return metadata, {"network": network.state_dict(), "games": all_games, "state": tensors}


def restore_state(learner: Learner, group: Group, checkpoint: Stored) -> None:
    """The games are shared out anew, so the number of processes may have changed."""
    copy_weights(checkpoint, uncompiled(learner.network), learner.settings.rules)
    learner.steps = checkpoint.metadata["steps"]
    learner.updates = checkpoint.metadata["updates"]
    if games := checkpoint.part("games"):
        own = group.share(len(games["cards"]))
        learner.envs.load_state_dict({key: rows[own].numpy() for key, rows in games.items()})
    state = _state_in(checkpoint, learner)
    learner.envs.starts = state["starts"]
    _restore_optimizer(learner, state)
    learner.load_state_dict(state["learners"][group.rank % len(state["learners"])])


def _restore_optimizer(learner: Learner, state: Mapping[str, Any]) -> None:
    parameters = learner.named_parameters()
    for name, values in state.get("parameters", {}).items():
        if name in parameters:
            parameters[name].detach().copy_(values)
    names = {weights: name for name, weights in parameters.items()}
    restored = learner.optimizer.state_dict()
    in_order = [names[w] for group in learner.optimizer.param_groups for w in group["params"]]
    # A copy is aligned in memory as the original was, so products are rounded as they were.
    restored["state"] = {
        index: copy.deepcopy(state["optimizer"][name])
        for index, name in enumerate(in_order)
        if name in state["optimizer"]
    }
    for group, stored in zip(restored["param_groups"], state.get("param_groups", []), strict=False):
        group.update(stored)
    learner.optimizer.load_state_dict(restored)


def _storable(param_group: Mapping[str, Any]) -> dict[str, Any]:
    """What no file can hold, such as a function, comes from `make_optimizer` again."""
    kept = {}
    for name in sorted(param_group.keys() - {"params"}):
        with suppress(InputError):
            pack(param_group[name], {})
            kept[name] = param_group[name]
    return kept


def _state_in(checkpoint: Stored, learner: Learner) -> dict[str, Any]:
    if "state" in checkpoint.metadata:
        return unpack(json.loads(checkpoint.metadata["state"]), checkpoint.part("state"))
    # Version 1 has only the optimiser's state, by the index of each parameter.
    names = [name for name, _ in learner.network.named_parameters()]
    optimizer: dict[str, Tensors] = {}
    for key, tensor in checkpoint.part("optimizer").items():
        index, entry = key.split(".")
        optimizer.setdefault(names[int(index)], {})[entry] = tensor
    return {"optimizer": optimizer, "learners": [{}], "starts": None}


def pack(state: Any, tensors: Tensors) -> Any:
    """What JSON can hold of the state. Its tensors and arrays are added to `tensors`."""
    match state:
        case np.generic():
            return state.item()
        case None | bool() | int() | float() | str():
            return state
        case Tensor():
            tensors[str(len(tensors))] = state
            return ["tensor", str(len(tensors) - 1)]
        case np.ndarray():
            return [
                "array",
                pack(torch.from_numpy(np.require(state, requirements=["C", "W"])), tensors),
            ]
        case Mapping():
            return ["dict", [pack(pair, tensors) for pair in state.items()]]
        case list() | tuple():
            kind = "list" if isinstance(state, list) else "tuple"
            return [kind, [pack(member, tensors) for member in state]]
    raise InputError(
        f"a learner's state_dict may hold tensors, arrays, numbers and text, in dicts and lists, "
        f"but not a {type(state).__name__}"
    )


def unpack(packed: Any, tensors: Mapping[str, Tensor]) -> Any:
    match packed:
        case ["tensor", key]:
            return tensors[key]
        case ["array", tensor]:
            return unpack(tensor, tensors).numpy()
        case [kind, members]:
            make = {"dict": dict, "list": list, "tuple": tuple}[kind]
            return make(unpack(member, tensors) for member in members)
    return packed
