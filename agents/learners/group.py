"""The processes that train one run, over the collectives of `torch.distributed`."""

import atexit
import functools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from gaps_env import InputError

Result = TypeVar("Result")

DIED = "a training process died, perhaps out of memory; the last checkpoint stays"
PATIENCE = timedelta(days=7)  # `on_update` may take any time, and the launcher sees a death.
_FAILURE = "a failure"
_AWAKE_SECONDS = 0.02
_give_way = getattr(os, "sched_yield", lambda: time.sleep(0))


class Group:
    """Every process must make the same calls, in the same order. Alone, they change nothing.

    Before any numbers travel, each process says which call it has come to. So calls that do not
    match give an error, where gloo would abort or wait for ever.
    """

    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank = rank
        self.size = size
        self._has_failed = False

    def share(self, count: int) -> slice:
        """This process's part of `count` things."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """An error in one process is raised in all, without waiting for a socket to close."""
        self._has_failed = False
        try:
            yield
        except Exception as error:
            if not self._has_failed:
                is_mistake = isinstance(error, InputError)
                message = str(error) if is_mistake else f"{type(error).__name__}: {error}"
                with suppress(InputError, ChildProcessError):
                    self.all_gather(_FAILURE, (is_mistake, message))
            raise
        self.all_gather("the end of the run")

    def all_gather(self, call: str, value: Any = None) -> list[Any]:
        """Everyone's small `value`, by rank. `call` names the place that all must reach."""
        if self.size == 1:
            return [value]
        gathered: list[Any] = [None] * self.size
        with self._noting_a_death():
            _wait_for(distributed.barrier(_gloo(), async_op=True))
            distributed.all_gather_object(gathered, (call, value), _gloo())
        calls, values = zip(*gathered, strict=True)
        if _FAILURE in calls or len(set(calls)) > 1:
            self._has_failed = True
            raise _error_of(calls, values)
        return list(values)

    def gather(self, call: str, value: Any) -> list[Any]:
        """Everyone's `value`, which may be large. Only the first process gets them."""
        self.all_gather(call)
        values = [value] * self.size
        if self.size > 1:
            with self._noting_a_death():
                distributed.gather_object(value, values if self.rank == 0 else None, 0, _gloo())
        return values

    def from_first(self, call: str, work: Callable[[], Result]) -> Result:
        """What `work` returns in the first process, which alone does it."""
        box: list[Any] = [work() if self.rank == 0 else None]
        self.all_gather(call)
        if self.size > 1:
            with self._noting_a_death():
                distributed.broadcast_object_list(box, 0, _gloo())
        return box[0]

    def all_reduce(self, tensor: Tensor) -> Tensor:
        """Replace a tensor by the sum of everyone's."""
        if self.size > 1:
            self.all_gather(f"all_reduce of {tensor.dtype} {list(tensor.shape)}")
            self._exchange([tensor], distributed.all_reduce)
        return tensor

    def average_gradients(self, parameters: Sequence[Tensor]) -> None:
        """A parameter that got a gradient in no process keeps none, as in a single process."""
        if self.size == 1:
            return
        own = [parameter.grad is not None for parameter in parameters]
        everyones = self.all_gather(f"step on {len(parameters)} tensors", own)
        gradients = []
        for parameter, *has_gradient in zip(parameters, *everyones, strict=True):
            if any(has_gradient):
                if parameter.grad is None:
                    parameter.grad = torch.zeros_like(parameter)
                gradients.append(parameter.grad.div_(self.size))
        self._exchange(gradients, distributed.all_reduce)

    def copy_from_first(self, tensors: Sequence[Tensor]) -> None:
        """Give every process the first one's values, as DDP does with weights and buffers."""
        if self.size > 1:
            self.all_gather(f"a copy of {sum(map(torch.numel, tensors))} weights")
            self._exchange(tensors, functools.partial(distributed.broadcast, src=0))

    @torch.no_grad()
    def _exchange(self, tensors: Sequence[Tensor], collective: Callable[..., Any]) -> None:
        """Tensors of one dtype travel as one copy on the CPU, whatever their layout and device."""
        for dtype in dict.fromkeys(tensor.dtype for tensor in tensors):
            alike = [tensor for tensor in tensors if tensor.dtype == dtype]
            flat = torch.cat([tensor.reshape(-1).cpu() for tensor in alike])
            with self._noting_a_death():
                _wait_for(collective(flat, group=_gloo(), async_op=True))
            parts = flat.split([tensor.numel() for tensor in alike])
            for tensor, part in zip(alike, parts, strict=True):
                tensor.copy_(part.view(tensor.shape))

    @contextmanager
    def _noting_a_death(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            self._has_failed = True
            raise ChildProcessError(DIED) from error


@functools.cache
def _gloo() -> Any:
    """A process group of our own, apart from the user's collectives.

    Nothing else refers to it, so its threads end before Python does. They would abort it otherwise.
    """
    atexit.register(_gloo.cache_clear)
    atexit.register(lambda: distributed.is_initialized() and distributed.destroy_process_group())
    return distributed.new_group(backend="gloo", timeout=PATIENCE)


def _error_of(calls: Sequence[str], values: Sequence[Any]) -> Exception:
    if _FAILURE in calls:
        rank = calls.index(_FAILURE)
        is_mistake, message = values[rank]
        if is_mistake:
            return InputError(message)
        return ChildProcessError(f"process {rank} failed with {message}")
    other = next(rank for rank, call in enumerate(calls) if call != calls[0])
    return InputError(
        f"process 0 has come to {calls[0]}, but process {other} to {calls[other]}. "
        "All must call step and all_reduce equally often"
    )


def _wait_for(work: Any) -> None:
    """Torch's own wait is deaf to signals, and a process that sleeps is slow to wake."""
    awake_until = time.perf_counter() + _AWAKE_SECONDS
    while not work.is_completed():
        if time.perf_counter() < awake_until:
            _give_way()
        else:
            time.sleep(0.001)
    work.wait()
