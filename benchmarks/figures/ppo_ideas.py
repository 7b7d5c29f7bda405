"""PPO on `graph` with each of three ideas, beside its control. It prints a table."""

import tempfile
from typing import Any

import numpy as np
from loky import get_reusable_executor
from torch import Tensor

from gaps_agents import PPO, evaluate, load, train

STEPS, SEEDS, GAMES = 600_000, range(3), 10_000
TRAINING_DEALS = range(2**32, 2**32 + 10_000)
MOVES_LEFT, EASY_SHARE = 30, 0.2


class PermutedPPO(PPO):
    def loss(self, batch: Any) -> Tensor:
        return super().loss(batch.permuted())


def near_the_win() -> np.ndarray:
    """Boards from the ends of the games that `greedy` wins."""
    results = evaluate(load("greedy"), deals=TRAINING_DEALS, keep_actions=True)
    games = [results.game(int(index)) for index in np.flatnonzero(results.games["won"])]
    for game in games:
        for _ in range(MOVES_LEFT):
            game.undo()
    return np.stack([game.cards for game in games])


def leave_the_curriculum(run: Any) -> None:
    if run.share_done >= EASY_SHARE:
        run.starts = None


def win_rate(seed: int, settings: dict[str, Any]) -> float:
    usual: dict[str, Any] = {"threads": 1, "validations": 1, "validation_games": 1, "test_games": 0}
    with tempfile.TemporaryDirectory() as folder:
        train(folder, network="graph", steps=STEPS, seed=seed, **usual | settings)
        return evaluate(load(folder, weights="last"), GAMES).win_rate


if __name__ == "__main__":
    ideas: dict[str, dict[str, Any]] = {
        "the control": {},
        "without the auxiliary loss": {"logit_weight": 0},
        "with permutations": {"algorithm": PermutedPPO},
        "with a curriculum": {"starts": near_the_win(), "on_update": leave_the_curriculum},
    }
    pool = get_reusable_executor()
    runs = {name: [pool.submit(win_rate, seed, ideas[name]) for seed in SEEDS] for name in ideas}
    for name, seeds in runs.items():
        rates = [one.result() for one in seeds]
        cells = (f"{rate:.1%}" for rate in (np.mean(rates), *rates))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
