import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import SAMPLES

from gaps_agents import benchmark, evaluate, load
from gaps_agents.core.statistics import compare_methods, method_interval, wilson_interval
from gaps_agents.evaluation.report import read_report
from gaps_agents.evaluation.tables import benchmark_sheet

ENVS = [*(f"GapsPuzzle-{ranks}-v0" for ranks in (5, 7, 9, 13)), "Gaps-v1"]
LEARNER = """
import os
from gaps_env.checks import InputError
class Agent:
    def __init__(self, seed): self.seed = seed
    def prepare(self, rules):
        if rules.ranks > 7: raise InputError("too large")
    def reset(self, seed=None):
        with open("games", "a") as log: log.write("+")
        if os.path.getsize("games") == 115: raise KeyboardInterrupt
    def act(self, game): return game.legal_actions()[-self.seed]
"""


def test_each_cell_is_what_evaluate_gives(gaps, monkeypatch):
    monkeypatch.setattr("gaps_agents.evaluation.journal.SECONDS_BETWEEN_SAVES", 0)
    report = json.loads(gaps("benchmark greedy random --games 50 --json").out)
    assert (report["format"], report["envs"], len(report["pairs"])) == ("gaps-benchmark", ENVS, 5)
    assert {"gaps-env", "code", "python", "numba"} <= report["versions"].keys()
    for method in report["methods"]:
        for env, cell in method["results"].items():
            alone = evaluate(load(method["name"]), 50, env=env)
            assert (cell["wins"], tuple(cell["interval"])) == ([alone.wins], alone.interval)
            assert cell["cpu_seconds_per_game"] >= 0
    assert not list(Path("runs").iterdir())  # the journal is gone


@pytest.mark.slow
def test_seeds_make_one_row_which_is_shown_only_when_all_are_played(gaps):
    Path("a|*b.py").write_text(LEARNER)
    line = "benchmark a|*b.py:Agent,seed=0 a|*b.py:Agent,seed=1 --games 30 --workers 1 --out j"
    stopped = gaps(f"{line} --json")
    (method,) = json.loads(stopped.out)["methods"]
    assert (stopped.status, method["name"], len(method["agents"])) == (130, "a|*b.py:Agent", 2)
    statuses = [cell["status"] for cell in method["results"].values()]
    assert statuses == ["finished", "unfinished", *["cannot play"] * 3]

    markdown = gaps(f"{line} --markdown").out
    assert Path("games").stat().st_size == 115 + 4 * 8 + 10  # each cell replays some
    (row,) = [text for text in markdown.splitlines() if "2 seeds" in text]
    assert row.startswith(r"| a\|\*b.py:Agent<br>")
    assert (len(re.findall(r"(?<!\\)\|", row)), row.count("%")) == (7, 2)
    assert "a|*b.py:Agent cannot play Gaps-v1: too large" in gaps(line).out
    assert Path("games").stat().st_size == 115 + 2 * 4 * 8 + 10


@pytest.mark.slow
def test_python_names_its_own_methods():
    methods = {"mixed": [load("greedy"), "random"], "plain": load("random")}
    report = benchmark(methods, 200, envs=["GapsPuzzle-7-v0"], deals="validation")
    mixed, plain = (method["results"]["GapsPuzzle-7-v0"] for method in report["methods"])
    better, worse = (wins / 200 for wins in mixed["wins"])
    assert mixed["interval"][0] < worse == plain["win_rate"] < better < mixed["interval"][1]
    assert report["pairs"][0]["difference"] == pytest.approx((better - worse) / 2)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["evaluate --json", "benchmark --json --envs Gaps-v1"])
def test_a_group_of_seeds_is_named_after_its_settings(gaps, command):
    from gaps_agents.core import run_folder
    from gaps_agents.networks import storage

    stored = storage.load_policy(SAMPLES / "run-v1")
    for reward, seed in [("sparse", 0), ("sparse", 1), ("locked", 0), ("locked", 1)]:
        folder = shutil.copytree(SAMPLES / "run-v1", Path("sweep", f"{seed}{reward}"))
        settings = stored.settings.changed({"reward": reward, "seed": seed})
        storage.save(folder / storage.POLICY_FILE, settings, {}, network=stored.part("network"))
        run_folder.save_settings(folder, settings)
    name, *flags = command.split()
    report = json.loads(gaps(f"{name} sweep --games 2", *flags).out)
    groups = report.get("methods") or report["seed_groups"]
    assert [group["name"] for group in groups] == ["reward=locked", "reward=sparse"]


def wins_of_seeds(rates, luck):
    return luck < np.array(rates)[:, None]


def test_an_interval_covers_the_seeds_as_well_as_the_deals():
    luck = np.random.default_rng(0).random(400)
    rates = np.linspace(0.3, 0.7, 10)
    of_deals, of_seeds = 1.96 * np.sqrt(0.25 / 400), 2.262 * rates.std(ddof=1) / np.sqrt(10)
    low, high = method_interval(wins_of_seeds(rates, luck))
    assert high - low == pytest.approx(2 * np.hypot(of_deals, of_seeds), rel=0.08)
    low, high = method_interval(wins_of_seeds([0.5, 0.505, 0.51], luck))
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(0.25 / 400), rel=0.08)
    assert method_interval(np.ones((3, 400), bool)) == wilson_interval(400, 400)


@pytest.mark.slow
def test_a_comparison_shares_the_deals_but_not_the_seeds():
    luck = np.random.default_rng(0).random(400)
    steady, lesser = wins_of_seeds([0.54, 0.545, 0.55], luck), wins_of_seeds([0.5], luck)
    assert compare_methods(steady, lesser)["interval"][0] > 0  # though their intervals overlap
    assert method_interval(steady)[0] < method_interval(lesser)[1]
    erratic = wins_of_seeds([0.3, 0.55, 0.8], luck)
    low, high = compare_methods(erratic, erratic)["interval"]
    assert low < -0.2 < 0.2 < high


@pytest.mark.parametrize("wins", [1, 97, 100])
def test_one_more_loss_moves_an_interval_a_little_and_downwards(wins):
    won = np.tile(np.arange(100) < wins, (5, 1))
    fewer, rival = won.copy(), ~won
    fewer[0, 0] = False
    assert method_interval(won) == wilson_interval(wins, 100)
    for interval_of in (method_interval, lambda one: compare_methods(one, rival)["interval"]):
        before, after = np.array(interval_of(won)), np.array(interval_of(fewer))
        assert -1 <= after[0] <= before[0] < after[1] <= 1
        assert abs(after - before).max() < 0.006


def test_intervals_over_wild_seeds_stay_within_bounds():
    wild = wins_of_seeds([0, 1], np.linspace(0, 0.99, 50))
    assert method_interval(wild) == (0, 1)
    assert compare_methods(wild, ~wild)["interval"] == [-1, 1]


@pytest.mark.slow
def test_what_a_users_code_returns_does_not_make_it_a_seed_of_a_run(gaps):
    from gaps_agents.networks import storage

    stored = storage.load_policy(SAMPLES / "run-v1")
    for seed in (0, 1):
        settings = stored.settings.changed({"seed": seed})
        storage.save(Path(f"s{seed}"), settings, {}, network=stored.part("network"))
    Path("mine.py").write_text(
        "from gaps_agents import load\n"
        "def planner(): return load('s1', beam=2)\n"
        "def make(seed=0): return load('s0')\n"
    )
    names = "s0 mine.py:planner mine.py:make,seed=0 mine.py:make,seed=1 mine.py:make"
    report = json.loads(gaps(f"benchmark {names} --envs {ENVS[0]} --games 2 --json").out)
    assert [len(method["agents"]) for method in report["methods"]] == [1, 1, 2, 1]


def test_the_first_report_still_makes_its_tables():
    report = json.loads((SAMPLES / "benchmark-v1.json").read_text())
    cell = report["methods"][0]["results"]["Gaps-v1"]
    cell |= {"win_rate": 0.9996, "interval": [0.997, 0.9999], "cpu_seconds_per_game": 0.00012}
    report = read_report(report, "")
    assert "| 99.96%<br>99.7-99.99<br>0.12 ms |" in benchmark_sheet(report).as_markdown()
    assert "greedy - random" in benchmark_sheet(report).as_text()


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--games 2001", "from 1 to 2000"),
        ("--envs Gaps-v9", "env must be one of"),
        ("--json --markdown", "--json or --markdown"),
        ("nobody", "no agent 'nobody'"),
    ],
)
def test_mistakes_get_a_message(gaps, flags, reason):
    assert gaps(f"benchmark {flags}").fails_with(reason)


def test_tables_fit_100_columns_however_long_the_names(gaps):
    name = "w" * 150
    Path(f"{name}.py").write_text(
        LEARNER.replace("self.seed = seed", f"self.seed, self.counters = seed, {{'{'q' * 70}': 1}}")
    )
    agents = f"{name}.py:Agent,seed=1 greedy --games 5 --workers 1"
    for line in (
        f"benchmark {agents} --score --envs {' '.join(ENVS)}",
        f"evaluate {agents} --ranks 5",
    ):
        out = gaps(line).out
        assert max(map(len, out.splitlines())) <= 100
        assert (out.count("w") > 150, out.count("q") >= 70, "…" in out) == (True, True, False)
