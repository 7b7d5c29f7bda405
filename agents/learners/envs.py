"""The vector env of a run."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gaps_env import GapsVectorEnv


class TrainingEnvs(GapsVectorEnv):
    """It notes how each game ends, for the run's metrics."""

    def __init__(self, num_envs: int, **keywords: Any) -> None:
        super().__init__(num_envs, autoreset_mode="SameStep", **keywords)
        self._returns = np.zeros(num_envs)
        self._lengths = np.zeros(num_envs, np.int64)
        self.endings: list[tuple[float, int, bool]] = []  # the return, the length, and whether won

    def step(self, actions: Any) -> Any:
        outcome = _, rewards, terminated, truncated, info = super().step(actions)
        self._returns += rewards
        self._lengths += 1
        ended = np.flatnonzero(terminated | truncated)
        if len(ended):
            won = info["final_info"]["is_success"]
            columns = (one[ended].tolist() for one in (self._returns, self._lengths, won))
            self.endings += zip(*columns, strict=True)
            self._returns[ended] = self._lengths[ended] = 0
        return outcome

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"returns": self._returns.copy()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._returns[:] = state["returns"]
        self._lengths[:] = state["steps"]
