"""Linear layers that gather their inputs, add a bias and rectify, in one compiled pass.

On small layers, torch spends as long moving memory as multiplying. The fused layers compute the
same function, but call no hooks and have only first derivatives, so they work only on request.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .compiled import products
from .compiled.lanes import LANES
from .wires.wiring import follow

_WIDEST = 192  # beyond it, torch's products are faster
_NOTHING = np.empty((0, 0), np.float32)
_is_requested = ContextVar("is_requested", default=False)


@contextmanager
def fused_layers() -> Iterator[None]:
    """Within this, our networks fuse what they can: `float32` layers on the CPU."""
    token = _is_requested.set(True)
    try:
        yield
    finally:
        _is_requested.reset(token)


def can_fuse(width: int) -> bool:
    return width % LANES == 0 and width <= _WIDEST


def fuses(weights: Tensor, width: int) -> bool:
    is_wanted = _is_requested.get() and not torch.is_autocast_enabled("cpu")
    return is_wanted and can_fuse(width) and weights.is_cpu and weights.dtype == torch.float32


def is_fused(layer: nn.Module) -> bool:
    return isinstance(layer, nn.Linear) and fuses(layer.weight, layer.out_features)


def rectified(
    layer: Any,
    inputs: Tensor,
    taps: Tensor | None = None,
    context: tuple[Tensor, Tensor] | None = None,
    residual: bool = False,
) -> Tensor:
    """`relu(layer(inputs))`, plus the inputs if it is `residual`. Nothing checks the indices.

    With `taps`, each row reads several rows of the inputs, side by side. A `context` is a table,
    and for each row the index of the entry that is added before the ReLU.
    """
    if not is_fused(layer) or (inputs.requires_grad and inputs.shape[1] % LANES):
        sums = layer(inputs if taps is None else follow(inputs, taps).flatten(1))
        out = (sums if context is None else sums + follow(*context)).relu_()
        return inputs + out if residual else out
    ends = np.arange(inputs.shape[0], dtype=np.int32)[:, None] if taps is None else _indices(taps)
    table, picks = None, np.empty((len(ends), 0), np.int32)
    if context is not None:
        table, picks = context[0], _indices(context[1])[:, None]
    return _fused(_Indices(ends, picks, residual), inputs, layer.weight, layer.bias, table)


def rectified_sums(table: Tensor, picks: Tensor) -> Tensor:
    if not fuses(table, table.shape[1]):
        return follow(table, picks).sum(1).relu_()
    indices = _Indices(np.empty((len(picks), 0), np.int32), _indices(picks), False)
    return _fused(indices, None, table.new_empty(table.shape[1], 0), None, table)


class _Indices(NamedTuple):
    taps: np.ndarray
    picks: np.ndarray
    is_residual: bool


def _fused(indices: _Indices, *tensors: Tensor | None) -> Tensor:
    """The tensors are the inputs, the weight, the bias and the table."""
    if torch.is_grad_enabled():
        return _Fused.apply(indices, *tensors)
    return torch.from_numpy(_forward(indices, *tensors)[1])


def _forward(indices: _Indices, *tensors: Tensor | None) -> tuple[np.ndarray, np.ndarray]:
    """What the ReLU gives, and the result."""
    (taps, picks, is_residual), (inputs, weight, bias, table) = indices, map(_floats, tensors)
    width, length = weight.shape
    assert (length, len(picks)) == (taps.shape[1] * inputs.shape[1], len(taps))
    assert not is_residual or inputs.shape == (len(taps), width)
    bias = bias if bias.size else np.zeros(width, np.float32)
    strips, out = _empty(width // LANES, length, LANES), _empty(len(taps), width)
    residual = _empty(len(taps), width) if is_residual else _NOTHING
    products.forward((inputs, taps, weight, bias, table, picks, strips, out, residual))
    return out, residual if is_residual else out


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, indices: _Indices, *tensors: Tensor | None) -> Tensor:
        out, result = map(torch.from_numpy, _forward(indices, *tensors))
        context.save_for_backward(*tensors, out if indices.is_residual else result)
        context.indices = indices
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        taps, picks, is_residual = context.indices
        inputs, weight, _, table, out = map(_floats, context.saved_tensors)
        is_needed, of_out = context.needs_input_grad[1:], _floats(gradient)
        of_inputs = _empty(*inputs.shape) if is_needed[0] else _NOTHING
        of_matrix, of_bias, of_table = (
            _empty(*weight.T.shape),
            _empty(len(weight)),
            _empty(*table.shape),
        )
        of_inputs[:] = of_out if is_residual and is_needed[0] else 0
        of_matrix[:] = of_bias[:] = of_table[:] = 0
        of_sums = _empty(products.CHUNK, len(weight))
        products.backward(
            (inputs, taps, weight, picks, out),
            (of_out, of_sums, of_inputs, of_matrix, of_bias, of_table),
        )
        results = zip((of_inputs, of_matrix.T, of_bias, of_table), is_needed, strict=True)
        return None, *(torch.from_numpy(one) if needed else None for one, needed in results)


def _empty(*shape: int) -> np.ndarray:
    """Torch's memory begins at a line of the cache, and NumPy's does not."""
    return torch.empty(shape, dtype=torch.float32).numpy()


def _floats(tensor: Tensor | None) -> np.ndarray:
    return _NOTHING if tensor is None else np.ascontiguousarray(tensor.detach().numpy(), np.float32)


def _indices(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(), np.int32)
