"""The processes that train one run, over a process group of `torch.distributed`."""

import os
import pickle
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

DIED = "a training process died, perhaps out of memory"
_AWAKE_SECONDS = 0.02
_give_way = getattr(os, "sched_yield", lambda: time.sleep(0))


class Group:
    """Every process must make the same calls, in the same order. Alone, they change nothing."""

    def __init__(self, rank: int = 0, size: int = 1, backend: Any = None) -> None:
        self.rank = rank
        self.size = size
        self.backend = backend
        self.is_in_step = True  # false while, or since, the leader's last order is unfinished

    def share(self, count: int) -> slice:
        """This process's part of `count` things."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def all_reduce(self, tensor: Tensor) -> Tensor:
        """Replace a tensor by the sum of everyone's."""
        if self.size > 1:
            _complete(lambda: self.backend.allreduce([tensor]))
        return tensor

    def broadcast(self, thing: Any = None) -> Any:
        """The object that the first process gives."""
        if self.size == 1:
            return thing
        is_root = self.rank == 0
        pickled = bytearray(pickle.dumps(thing) if is_root else b"")
        length = torch.tensor([len(pickled)])
        _complete(lambda: self.backend.broadcast(length, 0))
        pickled = pickled or bytearray(int(length))
        _complete(lambda: self.backend.broadcast(torch.frombuffer(pickled, dtype=torch.uint8), 0))
        return thing if is_root else pickle.loads(pickled)

    def all_gather(self, thing: Any) -> list[Any]:
        """Everyone's object, by rank."""
        if self.size == 1:
            return [thing]
        own = torch.frombuffer(bytearray(pickle.dumps(thing)), dtype=torch.uint8)
        lengths = torch.zeros(self.size, dtype=torch.int64)
        lengths[self.rank] = len(own)
        rows = torch.zeros(self.size, int(self.all_reduce(lengths).max()), dtype=torch.uint8)
        rows[self.rank, : len(own)] = own
        return [pickle.loads(row.tobytes()) for row in self.all_reduce(rows).numpy()]


def _complete(start: Callable[[], Any]) -> None:
    """Torch's own wait is deaf to signals. And a process that sleeps is slow to wake."""
    try:
        work = start()
        awake_until = time.perf_counter() + _AWAKE_SECONDS
        while not work.is_completed():
            if time.perf_counter() < awake_until:
                _give_way()
            else:
                time.sleep(0.001)
        work.wait()
    except RuntimeError as error:
        raise ChildProcessError(DIED) from error
