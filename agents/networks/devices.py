"""Where torch computes, and on how many CPU threads.

Its own threads spin while they wait for each other, so one busy core can all but stop them.
Our networks are too small to gain from them, and a run has a process on each core instead.
"""

import functools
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


def learning_precision(network: torch.nn.Module, device: torch.device) -> torch.autocast:
    """bfloat16 for a network that asks for it, on a CPU that has instructions for it."""
    is_wanted = getattr(network, "learns_in_bfloat16", False) and device.type == "cpu"
    return torch.autocast("cpu", torch.bfloat16, enabled=is_wanted and _has_bfloat16())


@functools.cache
def _has_bfloat16() -> bool:
    knows = hasattr(torch.cpu, "get_capabilities")  # older versions of torch do not
    return knows and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def keep_freed_memory() -> None:
    """Once glibc has freed a large block, it stops handing smaller ones back to the system.

    Getting them again, page by page, can take as long as the network's arithmetic.
    """
    torch.empty(2**25 - 2**16, dtype=torch.uint8)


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
