"""The vector env's space of actions."""

from typing import Any

import numpy as np
from gymnasium.spaces import MultiDiscrete

from .checks import InputError


class BatchedActions(MultiDiscrete):
    """A `MultiDiscrete` of equal choices from 0, which samples under all its masks at once."""

    def sample(self, mask: Any = None, probability: Any = None) -> np.ndarray:
        """Draw an action for each env. A seed gives the same actions as in `MultiDiscrete`.

        Args:
            mask: Zeros and ones of shape `(num_envs, actions)`, as one array or as a tuple of
                rows. A row of zeros gives action 0. By default every action is allowed.
            probability: In place of a mask, a tuple with a `float64 (actions,)` distribution
                for each env. By default the allowed actions are equally likely.

        Returns:
            The actions, as `int64 (num_envs,)`.
        """
        if mask is None or probability is not None:
            return super().sample(mask, probability)
        allowed = self._check_mask(mask)
        envs, actions = np.divmod(np.flatnonzero(allowed), allowed.shape[1])
        counts = np.bincount(envs, minlength=len(allowed))
        has_choice = counts > 0
        firsts = counts.cumsum() - counts
        chosen = np.zeros(len(allowed), self.dtype)
        draws = self.np_random.integers(counts[has_choice])
        chosen[has_choice] = actions[firsts[has_choice] + draws]
        return chosen

    def _check_mask(self, mask: Any) -> np.ndarray:
        shape = (len(self.nvec), int(self.nvec[0]))
        wanted = f"mask must be zeros and ones of shape {shape}"
        try:
            mask = np.asarray(mask)
        except ValueError:
            raise InputError(f"{wanted}, but its rows differ in length") from None
        if mask.shape != shape:
            raise InputError(f"{wanted}, not of shape {mask.shape}")
        allowed = mask == 1
        if not (allowed | (mask == 0)).all():
            raise InputError(f"{wanted}, but it holds other values")
        return allowed
