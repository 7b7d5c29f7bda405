"""Any SB3 model as a policy, with its masks, its normalisation, its memory and seeded samples."""

import copy
import inspect
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from gymnasium import spaces

from gaps_env import InputError
from gaps_env.compiled import observation_space
from gaps_env.options import EnvOptions

from ..core.baselines import pick

_FOR_LEARNING = (
    "env",
    "replay_buffer",
    "rollout_buffer",
    "_logger",
    "_last_obs",
    "_last_original_obs",
)


class Predictor:
    def __init__(self, model: Any, options: EnvOptions, deterministic: bool) -> None:
        self._model, self._deterministic = model, deterministic
        self._takes_masks = "action_masks" in inspect.signature(model.predict).parameters
        given = observation_space(options)
        wanted, self._keys = getattr(model, "observation_space", given), []
        if isinstance(wanted, spaces.Dict):
            self._keys = _observation_and_mask_keys(wanted, model)
            wanted = wanted[self._keys[0]]
        is_ours = hasattr(model, "settings")  # those take planes and cards alike
        if wanted.shape not in (given.shape, (given.low.size,)) and not is_ours:
            raise InputError(_why_it_does_not_fit(wanted.shape or (), given.shape))
        self._is_flat = wanted.shape == (given.low.size,)
        if self._normaliser is None and _learned_from_normalised(model, self._keys, options):
            raise InputError(
                "this model was trained behind VecNormalize, but lacks the statistics. To attach "
                "them, load it with env=VecNormalize.load(path, envs)"
            )
        if isinstance(wanted, spaces.Box) and not is_ours and _is_rescaled(wanted, given):
            raise InputError(
                "this model was trained behind a wrapper that changes observations, such as "
                "NormalizeObservation. Give as_agent a function that changes them alike, with "
                "the wrapper's statistics, and then calls the model's predict"
            )

    @property
    def _normaliser(self) -> Any:
        return getattr(self._model, "get_vec_normalize_env", lambda: None)()

    def __getstate__(self) -> dict[str, Any]:
        """Only what predicts travels to workers."""
        model = self._model
        if hasattr(model, "_excluded_save_params"):
            model = copy.copy(model)
            vars(model).update({name: None for name in _FOR_LEARNING if name in vars(model)})
            model.policy = copy.copy(model.policy)
            model.policy.optimizer = None
        return vars(self) | {"_model": model}

    def forget(self, games: int) -> None:
        self._games, self._memory = games, list[np.ndarray]()

    def __call__(
        self, seen: np.ndarray, masks: np.ndarray, games: np.ndarray, fractions: np.ndarray
    ) -> Any:
        """`fractions` are the games' own random numbers, so a sample depends on its game alone."""
        if self._deterministic:
            return self._predict(seen, masks, games, deterministic=True)
        if choices := getattr(getattr(self._model, "policy", None), "action_dist", None):
            self._predict(seen, masks, games, deterministic=True)  # leaves its distribution there
            return pick(choices.distribution.probs.cpu().numpy(), fractions)
        actions = []
        with _generators_kept(self._model) as seeders:
            for row, fraction in enumerate(fractions):
                for seed in seeders:
                    seed(int(fraction * 2**32))
                only = slice(row, row + 1)
                actions.append(
                    self._predict(seen[only], masks[only], games[only], deterministic=False)
                )
        return np.concatenate(actions)

    def _predict(self, seen: Any, masks: np.ndarray, games: np.ndarray, deterministic: bool) -> Any:
        seen = seen.reshape(len(seen), -1) if self._is_flat else seen
        if self._keys:
            seen = dict(zip(self._keys, (seen, masks), strict=True))
        if normaliser := self._normaliser:
            seen = normaliser.normalize_obs(seen)
        actions, state = self._model.predict(
            seen,
            state=tuple(part[:, games] for part in self._memory) or None,
            deterministic=deterministic,
            **({"action_masks": masks} if self._takes_masks else {}),
        )
        if state is not None:  # a recurrent model's is (layers, games, units), and starts at zero
            self._memory = self._memory or [
                np.zeros((len(part), self._games, part.shape[2]), part.dtype) for part in state
            ]
            for kept, part in zip(self._memory, state, strict=True):
                kept[:, games] = part
        return actions


def _observation_and_mask_keys(space: spaces.Dict, model: Any) -> list[str]:
    """Whatever `MaskInObservation` was told to call them."""
    shape = (getattr(getattr(model, "action_space", None), "n", None),)
    keys = sorted(space, key=lambda key: (space[key].shape == shape, key == "action_mask"))
    if len(keys) != 2:
        raise InputError(
            f"the model takes {', '.join(space)}; an env gives only an observation and its mask"
        )
    return keys


def _why_it_does_not_fit(wanted: tuple[int, ...], given: tuple[int, ...]) -> str:
    frames, left_over = divmod(int(np.prod(wanted)), int(np.prod(given)))
    advice = "give as_agent the id and keywords that it was trained with"
    if frames > 1 and not left_over:
        advice = (
            f"it seems to stack {frames} frames, as behind VecFrameStack, which as_agent does not "
            "do. One observation holds the whole position, so train it on single ones. "
            f"Otherwise, {advice}"
        )
    return f"the model takes observations of shape {wanted}, but this env gives {given}; {advice}"


def _is_rescaled(wanted: spaces.Box, given: spaces.Box) -> bool:
    """Such a wrapper gives the space other bounds."""
    bounds = (wanted.low, given.low), (wanted.high, given.high)
    return not all(np.array_equal(bound.ravel(), other.ravel()) for bound, other in bounds)


def _learned_from_normalised(model: Any, keys: list[str], options: EnvOptions) -> bool:
    """Off-policy models keep an original even without `VecNormalize`, so the numbers decide."""
    last = getattr(model, "_last_obs", None)
    if last is None or getattr(model, "_last_original_obs", None) is None:
        return False
    last = last[keys[0]] if keys else last
    flags = last[:, :5] if options.observation == "features" else last  # whole numbers, when raw
    return bool((flags % 1).any())


@contextmanager
def _generators_kept(model: Any) -> Iterator[list[Any]]:
    """Functions that seed all that a model may draw from. The caller's generators come back."""
    seeders: list[Any] = [random.seed, np.random.seed]
    with ExitStack() as afterwards:
        afterwards.callback(random.setstate, random.getstate())
        afterwards.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            afterwards.enter_context(torch.random.fork_rng([]))
            seeders.append(torch.default_generator.manual_seed)
        if isinstance(space := getattr(model, "action_space", None), spaces.Space):
            afterwards.callback(setattr, model, "action_space", space)
            model.action_space = copy.copy(space)
            seeders.append(model.action_space.seed)
        yield seeders
