"""What lets Gymnasium and Minari rebuild an env."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum
from typing import Any

import numpy as np

from .batching.batch import HasStarts
from .deals import deals_as_text


class _SharedList(list[Any]):
    """Every wrapper makes a deep copy of the spec, which takes seconds for many `starts`."""

    def __deepcopy__(self, memo: Any) -> "_SharedList":
        return self


def _as_json_data(value: Any) -> Any:
    """A keyword's value in a form that JSON can hold, and that means the same to the env."""
    if isinstance(value, range):
        return deals_as_text(value)
    if isinstance(value, np.ndarray) and value.ndim:
        return _SharedList(value.tolist())
    if isinstance(value, Sequence) and not isinstance(value, str | bytes | _SharedList):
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
            spec = replace(spec, kwargs=_as_json_data(spec.kwargs))
        self._spec = spec


def first_seed(env: Any) -> int:
    """For a first reset with no seed. It is the env's `np_random_seed`, so it can be repeated."""
    seed = env.np_random_seed  # -1 if the user has set the generator
    return seed if seed >= 0 else int(env.np_random.integers(2**63))
