"""The graph network's compiled pass, as a step of torch."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gaps_env.compiled import map_on_threads

from ..wires.graph_kernel import graph_arrays
from .graph_backward import add_gradients
from .graph_forward import write_values
from .lanes import LANES

_BOARD = (1 + 52 + 3) * LANES  # floats for none, the cells, and the rest of the last tile of four
_BOARDS_A_THREAD = 200  # Fewer take less time than waking a thread does.


class Pooled(NamedTuple):
    """What the head reads of each board."""

    sums: Tensor  # over its cells
    rows: Tensor  # as in `Graph`
    live_gaps: Tensor


def compiled_pass(planes: Tensor, weights: Sequence[Tensor]) -> tuple[Tensor, Pooled] | None:
    """The values, with no gradient, and what they came from. Planes of no position give None."""
    flat, batch = planes.flatten(2).contiguous().numpy(), len(planes)
    values, sums = np.empty(batch, np.float32), np.zeros((batch, 2 * LANES), np.float32)
    out = values, sums, np.empty((batch, 4), np.int32), np.empty(batch, np.int32)
    arrays = _arrays(*weights)

    def write(boards: slice) -> bool:
        own_out = tuple(array[boards] for array in out)
        graph = graph_arrays(1, flat.shape[2])
        return write_values(flat[boards], arrays, graph, (*own_out, *_scratch(2)))

    if not all(map_on_threads(write, batch, _threads_for(batch))):
        return None
    pooled = Pooled(*map(torch.from_numpy, out[1:]))
    if torch.is_grad_enabled():
        pooled = pooled._replace(sums=_WithGradients.apply(sums, flat, *weights[:3]))
    return torch.from_numpy(values), pooled


class _WithGradients(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, sums: np.ndarray, planes: np.ndarray, *weights: Tensor) -> Tensor:
        context.save_for_backward(*weights)
        context.planes = planes
        return torch.from_numpy(sums)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, of_sums: Tensor) -> Any:
        planes = context.planes
        weights = _, mixes, matrices = context.saved_tensors
        arrays = _arrays(*weights, matrices.mT)

        def gradients_of(boards: slice) -> list[Tensor]:
            gradients = [tensor.new_zeros(tensor.shape) for tensor in weights]
            work = *_arrays(of_sums[boards], *gradients), *_scratch(3, len(mixes) + 2)
            add_gradients(planes[boards], arrays, graph_arrays(1, planes.shape[2]), work)
            return gradients

        parts = map_on_threads(gradients_of, len(planes), _threads_for(len(planes)))
        return None, None, *(reduce(torch.add, terms) for terms in zip(*parts, strict=True))


def _threads_for(boards: int) -> int:
    return min(torch.get_num_threads(), 1 + boards // _BOARDS_A_THREAD)


def _arrays(*tensors: Tensor) -> tuple[np.ndarray, ...]:
    """Torch's memory begins at a line of the cache, and NumPy's does not."""
    return tuple(tensor.detach().contiguous().numpy() for tensor in tensors)


def _scratch(*boards: int) -> np.ndarray:
    return torch.zeros(*boards, _BOARD, dtype=torch.float32).numpy()
