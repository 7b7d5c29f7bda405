"""What an agent saves beside the control."""

import csv
import json
import math
import multiprocessing
import re
import runpy
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import ROOT

from gaps_agents import Results, benchmark, evaluate, load, plot_benchmark, with_beam
from gaps_agents.core import clocks
from gaps_agents.evaluation import savings as module
from gaps_agents.evaluation.results import OUTCOME
from gaps_agents.evaluation.savings import is_enough, savings
from gaps_env import Rules

P7 = "GapsPuzzle-7-v0"
PLANNER = """
class Planner:
    def reset(self, seed=None): pass
    def act(self, game):
        def locked_after(action):
            after = game.copy()
            after.play(action)
            return after.locked
        return max(game.legal_actions(), key=locked_after)
"""


def played(wins, cost, games=1000):
    outcomes = np.zeros(games, OUTCOME)
    outcomes["won"][:wins] = True
    return Results(Rules(), outcomes, cost * games, counts={"boards": np.full(games, 1.0 * cost)})


LADDER = {1: played(200, 10), 2: played(400, 20), 4: played(600, 80), 8: played(800, 160)}


def test_a_saving_is_interpolated_between_two_widths():
    saves = savings(LADDER, [played(500, 8)])
    assert (saves.cpu_seconds, saves.width) == pytest.approx((40 / 8, math.sqrt(8)))
    low, high = saves.intervals.cpu_seconds
    assert 20 / 8 < low < 5 < high < 80 / 8
    low, high = saves.intervals.width
    assert 2 < low < saves.width < high < 4
    assert saves.bound is None


def test_past_the_controls_widths_it_is_a_bound():
    strong, weak = (savings(LADDER, [played(wins, 8)]) for wins in (950, 20))
    assert (strong.bound, strong.intervals.cpu_seconds[1]) == ("lower", None)
    assert (weak.bound, weak.intervals.cpu_seconds[0]) == ("upper", 0)
    assert (strong.cpu_seconds, weak.cpu_seconds) == pytest.approx((160 / 8, 10 / 8))


def test_the_control_plays_on_until_it_clearly_wins_more():
    assert [is_enough(LADDER, [played(wins, 8)]) for wins in (700, 799)] == [True, False]
    assert is_enough(LADDER | {16: played(1000, 320)}, [played(1000, 8)])
    assert is_enough(LADDER | {4096: played(900, 320)}, [played(1000, 8)])


def test_a_width_that_wins_no_more_is_passed_over():
    dented = LADDER | {4: played(390, 40)}
    assert savings(dented, [played(600, 8)]).width == pytest.approx(4, rel=0.1)


def test_training_seeds_widen_the_interval():
    alike, apart = (
        savings(LADDER, [played(500 + step * n, 8) for n in (-1, 0, 1)]) for step in (0, 50)
    )
    assert (
        apart.cpu_seconds
        == pytest.approx(alike.cpu_seconds)
        == savings(LADDER, [played(500, 8)]).cpu_seconds
    )
    assert apart.intervals.cpu_seconds[0] < 0.9 * alike.intervals.cpu_seconds[0]


def test_an_agent_at_half_the_speed_saves_half_the_time_at_the_same_width():
    ladder = {width: evaluate(load("unguided", beam=width), 100, env=P7) for width in (1, 4, 16)}
    quick = evaluate(load("search", nodes=3000), 100, env=P7)
    slow = replace(quick, cpu_seconds=2 * quick.cpu_seconds)
    before, after = savings(ladder, [quick]), savings(ladder, [slow])
    assert after.cpu_seconds == pytest.approx(before.cpu_seconds / 2)
    assert after.width == before.width > 0


@pytest.mark.slow
def test_the_control_scores_one_against_itself():
    report = benchmark(["unguided"], 1000, envs=[P7], vary={"beam": [3, 4, 6, 12]}, score=True)
    scores = [method["results"][P7]["saves"] for method in report["methods"]]
    for width, saves in zip([3, 4, 6, 12], scores, strict=True):
        low, high = saves["intervals"]["width"]
        assert 0.6 * width < low < width < high < 1.6 * width
        assert saves["width"] == pytest.approx(width, rel=0.12)
    assert (scores[1]["width"], scores[1]["cpu_seconds"]) == pytest.approx((4, 1))
    assert [one["name"] for one in report["control"]][-1] == "unguided,beam=16"


@pytest.mark.slow
def test_the_intervals_cover():
    coverage = runpy.run_path(str(ROOT / "benchmarks/check_savings.py"))["coverage"]
    assert coverage(deals=300, width=90, spread=1.5, trials=150) >= 0.93


@pytest.mark.slow
def test_a_users_planner_gets_a_score_with_no_code_of_its_own(gaps):
    Path("mine.py").write_text(PLANNER)
    line = f"benchmark mine.py:Planner greedy --score --envs {P7} --games 60"
    here, there = (json.loads(gaps(f"{line} --json --workers {n}").out) for n in (1, 2))
    mine, greedy = (method["results"][P7]["saves"] for method in here["methods"])
    assert mine["width"] == there["methods"][0]["results"][P7]["saves"]["width"] > 0
    assert mine.keys() == {"cpu_seconds", "width", "intervals", "bound"}
    assert greedy["cpu_seconds"] > 0
    assert [text.get_text() for text in plot_benchmark(here, "seconds").legends[0].texts] == [
        "mine.py:Planner",
        "greedy",
        "unguided",
    ]
    table = " ".join(gaps(f"{line} --csv rows.csv").out.split())
    assert f"standard setting: {P7}, not GapsPuzzle-13-v0; games 60, not 2000." in table
    row, _ = csv.DictReader(Path("rows.csv").read_text().splitlines())
    assert float(row["saves_width"]) == mine["width"]


@pytest.mark.slow
def test_the_standard_setting_needs_one_flag(gaps):
    out = gaps("benchmark random --score").out
    assert ("2,000 test deals" in out, "saves on Puzzle-13" in out) == (True, True)
    assert ("This is the standard setting." in out, "Gaps-v1" in out) == (True, False)


def test_a_bound_is_called_one(gaps, monkeypatch):
    for holder in (module.__name__, "gaps_agents.evaluation.comparison"):
        monkeypatch.setattr(f"{holder}.WIDTHS", (1, 2))
    Path("unguided").mkdir()
    Path("unguided/model.safetensors").touch()  # a run of that name is not the control
    out = gaps(f"benchmark search --score --envs {P7} --games 40").out
    assert ("> 2 " in out, "or more" in out, "lower bound" in out) == (True, True, True)


def burning(cards, masks):
    until = time.process_time() + 0.01
    while time.process_time() < until:
        pass
    return None, np.zeros(len(cards))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_guide_costs_as_much_in_a_live_pool_as_when_it_is_called_directly():
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        guides = burning, lambda *batch: pool.submit(burning, *batch).result()
        direct, pooled = (evaluate(with_beam(guide, 1), 20, env=P7) for guide in guides)
    assert pooled.cpu_seconds == pytest.approx(direct.cpu_seconds, rel=0.3)


@pytest.mark.slow
def test_time_that_was_spent_elsewhere_gives_no_saving(gaps):
    def remote(cards, masks):
        time.sleep(0.02)
        return None, np.zeros(len(cards))

    report = benchmark({"remote": with_beam(remote, 2)}, 20, envs=[P7], score=True)
    saves = report["methods"][0]["results"][P7]["saves"]
    assert (saves["cpu_seconds"], saves["intervals"]["cpu_seconds"]) == (None, None)
    assert saves["width"] >= 1
    Path("a.json").write_text(json.dumps(report))
    assert re.search(r"remote .* unknown", gaps("merge a.json").out)


def test_a_stop_while_the_control_plays_is_marked_also_after_a_merge(gaps, monkeypatch):
    def interrupt(spec):
        raise KeyboardInterrupt

    monkeypatch.setattr("gaps_agents.evaluation.comparison.baseline", interrupt)
    stopped = gaps(f"benchmark greedy --score --envs {P7} --games 5 --json")
    assert (stopped.status, json.loads(stopped.out)["unfinished"]) == (130, ["the control"])
    for name in "ab":
        Path(f"{name}.json").write_text(stopped.out)
    assert "Not finished: the control (a), the control (b)" in gaps("merge a.json b.json").out


def test_on_a_busy_machine_there_is_still_a_saving(monkeypatch):
    def with_a_slow_wall_clock(now=clocks._now):
        cpu, _, boards = now()
        return np.array([cpu, 1000 * cpu, boards])

    monkeypatch.setattr(clocks, "_now", with_a_slow_wall_clock)
    report = benchmark(["unguided,beam=3"], 20, envs=[P7], score=True)
    assert report["methods"][0]["results"][P7]["saves"]["cpu_seconds"] > 0
