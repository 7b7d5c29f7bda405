"""What lets Gymnasium and Minari rebuild an env."""

from dataclasses import replace
from typing import Any

from .options import as_json_data


class PortableSpec:
    """Keeps the keywords in `spec` fit for `EnvSpec.to_json`, which knows no range or array."""

    _spec: Any = None

    @property
    def spec(self) -> Any:
        return self._spec

    @spec.setter
    def spec(self, spec: Any) -> None:
        if spec is not None:
            spec = replace(spec, kwargs={k: as_json_data(v) for k, v in spec.kwargs.items()})
        self._spec = spec


def first_seed(env: Any) -> int:
    """For a first reset with no seed. It is the env's `np_random_seed`, so it can be repeated."""
    seed = env.np_random_seed  # -1 if the user has set the generator
    return seed if seed >= 0 else int(env.np_random.integers(2**63))
