"""A shipped agent may change its moves, but it keeps its strength."""

import pytest
from support import BOARD, ROOT

from gaps_agents import evaluate, load
from gaps_env import Game

FULL_GAME, PUZZLE = "Gaps-v1", "GapsPuzzle-13-v0"


# Every rate is one of docs/results.md, which has more games behind it.
@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "options", "env", "games", "published"),
    [
        ("random", {}, FULL_GAME, 10_000, "3.2%"),
        ("greedy", {}, FULL_GAME, 10_000, "7.5%"),
        ("ppo", {}, FULL_GAME, 2000, "46.3%"),
        ("ppo-grid", {}, FULL_GAME, 1000, "42.2%"),
        ("ppo-attention", {}, FULL_GAME, 1000, "31.2%"),
        ("expert", {}, FULL_GAME, 500, "48.6%"),
        ("unguided", {"beam": 16}, FULL_GAME, 500, "55.8%"),
        ("solver", {}, FULL_GAME, 50, "98.7%"),
        ("ppo", {"beam": 16}, PUZZLE, 300, "17.2%"),
        ("expert", {"beam": 16}, PUZZLE, 300, "34.2%"),
        ("puzzle-guide", {"beam": 16}, PUZZLE, 300, "33.1%"),
        ("search", {}, FULL_GAME, 30, "98.4%"),
        ("search", {"nodes": 200_000}, PUZZLE, 300, "75.4%"),
        ("search", {"nodes": 50_000, "score": True}, PUZZLE, 300, "52.2%"),
    ],
)
def test_it_is_no_weaker_than_published(name, options, env, games, published):
    assert f"| {published} |" in (ROOT / "docs/results.md").read_text()
    _, highest = evaluate(load(name, **options), games, env=env).interval
    assert 100 * highest >= float(published.removesuffix("%"))


def test_shipped_weights_keep_their_meaning():
    chances, value = load("ppo").explain(Game.from_text(BOARD))
    assert chances == pytest.approx({15: 0.346373, 27: 0.60398, 38: 0.049646}, abs=1e-5)
    assert value == pytest.approx(1.112995, abs=1e-5)
