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
    """The shipped policy or a run's, as an sb3-contrib model that can predict and go on learning.

    `env` defaults to a native one with the run's settings. `network` and `reward` name your own,
    and the other options replace settings of the run.
    """
    require_extra("train")
    from ..networks.storage import load_policy
    from .model import model_of

    return model_of(load_policy(source), env, **options)


def save_model(
    model: "MaskablePPO | nn.Module", path: str | os.PathLike[str], **settings: Any
) -> None:
    """Write a model from `load_model`, or a bare network, to a file that both loaders read.

    For a network of your own, `settings` are the `rules` and the keywords that rebuild it, such as
    `ticks=4`. It is refused if the rebuilt network gives other outputs.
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
