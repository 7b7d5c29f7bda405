"""A setting counts in any usual spelling, or is refused before the work."""

import json
import os
import sys
from collections import UserDict, UserList
from pathlib import Path

import gymnasium as gym
import pytest

from gaps_agents import benchmark, evaluate, load, plot_benchmark, train
from gaps_agents.core.run_folder import settings_of
from gaps_env import Rules

pytestmark = pytest.mark.slow
TINY = {"ranks": 5, "envs": 8, "rollout_steps": 8, "batch_size": 32, "validation_games": 2}
FLAGS = " ".join(f"--{name} {value}" for name, value in TINY.items()) + " --test-games 0"
MINE = """
import numpy as np, torch
class A:
    def __init__(self, name="", model=0):
        self.counters = {"cpu_seconds": 0}
        print(f"made {name}{model}")
    def reset(self, seed=None): self.counters["cpu_seconds"] += 7
    def act(self, game): return game.legal_actions()[0]
class Values(torch.nn.Module):
    def forward(self, cards): return None, cards[:, 0] / 48
def f(cards, masks): return None, np.zeros(len(cards))
def g(cards, masks): return None, cards[:, 0] / 48
def ragged(cards, masks): return [[0]] + [[0, 0]] * len(cards), np.zeros(len(cards))
"""
SHORT = "--envs GapsPuzzle-5-v0 --games 2 --workers 1"


@pytest.fixture
def mine(gaps, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("m.py").write_text(MINE)


@pytest.mark.parametrize(
    ("flags", "skips"),
    [
        ("--skip_forced=False --steps 1e2", False),
        ("--skip-forced False --steps=1e2 --fixed-suits false", False),
        ("--steps 100.0 --skip-forced true", True),
    ],
)
def test_flags_as_sweep_agents_write_them(gaps, flags, skips):
    assert gaps(f"train --out a {FLAGS} {flags}").status == 0
    assert (settings_of(Path("a")).steps, settings_of(Path("a")).skip_forced) == (100, skips)


def test_switches_take_values_too_and_fractions_are_no_whole_numbers(gaps):
    assert json.loads(gaps("evaluate --json=True --games 1e1 greedy").out)["games"] == 10
    assert "2 test deals" in gaps("evaluate --json false greedy --games 2").out
    assert gaps("evaluate --games 2.5").fails_with("2.5")


def test_any_mapping_any_sequence_and_any_whole_number(tmp_path):
    config = UserDict(TINY | {"seed": 1})
    run = train(tmp_path, config=config, rules=UserDict(redeals=1), steps=1e2, test_games=0)
    assert (run.settings.seed, run.settings.steps, run.settings.rules.redeals) == (1, 100, 1)
    env = gym.make("Gaps-v1", deals=UserList([5, 8]))
    assert (env.reset()[1]["deal"], json.loads(env.spec.to_json())["kwargs"]["deals"]) == (
        5,
        [5, 8],
    )
    results = evaluate(load("greedy"), deals=UserList([5, 8]), rules=UserDict(ranks=5))
    assert (results.games.deal.tolist(), results.rules) == ([5, 8], Rules(ranks=5))
    assert len(evaluate(load("greedy"), 1e2).games) == 100
    assert benchmark(UserList(["greedy"]), 2, envs=UserList(["Gaps-v1"]))["games"] == 2


def test_another_env_brings_its_rules_to_a_config(gaps):
    gaps(f"train --out p --env GapsPuzzle-5-v0 {FLAGS} --steps 1")
    gaps("train --out a --config p/settings.json --env Gaps-v1")
    assert settings_of(Path("a")).rules == Rules()


@pytest.mark.usefixtures("mine")
def test_options_reach_an_agent_as_they_were_typed(gaps):
    finished = gaps(f"benchmark m.py:A,name=x --vary model=3.1,3.10 {SHORT} --csv rows.csv")
    assert "made x3.1\nmade x3.10\n" in finished.err
    header, *rows = (line.split(",") for line in Path("rows.csv").read_text().splitlines())
    assert len(rows) == 2
    assert (header[-1], rows[0][-1]) == ("counter_cpu_seconds_per_game", "7.0")
    assert "cpu_seconds_per_game" in header


@pytest.mark.usefixtures("mine")
@pytest.mark.parametrize("agent", ["guided --vary beam=1,4", "guided,beam=2 --vary"])
def test_each_guide_has_a_curve(gaps, agent):
    report = json.loads(gaps(f"benchmark {agent} by=m.py:f,m.py:g {SHORT} --json").out)
    assert {one["curve"] for one in report["methods"]} == {"guided,by=m.py:f", "guided,by=m.py:g"}


@pytest.mark.usefixtures("mine")
def test_guides_work_or_get_one_line(gaps):
    assert gaps("evaluate guided,by=m.py:Values --ranks 5 --games 2").status == 0
    assert gaps("evaluate guided,by=m.py:ragged --ranks 5 --games 2").fails_with("not ragged")


def test_a_cost_is_known_before_any_game(gaps):
    assert gaps(f"benchmark unguided {SHORT} --plot p.png --against evals").status == 0
    assert gaps(f"benchmark unguided {SHORT} --plot q.png --against time").fails_with("cpu-seconds")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_no_utf_8_is_drawn(gaps):
    name = os.fsdecode(b"caf\xe9")
    plot_benchmark(benchmark({name: "unguided"}, 2, envs=["GapsPuzzle-5-v0"])).savefig("a.png")
    train(name, **TINY, steps=1, test_games=0)
    assert gaps(f"plot {name} --title {name}").status == 0
