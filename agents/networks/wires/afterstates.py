"""The planes after each legal fill, in torch, which runs anywhere and exports."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gaps_env.compiled import FIRST_SUIT_PLANE, GAP_PLANE, LOCKED_PLANE

from .layout import WANTED
from .wiring import fill_actions, follow, is_static, read_wiring


class Afterstates(NamedTuple):
    planes: Tensor  # (fills, 19, 4, ranks)
    slots: Tensor  # (fills,): among the 16 of each board, for a gap and the suit of a 2
    gaps: Tensor  # (batch, 4): where they are on their board

    def by_action(self, scores: Tensor) -> Tensor:
        """A score for each fill, as `(batch, actions - 1)`. Those of illegal ones mean nothing."""
        batch, ranks = self.gaps.shape[0], self.planes.shape[3]
        by_slot = scores.new_zeros(batch * 16).scatter(0, self.slots, scores).view(batch, 4, 4)
        by_cell = scores.new_zeros(batch, 4 * ranks, 4)
        by_cell = by_cell.scatter(1, self.gaps[:, :, None].expand(-1, -1, 4), by_slot)
        of_actions = np.unique(fill_actions(ranks), return_index=True)[1].tolist()
        return by_cell.flatten(1).index_select(1, torch.tensor(of_actions, device=scores.device))


def afterstates_of(planes: Tensor, fixed_suits: bool) -> Afterstates:
    """The planes do not show every rule, so this may make moves that the mask bars."""
    ranks, wiring = planes.shape[3], read_wiring(planes)
    area, cells = 4 * ranks, torch.arange(4 * ranks, device=planes.device)
    gaps = (wiring.gaps.long() - 1) % area
    wanted = follow(wiring.wires, wiring.gaps)[:, :, WANTED, None] * (cells[:4] == 0)
    cards = torch.where(gaps[:, :, None] % ranks == 0, wiring.twos[:, None], wanted).flatten()
    slots = (torch.ones_like(cards).cumsum(0) - 1) if is_static() else cards.nonzero().flatten()
    source = (follow(cards, slots)[:, None] + area - 1) % area
    target = follow(gaps.flatten(), slots // 4)[:, None]
    order = torch.where(cells == source, target, torch.where(cells == target, source, cells))
    after = follow(planes.flatten(2), slots // 16)
    after = after.gather(2, order[:, None].expand_as(after)).unflatten(2, (4, ranks))
    parts = after[:, :LOCKED_PLANE], _locked(after, fixed_suits), after[:, LOCKED_PLANE + 1 :]
    return Afterstates(torch.cat(parts, 1), slots, gaps)


def _locked(planes: Tensor, fixed_suits: bool) -> Tensor:
    ranks, suits = planes.shape[3], planes[:, FIRST_SUIT_PLANE:GAP_PLANE].int()
    diagonal = torch.eye(FIRST_SUIT_PLANE, ranks, device=planes.device).int()
    of_rows = diagonal[:4, :4, None] if fixed_suits else suits[:, :, :, :1]
    has_rank = (planes[:, :FIRST_SUIT_PLANE].int() * diagonal[:, None]).sum(1, dtype=torch.int32)
    breaks = 1 - has_rank * (suits * of_rows).sum(1, dtype=torch.int32)
    return (breaks.cumsum(2) == 0).to(planes.dtype)[:, None]
