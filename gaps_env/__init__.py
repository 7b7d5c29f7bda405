"""Gaps (Montana) solitaire for reinforcement learning. Importing this registers the envs."""

import lazy_loader

from . import ids

__version__ = "0.5.0"

# The names are listed in __init__.pyi. Each is imported on first use, because most load Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

ids.register()
