"""`gaps tune`."""

from pathlib import Path

import numpy as np
import pytest

from gaps_agents import evaluate, load
from gaps_agents.planning.search.fitting import add_gradient, fit, random_weights
from gaps_agents.planning.search.tables import load_tables, shipped_tables
from gaps_agents.planning.search.tuning import _winning_lists

pytestmark = pytest.mark.slow


def test_tuning_makes_tables_that_play(gaps):
    assert gaps("tune --out tables.npz --scale 0.005 --workers 1").status == 0
    agent = load("search", nodes=50_000, tables="tables.npz")
    assert evaluate(agent, 30, deals="validation").wins > 10
    chances = load_tables(Path("tables.npz")).chances
    assert chances[1, 1, 1, 1] > 0.8 > 0.2 > chances[12, 12, 12, 12]


# At the scale above, tuned weights play no better than random ones, so learning has its own test.
def test_fitting_learns_to_pick_the_winning_boards_of_unseen_rounds():
    wins = _winning_lists(shipped_tables().weights, 100, range(600))
    seen, unseen = np.concatenate(wins[40:]), np.concatenate(wins[:40])
    rng = np.random.default_rng(0)
    weights = random_weights(rng)

    def unseen_loss():
        total = add_gradient(weights, unseen, np.arange(len(unseen)), np.zeros_like(weights))
        return total / len(unseen)

    before = unseen_loss()
    fit(weights, seen, rng, epochs=3, rate=0.003, decay=0.1)
    assert unseen_loss() < before - 0.1
