"""A sweep over a shaping term: is a cost on dead gaps worth anything?

Usage: shaping_sweep.py [STEPS] [GAMES] [FOLDER]
In 2 minutes, a cost of 0.02 wins 30.0% (25.5-34.5%) of 10,000 test deals, and no cost 29.3%
(27.4-31.3%). Each is three seeds, which are too few to tell them apart.
"""

import subprocess
import sys

import numpy as np

from gaps_env import Step

GAP = 48


def count_dead(cards: np.ndarray, ranks: int) -> np.ndarray:
    """A gap is dead if it follows another gap or a card of the highest rank."""
    rows = cards[:, :-1].reshape(len(cards), 4, ranks)
    left, right = rows[:, :, :-1], rows[:, :, 1:]
    return ((right == GAP) & ((left == GAP) | (left % 12 == ranks - 2))).sum((1, 2))


def dead_gaps(step: Step, cost: float = 0.01) -> np.ndarray:
    """Opening a dead gap costs, and bringing one back to life pays."""
    before = count_dead(step.cards, step.rules.ranks)
    after = count_dead(step.next_cards, step.rules.ranks)
    return step.rewards - cost * (after - before)


def gaps(*words: str) -> None:
    subprocess.run([sys.executable, "-m", "gaps_agents", *words], check=True)


if __name__ == "__main__":
    steps, games, folder = (
        *sys.argv[1:],
        *["500000", "10000", "runs/shaping"][len(sys.argv) - 1 :],
    )
    reward = f"{__file__}:dead_gaps"
    # A cost of 0 is the control. Each value gets three seeds.
    gaps(
        "sweep",
        "--out",
        folder,
        "--steps",
        steps,
        "--reward",
        reward,
        "--vary",
        "reward.cost=0,0.02",
        "--validations",
        "2",
        "--validation-games",
        "200",
    )
    gaps("benchmark", folder, "--envs", "Gaps-v1", "--games", games)
