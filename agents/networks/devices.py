"""Where torch computes, and on how many CPU threads.

Its threads spin while they wait for each other, so one busy core can all but stop them.
Our networks are too small to gain from a second thread, so they use one unless told otherwise.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gaps_env.checks import InputError


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def choose_device(name: str) -> torch.device:
    """As in SB3, `auto` takes a GPU if there is one, and `cuda` falls back to the CPU."""
    try:
        device = torch.device("cuda" if name == "auto" else name)
        if device.type == "cuda" and not torch.cuda.is_available():
            if name != "auto":
                warnings.warn("CUDA is not available, so the CPU is used", stacklevel=2)
            return torch.device("cpu")
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(
            f"device {name!r} cannot be used; give auto, cpu, cuda or cuda:N"
        ) from None
    return device
