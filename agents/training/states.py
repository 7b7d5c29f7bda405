"""A learner's state as JSON and tensors, so that opening a checkpoint runs no code."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gaps_env.checks import InputError


def pack(state: Any, tensors: dict[str, Tensor]) -> Any:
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
            return ["array", pack(torch.from_numpy(state.copy()), tensors)]
        case Mapping():
            return ["dict", [pack(pair, tensors) for pair in state.items()]]
        case list() | tuple():
            kind = "list" if isinstance(state, list) else "tuple"
            return [kind, [pack(one, tensors) for one in state]]
    raise InputError(
        f"a learner's state_dict may hold tensors, arrays, numbers and text, in dicts and lists, "
        f"but not a {type(state).__name__}"
    )


def unpack(packed: Any, tensors: Mapping[str, Tensor]) -> Any:
    match packed:
        case ["tensor", key]:
            return tensors[key].clone()
        case ["array", tensor]:
            return unpack(tensor, tensors).numpy()
        case [kind, members]:
            make = {"dict": dict, "list": list, "tuple": tuple}[kind]
            return make(unpack(one, tensors) for one in members)
    return packed
