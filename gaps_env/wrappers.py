"""Wrappers for libraries that read the mask from the observation."""

from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import DTypeLike

from .checks import InputError


class MaskInObservation(gymnasium.ObservationWrapper, gymnasium.utils.RecordConstructorArgs):
    """Put the action mask into the observation, which becomes a dict of two entries.

    Args:
        env: A single env of Gaps, which may be wrapped. Vector envs are not supported.
        observation_key: The key of the env's own observation.
        mask_key: The key of the mask, which has the shape `(actions,)`.
        mask_dtype: The dtype of that mask.

    Examples:
        >>> import gymnasium as gym
        >>> from gaps_env import MaskInObservation
        >>> observation, info = MaskInObservation(gym.make("Gaps-v1")).reset(seed=0)
        >>> observation["observation"].shape, observation["action_mask"].shape
        ((19, 4, 13), (65,))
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
        """Join an observation and the present mask.

        Args:
            observation: What the wrapped env returned.

        Returns:
            A dict of the two, under `observation_key` and `mask_key`.
        """
        return {
            self._observation_key: observation,
            self._mask_key: self.action_masks().astype(self._dtype),
        }

    def action_masks(self) -> np.ndarray:
        """Return the present mask as `int8 (actions,)`, whatever `mask_dtype` is."""
        return self.env.get_wrapper_attr("action_masks")()
