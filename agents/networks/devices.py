"""Where torch computes, on how many CPU threads, and with which random numbers."""

import random
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from gaps_env import InputError

_generators_in_use = threading.RLock()


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def repeatable_threads(count: int) -> Iterator[None]:
    """Unless told not to, some of torch's operations add up in the order that threads arrive."""
    mode = torch.get_deterministic_debug_mode()
    memory: Any = torch.utils.deterministic
    fills_memory = memory.fill_uninitialized_memory
    if count > 1 and not mode:
        torch.set_deterministic_debug_mode("warn")
        memory.fill_uninitialized_memory = False  # That costs time, and finds only bugs.
    try:
        with torch_threads(count):
            yield
    finally:
        torch.set_deterministic_debug_mode(mode)
        memory.fill_uninitialized_memory = fills_memory


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Lend the global generators to a user's network or loss, and give them back as they were."""
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    with _generators_in_use, torch.random.fork_rng(gpus):
        of_python, of_numpy = random.getstate(), np.random.get_state()
        try:
            random.seed(seed)
            np.random.seed(seed)
            torch.default_generator.manual_seed(seed)
            if gpus:
                torch.cuda.manual_seed_all(seed)
            yield
        finally:
            random.setstate(of_python)
            np.random.set_state(of_numpy)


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
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"device {name!r} cannot be used, so give another, such as cpu: {cause}"
        ) from error
    return device
