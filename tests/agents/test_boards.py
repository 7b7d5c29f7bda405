"""Whatever command takes a board takes a game record too."""

import io
import json
from pathlib import Path

import pytest
from support import play_randomly

from gaps_env import Game, Rules, save_record

RULES = Rules(ranks=6, twos_move=False)


@pytest.mark.parametrize("is_numbered", [True, False])
def test_a_record_stands_for_its_last_position_under_its_own_rules(gaps, monkeypatch, is_numbered):
    game = Game.deal(3, RULES)
    game = play_randomly(game if is_numbered else game.copy(seed=1), moves=3)
    save_record(game, "game.json")
    Path("board.txt").write_text(game.to_text())
    record = Path("game.json").read_text().encode("utf-16")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(record)))
    answers = [
        json.loads(gaps(f"solve {source} --nodes 100000 --json").out) | {"seconds": 0}
        for source in ("board.txt --no-twos-move", "game.json", "- --ranks 6")
    ]
    assert answers[0] == answers[1] == answers[2]
    assert gaps("solve game.json --twos-move").fails_with("has twos_move=False")
    assert gaps("play game.json --redeals-left 1").fails_with("keeps its redeals")
