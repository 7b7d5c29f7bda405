"""Sharing a batch between threads.

Torch's own threads share each operation, which gains little where operations are small. Here each
thread takes some of the rows through the whole network, forwards and backwards.
"""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn

Outputs = TypeVar("Outputs", bound=tuple[Tensor, ...])
_FEWEST_ROWS = 64  # that are worth waking a thread for


def in_shards(
    function: Callable[..., Outputs], network: nn.Module, threads: int, *batches: Any
) -> Outputs:
    """`function(*batches)`, whose rows must not depend on each other. A batch may be None.

    Gradients reach the weights of `network` alone, and are always summed in the same order.
    """
    rows = len(batches[0])
    count = min(threads, rows // _FEWEST_ROWS)
    if count <= 1:
        return function(*batches)
    cuts = (slice(rows * shard // count, rows * (shard + 1) // count) for shard in range(count))
    shards = [[None if batch is None else batch[cut] for batch in batches] for cut in cuts]
    keeps_graph = torch.is_grad_enabled()

    def run(shard: list[Any]) -> Outputs:
        with torch.set_grad_enabled(keeps_graph):  # each thread has a mode of its own
            return function(*shard)

    parts = _map(run, shards)
    return cast(
        Outputs, _Join.apply(parts, *(one for one in network.parameters() if one.requires_grad))
    )


class _Join(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, parts: list[tuple[Tensor, ...]], *weights: Tensor) -> Any:
        context.parts, context.weights = parts, weights
        return tuple(map(torch.cat, zip(*parts, strict=True)))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Any:
        sizes = [len(part[0]) for part in context.parts]
        shares = list(zip(*(gradient.split(sizes) for gradient in gradients), strict=True))

        def run(shard: int) -> tuple[Tensor, ...]:
            pairs = zip(context.parts[shard], shares[shard], strict=True)
            outputs, own = zip(*(pair for pair in pairs if pair[0].requires_grad), strict=True)
            return torch.autograd.grad(outputs, context.weights, own, materialize_grads=True)

        by_weight = zip(*_map(run, range(len(sizes))), strict=True)
        return None, *(functools.reduce(torch.add, terms) for terms in by_weight)


def _map(function: Callable[[Any], Any], shards: Sequence[Any]) -> list[Any]:
    helpers = _helpers(len(shards) - 1, os.getpid())
    others = [helpers.submit(function, shard) for shard in shards[1:]]
    return [function(shards[0]), *(other.result() for other in others)]


@functools.cache
def _helpers(count: int, process: int) -> ThreadPoolExecutor:
    """Threads do not survive a fork, so each process has its own."""
    return ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,))
