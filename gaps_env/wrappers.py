"""Wrappers for libraries that read the mask from the observation."""

from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import DTypeLike

from .checks import InputError


class MaskInObservation(gymnasium.ObservationWrapper, gymnasium.utils.RecordConstructorArgs):
    """Makes each observation `{observation_key: observation, mask_key: mask}`.

    The mask is `int8` unless `mask_dtype` says otherwise.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        observation_key: str = "observation",
        mask_key: str = "action_mask",
        mask_dtype: DTypeLike = "int8",
    ) -> None:
        if observation_key == mask_key:
            raise InputError(f"observation_key and mask_key are both {mask_key!r}")
        self._dtype = cast(Any, np.dtype(mask_dtype))
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, observation_key=observation_key, mask_key=mask_key, mask_dtype=self._dtype.name
        )
        gymnasium.ObservationWrapper.__init__(self, env)
        self._observation_key, self._mask_key = observation_key, mask_key
        mask_space = spaces.Box(
            0, 1, (int(cast(spaces.Discrete, env.action_space).n),), self._dtype
        )
        self.observation_space = spaces.Dict(
            {observation_key: env.observation_space, mask_key: mask_space}
        )

    def observation(self, observation: Any) -> dict[str, Any]:
        """The observation and the present mask, as a dict."""
        return {
            self._observation_key: observation,
            self._mask_key: self.action_masks().astype(self._dtype),
        }

    def action_masks(self) -> np.ndarray:
        """`int8 (actions,)`, whatever `mask_dtype` is."""
        return self.env.get_wrapper_attr("action_masks")()
