"""The benchmarks' verdict on a regression. The speeds here are made up, and nothing is timed."""

import importlib
import os
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT

FOLDER = ROOT / "benchmarks" / "speed"
SCRIPT = """
from functools import partial
import gaps_env
from side_by_side import Row, main

def timer(ours):
    return lambda: ours if "ours" in gaps_env.__file__ else 1

if __name__ == "__main__":
    main([Row("short", partial(timer, 1.2), 1.5, 0), Row("slowed", partial(timer, 0.8), 0, 0)])
"""


@pytest.fixture
def side_by_side(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return importlib.import_module("side_by_side")


@pytest.mark.parametrize(("speed", "is_regression"), [(1.0, False), (0.75, True)])
def test_a_noisy_host_neither_makes_nor_hides_a_regression(side_by_side, speed, is_regression):
    rng, report = np.random.default_rng(0), side_by_side.Report()

    def measure():
        luck_of_the_processes = rng.lognormal(0, 0.05)
        return list(speed * luck_of_the_processes * rng.lognormal(0, 0.2, 50))

    row = side_by_side.Row("row", None)
    assert {side_by_side.judge(report, row, measure) for _ in range(50)} == {is_regression}


def test_going_first_is_no_advantage(side_by_side, monkeypatch):
    monkeypatch.setattr(side_by_side, "FEWEST_TURNS", 4)
    speeds = iter([2, 1] * 4)
    assert side_by_side.ratios_of(lambda: next(speeds), lambda: next(speeds), 0) == [2, 0.5] * 2


@pytest.mark.slow
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a checkout")
def test_a_missed_goal_is_shown_and_a_regression_fails(tmp_path):
    (tmp_path / "rows.py").write_text(SCRIPT)
    path = os.pathsep.join([str(FOLDER), *sys.path])

    def run(word):
        command = [sys.executable, tmp_path / "rows.py", word, "--commit", "HEAD"]
        env = os.environ | {"PYTHONPATH": path}
        return subprocess.run(command, env=env, capture_output=True, text=True)

    short, slowed = run("short"), run("slowed")
    assert short.returncode == 0, short.stderr
    assert "| short | 1.20 | at least 1.5: missed |" in short.stdout
    assert (slowed.returncode, slowed.stderr) == (1, "slower than HEAD: slowed\n")
