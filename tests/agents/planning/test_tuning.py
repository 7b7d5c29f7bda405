"""`gaps tune`."""

from pathlib import Path

import numpy as np
import pytest

from gaps_agents import evaluate, load
from gaps_agents.planning.search.fitting import SCALE, add_gradient, fit, random_weights
from gaps_agents.planning.search.tables import load_tables, shipped_tables
from gaps_agents.planning.search.tuning import _winning_lists

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def winning_rounds():
    return _winning_lists(shipped_tables().weights, 100, range(600))


def loss_of(weights, rounds):
    """How badly the weights pick the boards of winning lines."""
    lists = np.concatenate(rounds)
    return add_gradient(weights, lists, np.arange(len(lists)), np.zeros_like(weights)) / len(lists)


def test_tuning_writes_tables_that_have_learned_and_that_search_uses(gaps, winning_rounds):
    assert gaps("tune --out tables.npz --scale 0.02 --workers 1").status == 0
    tables = load_tables(Path("tables.npz"))
    untrained = random_weights(np.random.default_rng(0))
    tuned = (tables.weights / SCALE).astype(untrained.dtype)
    assert loss_of(tuned, winning_rounds) < loss_of(untrained, winning_rounds) - 0.05
    assert tables.chances[1, 1, 1, 1] > 0.8 > 0.2 > tables.chances[12, 12, 12, 12]
    ours, shipped = (
        evaluate(load("search", nodes=5000, **own), 3, deals="validation", keep_actions=True)
        for own in ({"tables": "tables.npz"}, {})
    )
    assert ours.actions != shipped.actions


def test_fitting_learns_to_pick_the_winning_boards_of_unseen_rounds(winning_rounds):
    seen, unseen = winning_rounds[40:], winning_rounds[:40]
    rng = np.random.default_rng(0)
    weights = random_weights(rng)
    before = loss_of(weights, unseen)
    fit(weights, np.concatenate(seen), rng, epochs=3, rate=0.003, decay=0.1)
    assert loss_of(weights, unseen) < before - 0.1


def test_tables_of_version_1_open_whole_and_play():
    path = Path(__file__).parents[2] / "samples" / "search-tables-v1.npz"
    tables = load_tables(path)
    with np.load(path) as stored:
        rows = len(stored["weights"])
        np.testing.assert_array_equal(tables.weights[:rows], stored["weights"])
        np.testing.assert_array_equal(tables.chances, stored["chances"])
    assert not tables.weights[rows:].any()
    agent = load("search", nodes=100_000, tables=path)
    assert evaluate(agent, 20, env="GapsPuzzle-7-v0", deals="validation").wins == 20


@pytest.mark.parametrize(("env", "score"), [("GapsPuzzle-13-v0", False), ("Gaps-v1", True)])
def test_search_adds_the_learned_score_only_where_twos_can_shuttle(env, score):
    default, same, other = (
        evaluate(load("search", nodes=20_000, **own), 3, env=env, keep_actions=True).actions
        for own in ({}, {"score": score}, {"score": not score})
    )
    assert default == same != other
