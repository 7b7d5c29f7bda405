"""Agents, a solver and an evaluator for Gaps. Torch loads only where a network is used."""

import lazy_loader

# The names are listed in __init__.pyi. Each is imported on first use, so `--help` needs no Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
