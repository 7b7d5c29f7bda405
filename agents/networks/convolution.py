"""A convolution over wires: each cell reads the cells at the ends of its own."""

from typing import Any

import torch
from torch import Tensor, nn

from .wires.layout import INVERSES, WIRES
from .wires.wiring import follow, is_static

_CHUNK = 2048  # cells whose neighbourhoods fit in a core's cache


class WiredConvolution(nn.Linear):
    """Maps `(cells, width)` to the same shape. It has no bias, so that cell 0 stays all zeros."""

    def __init__(self, width: int) -> None:
        super().__init__(len(WIRES) * width, width, bias=False)

    def forward(self, cells: Tensor, wires: Tensor, inverses: Tensor) -> Tensor:  # type: ignore[override]
        if is_static():
            return super().forward(follow(cells, wires).flatten(1))
        return _Convolve.apply(cells, self.weight.to(cells.dtype), wires, inverses)


def inverses_of(wires: Tensor) -> Tensor:
    return torch.stack([wires[:, wire] for wire in INVERSES], 1)


class _Convolve(torch.autograd.Function):
    """Every wire has an inverse, so gradients are gathered too, where autograd would scatter them.

    With it, PPO on `grid` makes about 1.4 times as many steps a second.
    """

    @staticmethod
    def forward(
        context: Any, cells: Tensor, weight: Tensor, wires: Tensor, inverses: Tensor
    ) -> Tensor:
        context.save_for_backward(cells, weight, inverses)
        out = torch.empty_like(cells)
        for ends, part in zip(wires.split(_CHUNK), out.split(_CHUNK), strict=True):
            torch.mm(follow(cells, ends).flatten(1), weight.T, out=part)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> Any:
        cells, weight, inverses = context.saved_tensors
        width, gradient = cells.shape[1], gradient.contiguous()
        backwards = weight.view(width, -1, width).transpose(0, 1).flatten(0, 1)
        of_cells, of_weight = torch.empty_like(cells), []
        for ends, inputs, part in zip(
            *(x.split(_CHUNK) for x in (inverses, cells, of_cells)), strict=True
        ):
            gathered = follow(gradient, ends).flatten(1)
            torch.mm(gathered, backwards, out=part)
            of_weight.append(inputs.T @ gathered)
        total = torch.stack(of_weight).sum(0).view(width, -1, width)
        return of_cells, total.permute(2, 1, 0).flatten(1), None, None
