"""A shipped agent may change its moves, but it keeps its strength."""

import pytest
from support import BOARD

from gaps_agents import evaluate, load
from gaps_env import Game


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "options", "games", "published"),
    [
        ("random", {}, 10_000, 0.032),
        ("greedy", {}, 10_000, 0.075),
        ("ppo", {}, 2000, 0.463),
        ("ppo-grid", {}, 1000, 0.422),
        ("expert", {}, 500, 0.486),
        ("ppo", {"beam": 4}, 200, 0.68),
        ("expert", {"beam": 4}, 200, 0.68),
        ("unguided", {"beam": 16}, 500, 0.57),
        ("search", {"nodes": 100_000}, 200, 0.79),
        ("solver", {}, 10, 0.987),
    ],
)
def test_its_interval_holds_its_published_win_rate(name, options, games, published):
    low, high = evaluate(load(name, **options), games, env="Gaps-v1").interval
    assert low <= published <= high


@pytest.mark.long
def test_the_puzzle_guide_keeps_its_published_win_rate():
    low, high = evaluate(load("puzzle-guide", beam=16), 300, env="GapsPuzzle-13-v0").interval
    assert low <= 0.331 <= high


def test_shipped_weights_keep_their_meaning():
    chances, value = load("ppo").explain(Game.from_text(BOARD))
    assert chances == pytest.approx({15: 0.346373, 27: 0.60398, 38: 0.049646}, abs=1e-5)
    assert value == pytest.approx(1.112995, abs=1e-5)
