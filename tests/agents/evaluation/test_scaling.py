"""Wins for a budget: `--vary`, `--plot` and `--csv`."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from support import SAMPLES

from gaps_agents import benchmark, evaluate, load, plot_benchmark
from gaps_agents.evaluation.report import read_report
from gaps_agents.evaluation.tables import benchmark_sheet

ENVS = ["GapsPuzzle-5-v0", "GapsPuzzle-7-v0"]
MINE = """
class Agent:
    def __init__(self, depth=1, seed=0): self.depth, self.counters = depth, {"$tokens$": 0}
    def reset(self, seed=None): self.counters["$tokens$"] += self.depth
    def act(self, game): return game.legal_actions()[0]
"""


@pytest.fixture(scope="module")
def report():
    vary = {"beam": [1, 4, 16], "nodes": [30, 3000]}
    return benchmark(["greedy", "unguided", "search", "unguided,beam=2"], 30, envs=ENVS, vary=vary)


def test_each_option_applies_to_the_agents_that_take_it(report):
    curves = {method["name"]: method["curve"] for method in report["methods"]}
    assert curves == {
        "greedy": "greedy",
        **{f"unguided,beam={width}": "unguided" for width in (1, 4, 16, 2)},
        **{f"search,nodes={nodes}": "search" for nodes in (30, 3000)},
    }
    cell, alone = report["methods"][2]["results"][ENVS[1]], load("unguided", beam=4)
    alone = evaluate(alone, 30, env=ENVS[1])
    assert (cell["wins"], cell["counters"]) == ([alone.wins], alone.counters)


@pytest.mark.slow
def test_the_plot_has_a_panel_for_each_env_and_says_whom_it_leaves_out(report):
    with pytest.warns(UserWarning, match="count no evaluations: greedy, search"):
        figure = plot_benchmark(report)
    assert [(axes.get_title(), axes.get_xscale()) for axes in figure.axes] == [
        (env, "log") for env in ENVS
    ]
    (curve,) = figure.axes[1].containers
    cells = [report["methods"][index]["results"][ENVS[1]] for index in (1, 6, 2, 3)]
    points = [[cell["counters"]["evaluations"], cell["win_rate"]] for cell in cells]
    assert curve.lines[0].get_xydata().tolist() == points
    assert curve.lines[2][0].get_segments()[0][:, 1] == pytest.approx(cells[0]["interval"])
    assert len(plot_benchmark(report, "seconds").axes[0].containers) == 3
    with pytest.raises(ValueError, match=r"no agent counts tokens; .* or nodes"):
        plot_benchmark(report, "tokens")


def test_with_many_agents_each_is_set_beside_one():
    names = ["unguided", "guided,by=unguided", "random"]
    many = benchmark(names, 30, envs=ENVS[1:], vary={"beam": [1, 2, 3]})
    rows = (
        benchmark_sheet(read_report(many, ""))
        .as_markdown()
        .split("| points |")[1]
        .split("\n\n")[0]
        .splitlines()[2:]
    )
    guided = [f"{names[1]},beam={n} - unguided,beam={n}" for n in (1, 2, 3)]
    assert [row.split(" | ")[0][2:] for row in rows] == [*guided, "random - unguided,beam=1"]
    rates = [method["results"][ENVS[1]]["win_rate"] for method in many["methods"]]
    assert rows[-1].split(" | ")[1].startswith(f"{100 * (rates[-1] - rates[0]):+.1f}<br>")


@pytest.mark.slow
def test_a_users_option_makes_a_curve_and_its_name_stays_text(gaps):
    Path("=$^$.py").write_text(MINE)
    line = f"benchmark =$^$.py:Agent --envs {ENVS[0]} --games 4 --workers 1 --vary depth=2,0.5"
    finished = gaps(f"{line} seed=0,1 --plot p.png --against $tokens$ --csv rows.csv")
    assert (finished.status, Path("p.png").read_bytes()[:4]) == (0, b"\x89PNG")
    rows = list(csv.DictReader(Path("rows.csv").read_text().splitlines()))
    assert [(row["curve"], row["seeds"], row["$tokens$_per_game"]) for row in rows] == [
        ("'=$^$.py:Agent", "2", "2.0"),
        ("'=$^$.py:Agent", "2", "0.5"),
    ]


def test_the_step_limit_counts(gaps):
    line = (
        "benchmark random --envs Gaps-v1 --games 4 --max-steps 3 --batch-size 2 --workers 1 --json"
    )
    assert json.loads(gaps(line).out)["methods"][0]["results"]["Gaps-v1"]["truncations"] == 4


@pytest.mark.slow
def test_a_sweep_takes_options(gaps):
    shutil.copytree(SAMPLES / "run-v1", "sweep/a")
    line = f"benchmark sweep,beam=2 sweep --vary beam=1 --envs {ENVS[0]} --games 2 --json"
    names = [method["name"] for method in json.loads(gaps(line).out)["methods"]]
    assert names == ["sweep/a,beam=2", "sweep/a,beam=1"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("benchmark greedy --vary beam=1,2", "none of the named agents takes the option 'beam'"),
        ("benchmark unguided --vary beam", "NAME=VALUE"),
        ("benchmark unguided --vary beam=4,0", "beam must be"),
        ("benchmark --plot a.txt", "must end in .png"),
        ("benchmark --against seconds", "goes with --plot"),
        ("benchmark --out same.csv --csv ./same.csv", "name the same file"),
        ("evaluate greedy --out same.csv --csv same.csv", "name the same file"),
    ],
)
def test_mistakes_are_refused_before_any_play(gaps, line, reason):
    assert gaps(line).fails_with(reason)
