"""Agents, a solver and an evaluator for Gaps. Torch loads only where a network is used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _moved  # noqa: F401

if TYPE_CHECKING:
    from .evaluation.play import Results, evaluate
    from .interface import Agent, BatchedAgent, Turns
    from .loading import load, load_model, save_model
    from .solver.solving import Solution, solve

__all__ = [
    "Agent",
    "BatchedAgent",
    "Results",
    "Solution",
    "Turns",
    "evaluate",
    "load",
    "load_model",
    "save_model",
    "solve",
]

# Imported on first use, so that `gaps --help` needs no Numba.
_MODULE_OF = {
    "Agent": ".interface",
    "BatchedAgent": ".interface",
    "Turns": ".interface",
    "Results": ".evaluation.play",
    "evaluate": ".evaluation.play",
    "Solution": ".solver.solving",
    "solve": ".solver.solving",
    "load": ".loading",
    "load_model": ".loading",
    "save_model": ".loading",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
