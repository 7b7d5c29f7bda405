"""Cold starts and the cache of compiled code."""

import os
import shutil
import subprocess
import sys

from support import ROOT

SCRIPT = """
from gaps_env import Game
print(Game.deal(0).to_text())
"""


def start(folder, **variables):
    env = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")} | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", SCRIPT], cwd=folder, env=env, text=True, **pipes)


def test_cold_starts_at_once_then_a_warm_one_then_a_changed_callee(tmp_path):
    shutil.copytree(ROOT / "gaps_env", tmp_path / "gaps_env")
    (board, notice), other = (one.communicate() for one in [start(tmp_path), start(tmp_path)])
    assert len(board.split()) == 52
    assert other[0] == board
    assert "compiling" in notice + other[1]
    assert start(tmp_path).communicate() == (board, "")

    callee = tmp_path / "gaps_env" / "engine" / "shuffle.py"
    callee.write_text(callee.read_text().replace("0x9E3779B97F4A7C15", "0x9E3779B97F4A7C17"))
    changed = start(tmp_path)
    unwritable = start(tmp_path, NUMBA_CACHE_DIR=str(callee / "cache"))
    new_board = changed.communicate()[0]
    assert new_board != board
    assert sorted(new_board.split()) == sorted(board.split())
    assert unwritable.communicate()[0] == new_board
    assert not list((tmp_path / "gaps_env").rglob("*.nbi"))  # the install is never written to
