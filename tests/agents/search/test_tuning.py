"""`gaps tune`."""

import pytest

from gaps_agents import evaluate, load


@pytest.mark.slow
def test_tuning_makes_tables_that_play(gaps):
    assert gaps("tune --out tables.npz --scale 0.005 --workers 1").status == 0
    agent = load("search", nodes=50_000, tables="tables.npz")
    assert evaluate(agent, 30, deals="validation").wins > 10
