"""Gaps (Montana) solitaire for reinforcement learning. Importing this registers the envs."""

import gymnasium
import lazy_loader

__version__ = "0.2.0"

# The names are listed in __init__.pyi. Each is imported on first use, because most load Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

gymnasium.register(
    "Gaps-v0",
    entry_point="gaps_env.env:GapsEnv",
    vector_entry_point="gaps_env.vector:GapsVectorEnv",
    max_episode_steps=1000,
)
