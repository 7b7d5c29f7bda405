"""Several people's benchmarks in one table."""

import json
import re
from pathlib import Path

import pytest
from support import ROOT, SAMPLES

from gaps_agents import benchmark, merge_benchmarks, plot_benchmark
from gaps_env import InputError

P5, P7 = "GapsPuzzle-5-v0", "GapsPuzzle-7-v0"
P13 = "GapsPuzzle-13-v0"


@pytest.fixture(scope="module")
def reports():
    return {
        "ann": benchmark(["unguided,beam=3", "greedy"], 30, envs=[P5], score=True),
        "bo": benchmark(["greedy", "random"], 30, envs=[P5, P7], score=True),
    }


def test_two_files_make_one_table_and_one_plot(gaps, reports, monkeypatch):
    Path("ann.json").write_text(json.dumps(reports["ann"]))
    Path("bo.json").write_text(json.dumps(reports["bo"], indent=2), "utf-16", newline="\r\n")
    monkeypatch.setattr("gaps_agents.evaluation.comparison.play_deals", None)
    out = gaps("merge ann.json bo.json --plot both.png --against cpu-seconds --csv both.csv").out
    for text in ("greedy (ann)", "greedy (bo) - random", "not played", "saves on Puzzle-7"):
        assert text in out
    assert Path("both.png").stat().st_size > 1000
    assert len(Path("both.csv").read_text().splitlines()) == 1 + 2 + 4

    merged = json.loads(gaps("merge ann.json bo.json --json").out)
    assert merged == merge_benchmarks(reports)
    assert merged["methods"][2]["results"] == reports["bo"]["methods"][0]["results"]
    legend = {text.get_text() for text in plot_benchmark(merged, "seconds").legends[0].texts}
    assert {"unguided (ann)", "unguided (bo)", "random"} < legend
    again = merge_benchmarks({"both": merged, "cy": reports["ann"]})
    assert [one["name"] for one in again["sources"]] == ["ann", "bo", "cy"]


def test_one_report_comes_back_as_it_was(reports):
    assert merge_benchmarks({"ann": reports["ann"]}) == reports["ann"]


@pytest.mark.parametrize(
    "name",
    [
        "benchmark-v1.json",
        "dbd5439/benchmark.json",
        "66d0db5/benchmark.json",
        *(f"faee290/{name}.json" for name in ("plain", "score", "merged")),
    ],
)
def test_every_releases_report_can_be_shown(gaps, name):
    done = gaps(f"merge {SAMPLES / name} --csv rows.csv --plot p.png --against cpu-seconds")
    assert (done.status, "greedy" in done.out) == (0, True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"games": 31}, "ann has games 30 and bo has 31"),
        ({"deals": "validation"}, "ann has deals test and bo has validation"),
        ({"max_steps": 5}, "ann has max_steps 1000 and bo has 5"),
        ({"format": "gaps-evaluation"}, "bo: not a gaps-benchmark file"),
        ({"version": 3}, "upgrade gaps-env"),
        ({"methods": [{"name": 3}]}, r"bo: .* at `\$.methods\[0\].name`"),
        (
            {"methods": [{"name": "a", "agents": [], "results": {P5: {"status": "finished"}}}]},
            "bo: Object missing required field `wins`",
        ),
        (
            {
                "methods": [
                    {
                        "name": "a",
                        "agents": [],
                        "results": {P5: {"status": "finished", "win_rate": float("nan")}},
                    }
                ]
            },
            r"bo: Expected `float` >= 0.0 .*win_rate",
        ),
    ],
)
def test_what_does_not_compare_is_refused(reports, change, message):
    with pytest.raises(InputError, match=message):
        merge_benchmarks(reports | {"bo": reports["bo"] | change})


@pytest.mark.parametrize("form", ["", "--markdown"])
def test_another_persons_names_cannot_steer_the_terminal(gaps, reports, form):
    text = json.dumps(reports["ann"]).replace("unguided", r"\u001b[2Jmine")
    Path("ann.json").write_text(text.replace(P5, "[/b]"))
    shown = gaps(f"merge ann.json {form}").out
    assert "\x1b" not in shown
    assert "x1b[2Jmine" in shown.replace("\\", "")
    assert "[/b]" in shown.replace("\\", "")


def test_a_stored_score_keeps_its_time_and_width_and_loses_its_boards():
    stored = json.loads((SAMPLES / "faee290/score.json").read_text())
    merged = merge_benchmarks([SAMPLES / "faee290/score.json", SAMPLES / "faee290/plain.json"])
    old, new = (report["methods"][2]["results"][P5]["saves"] for report in (stored, merged))
    assert (new["cpu_seconds"], new["width"]) == (old["cpu_seconds"], old["width"])
    assert new["intervals"]["cpu_seconds"] == old["intervals"]["cpu_seconds"]
    assert old["boards"] > 0
    assert "boards" not in new


@pytest.mark.parametrize("agents", [3, 5])
def test_each_files_differences_are_shown(gaps, agents):
    report = benchmark({f"m{n}": "greedy" for n in range(agents)}, 2, envs=[P5])
    for name in "abc":
        Path(f"{name}.json").write_text(json.dumps(report))
    out = gaps("merge a.json b.json c.json").out
    for name in "abc":
        assert re.search(rf"m[02] \({name}\) - m[02] \({name}\)", out)


def test_a_merge_of_merges_has_distinct_names(reports):
    both = merge_benchmarks({"a": reports["ann"], "b": reports["ann"]})
    merged = merge_benchmarks({"ab": both, "a": reports["ann"], "c": reports["ann"]})
    names = [method["name"] for method in merged["methods"] + merged["control"]]
    assert len(set(names)) == len(names)
    assert len({source["name"] for source in merged["sources"]}) == 4


def test_an_unscored_file_says_where_it_departs_from_the_standard_setting(gaps):
    Path("seven.json").write_text(json.dumps(benchmark(["random"], envs=[P13], seed=7)))
    out = gaps("merge", ROOT / "docs/data/leaderboard.json", "seven.json").out
    assert "This departs from the standard setting: seed 7, not 0." in out


def test_any_iterable_of_files_or_reports_is_taken_and_an_empty_file_named(gaps, reports):
    for name, report in reports.items():
        Path(f"{name}.json").write_text(json.dumps(report))
    assert len(merge_benchmarks(Path().glob("*.json"))["methods"]) == 4
    assert merge_benchmarks(list(reports.values()))["methods"][1]["name"] == "greedy (1)"
    Path("empty.json").touch()
    assert gaps("merge empty.json").err == "gaps merge: error: empty.json: it is empty\n"


def test_a_stored_report_of_version_2_opens_whole():
    path = SAMPLES / "benchmark-v2.json"
    assert merge_benchmarks([path]) == json.loads(path.read_text())
