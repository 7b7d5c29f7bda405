"""The vector env of a run."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from gaps_env import GapsVectorEnv
from gaps_env.deals import ORDERED_SETS

_DEALS_AT_ONCE = 10_000


class TrainingEnvs(GapsVectorEnv):
    """It notes how each game ends, and whether it was ever to start from held-out deals."""

    def __init__(self, num_envs: int, **keywords: Any) -> None:
        super().__init__(num_envs, autoreset_mode="SameStep", **keywords)
        self._returns = np.zeros(num_envs)
        self._lengths = np.zeros(num_envs, np.int64)
        self._endings: list[tuple[float, int, bool]] = []
        self.held_out_starts: set[str] = set()

    @property
    def starts(self) -> np.ndarray | None:
        return super().starts

    @starts.setter
    def starts(self, starts: np.ndarray | None) -> None:
        GapsVectorEnv.starts.fset(self, starts)  # type: ignore[attr-defined]
        if self.starts is not None:
            keys = _keys_of(self.starts)
            for name in ORDERED_SETS.keys() - self.held_out_starts:
                held_out = _keys_of_deals(name, self.rules.ranks)
                if (held_out.take(held_out.searchsorted(keys), mode="clip") == keys).any():
                    self.held_out_starts.add(name)

    def step(self, actions: Any) -> Any:
        outcome = _, rewards, terminated, truncated, info = super().step(actions)
        self._returns += rewards
        self._lengths += 1
        ended = np.flatnonzero(terminated | truncated)
        if len(ended):
            won = info["final_info"]["is_success"]
            columns = (column[ended].tolist() for column in (self._returns, self._lengths, won))
            self._endings += zip(*columns, strict=True)
            self._returns[ended] = self._lengths[ended] = 0
        return outcome

    def take_endings(self) -> list[tuple[float, int, bool]]:
        """For each game that has ended since the last call: its return, length and whether won."""
        endings, self._endings = self._endings, []
        return endings

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"returns": self._returns.copy()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._returns[:] = state["returns"]
        self._lengths[:] = state["steps"]


def _keys_of(cards: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each board, whatever its number of redeals."""
    words = np.ascontiguousarray(cards[:, :-1]).view(np.uint32)
    return words @ np.random.default_rng(0).integers(2**64, size=words.shape[1], dtype=np.uint64)


@functools.lru_cache(len(ORDERED_SETS))
def _keys_of_deals(name: str, ranks: int) -> np.ndarray:
    """Those of a whole set's first boards, in order of size. No other rule changes a deal."""
    envs = GapsVectorEnv(_DEALS_AT_ONCE, ranks=ranks, deals=name, observation="cards")
    resets = len(ORDERED_SETS[name]) // _DEALS_AT_ONCE
    return np.sort(np.concatenate([_keys_of(envs.reset()[0]) for _ in range(resets)]))
