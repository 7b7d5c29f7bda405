"""What lets Gymnasium and Minari rebuild an env."""

from collections import UserList
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from .batching.batch import HasStarts
from .deals import deals_as_text


class _SharedList(list[Any]):
    """Every wrapper makes a deep copy of the spec, which takes seconds for many `deals`."""

    def __deepcopy__(self, memo: Any) -> "_SharedList":
        return self


class _SharedArray(UserList[Any]):
    """An array that reads as nested lists, which take ten times its memory and so are made late."""

    def __init__(self, array: Any) -> None:
        self._array = np.asarray(array)

    @cached_property
    def data(self) -> list[Any]:  # type: ignore[override]
        return self._array.tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._array, dtype)

    def __deepcopy__(self, memo: Any) -> Any:
        # A wrapper copies the whole spec. `to_json` copies each value alone, and needs a true list.
        return self if memo else self._array.tolist()


def _as_json_data(value: Any) -> Any:
    """A keyword's value in a form that JSON can hold, and that means the same to the env."""
    if type(value) in (int, _SharedArray, _SharedList):
        return value
    if isinstance(value, range):
        return deals_as_text(value)
    if isinstance(value, np.ndarray) and value.ndim:
        return _SharedList(value.tolist())
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return _SharedList(map(_as_json_data, value))
    if isinstance(value, Mapping):
        return {key: _as_json_data(entry) for key, entry in value.items()}
    if isinstance(value, Enum):
        return value.value
    return value.item() if isinstance(value, np.ndarray | np.generic) else value


class PortableSpec(HasStarts):
    """Keeps the keywords in `spec` fit for `EnvSpec.to_json`, which knows no range or array."""

    _spec: Any = None

    @property
    def spec(self) -> Any:
        return self._spec

    @spec.setter
    def spec(self, spec: Any) -> None:
        if spec is not None:
            # Up to 0.4.0, a stored spec named `stop_loops` only if loops were stopped.
            if "stop_loops" not in spec.kwargs and not self._batch.started:
                self._batch.allow_loops()
            keywords = dict(spec.kwargs)
            if keywords.get("starts") is not None and len(self._batch.starts):
                keywords["starts"] = _SharedArray(self._batch.starts)  # No one writes to this copy.
            spec = replace(spec, kwargs=_as_json_data(keywords))
        self._spec = spec


def first_seed(env: Any) -> int:
    """For a first reset with no seed. It is the env's `np_random_seed`, so it can be repeated."""
    seed = env.np_random_seed  # -1 if the user has set the generator
    return seed if seed >= 0 else int(env.np_random.integers(2**63))
