"""`load_model` and `save_model`, which name the missing extra before they import torch."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gaps_env.checks import check_keys
from gaps_env.extras import require_extra

from ..settings import OUR_SETTINGS, Settings

if TYPE_CHECKING:
    from sb3_contrib import MaskablePPO
    from torch import nn


def load_model(source: str | Path = "ppo", env: Any = None, **options: Any) -> "MaskablePPO":
    """Load stored weights as an sb3-contrib model, which can predict and go on learning.

    Args:
        source: A shipped network's name, a run's folder or a weights file.
        env: The env to learn in, from `gym.make` or as an SB3 `VecEnv`. By default a `GapsVecEnv`
            with the stored settings.
        **options: Settings of PPO that replace the stored ones, such as `learning_rate`. If the run
            had a network or a reward of your own, give it again as `network` or `reward`.

    Returns:
        The model. Pass `action_masks` to its `predict`.
    """
    require_extra("train")
    from ..networks.storage import load_policy
    from .model import model_of

    return model_of(load_policy(source), env, **options)


def save_model(
    model: "MaskablePPO | nn.Module", path: str | os.PathLike[str], **settings: Any
) -> None:
    """Write weights to a file that `load`, `load_model` and the commands read.

    Args:
        model: A model from `load_model`, or a network as a torch module.
        path: The file to write, such as `"mine.safetensors"`.
        **settings: For a network, the `rules` and every keyword that it was built with, such as
            `ticks=4`. A model takes none.

    Raises:
        InputError: If the network that these settings rebuild gives other outputs.
    """
    require_extra("train")
    from torch import nn

    if isinstance(model, nn.Module):
        from ..networks.building import store_network

        kind = OUR_SETTINGS.get(settings.get("algorithm", "ppo"), Settings)
        return store_network(model, Path(path), kind, **settings)
    from .model import store_model

    check_keys("option for a model:", settings, ())
    return store_model(model, Path(path))
