"""SOAP (Vyas and others, 2024): Adam in the eigenbasis of each weight matrix's gradients."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_LONGEST_SIDE = 512  # the eigenvectors of a longer side cost more than they gain


class Soap(torch.optim.Optimizer):
    """Hand-made features are strongly correlated, which slows plain Adam but not this."""

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float,
        betas: tuple[float, float] = (0.9, 0.99),
        eps: float = 1e-8,
        refresh: int = 20,
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps, "refresh": refresh})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is not None:
                    self._update(weights, weights.grad, group)

    def _update(self, weights: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state, (beta1, beta2) = self.state[weights], group["betas"]
        is_matrix = gradient.ndim == 2
        sides = [side for side in (0, 1) if is_matrix and 1 < gradient.shape[side] <= _LONGEST_SIDE]
        if not state:
            state["step"] = torch.zeros(())
            state["mean"], state["square"] = torch.zeros_like(weights), torch.zeros_like(weights)
            for side in sides:
                identity = torch.eye(gradient.shape[side]).to(gradient)
                state[f"basis{side}"], state[f"moment{side}"] = identity, 0 * identity
        step = int(state["step"].add_(1))

        state["mean"].lerp_(gradient, 1 - beta1)
        rotated = _rotate(gradient, state)
        state["square"].mul_(beta2).addcmul_(rotated, rotated, value=1 - beta2)
        direction = _rotate(state["mean"], state) / state["square"].sqrt().add_(group["eps"])
        size = group["lr"] * (1 - beta2**step) ** 0.5 / (1 - beta1**step)
        weights.sub_(_rotate(direction, state, back=True), alpha=size)

        for side in sides:
            rows = gradient if side == 0 else gradient.T
            state[f"moment{side}"].addmm_(rows, rows.T, beta=beta2, alpha=1 - beta2)
            if step % group["refresh"] == 0:
                _refresh_basis(state, side)


OPTIMIZERS: dict[str, Any] = {"soap": Soap, "adam": torch.optim.Adam}


def _rotate(matrix: Tensor, state: dict[str, Tensor], back: bool = False) -> Tensor:
    if "basis0" in state:
        matrix = (state["basis0"] if back else state["basis0"].T) @ matrix
    if "basis1" in state:
        matrix = matrix @ (state["basis1"].T if back else state["basis1"])
    return matrix


def _refresh_basis(state: dict[str, Tensor], side: int) -> None:
    """One step of power iteration, with Adam's variances carried over to the new basis."""
    old, moment = state[f"basis{side}"], state[f"moment{side}"]
    product = moment @ old
    order = (old * product).sum(0).argsort(descending=True, stable=True)
    new = torch.linalg.qr(product[:, order]).Q.contiguous()
    overlap = (new.T @ old).square()
    state["square"] = overlap @ state["square"] if side == 0 else state["square"] @ overlap.T
    state[f"basis{side}"] = new
