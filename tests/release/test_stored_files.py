"""The other files of every release open whole. Never regenerate them."""

import json
import shutil
from pathlib import Path

import minari
import numpy as np
import pytest
from support import SAMPLES

from gaps_agents import evaluate, load, make_tasks
from gaps_agents.evaluation.journal import read_journal
from gaps_env import Rules, load_record, text


def assert_holds(ours, stored, but):
    """`ours` has every entry of `stored`, and may have more."""
    if isinstance(stored, dict):
        for key in stored.keys() - but:
            assert_holds(ours[key], stored[key], but)
    elif isinstance(stored, list):
        for one, other in zip(ours, stored, strict=True):
            assert_holds(one, other, but)
    else:
        assert ours == pytest.approx(stored)


def test_a_csv_is_written_as_it_was(gaps):
    gaps("evaluate greedy random --env Gaps-v0 --games 4 --workers 1 --csv games.csv")
    assert Path("games.csv").read_text() == (SAMPLES / "games-v1.csv").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("release", ["dbd5439", "66d0db5"])
def test_a_benchmark_reports_what_it_did_and_keeps_the_earlier_games(gaps, release):
    stored = json.loads((SAMPLES / release / "benchmark.json").read_text())
    names = [method["name"] for method in stored["methods"]]
    shutil.copy(SAMPLES / release / "journal.jsonl", "j.jsonl")
    line = "--games 6 --envs GapsPuzzle-5-v0 Gaps-v1 --workers 1 --json --out j.jsonl"
    report = json.loads(gaps("benchmark", *names, *line.split()).out)
    assert_holds(
        report, stored, {"version", "versions", "cpu_seconds_per_game", "wall_seconds_per_game"}
    )
    kept = Path("j.jsonl").read_bytes()
    assert kept.startswith((SAMPLES / release / "journal.jsonl").read_bytes())


@pytest.mark.slow
def test_an_evaluation_reports_what_it_did(gaps):
    stored = json.loads((SAMPLES / "66d0db5/expert-1/results.json").read_text())
    stored["agents"], stored["pairs"] = stored["agents"][1:], stored["pairs"][3:]
    line = "evaluate unguided,beam=4 greedy random --env GapsPuzzle-5-v0 --games 300 --workers 1"
    report = json.loads(gaps(line, "--json").out)
    assert_holds(report, stored, {"cpu_seconds_per_game", "wall_seconds_per_game"})


@pytest.mark.parametrize(
    ("file", "rows", "rules"),
    [
        ("journal-v1.jsonl", 1, Rules(ranks=5)),
        ("dbd5439/journal.jsonl", 4, None),
        ("66d0db5/journal.jsonl", 4, None),
    ],
)
def test_saved_games_are_read_whole(file, rows, rules):
    assert len(read_journal(SAMPLES / file)) == rows
    first = read_journal(SAMPLES / file)[0]
    again = evaluate(
        load(first["agent"]), env=first["env"], deals=first["games"]["deal"], rules=rules
    )
    assert {name: again.games[name].tolist() for name in first["games"]} == first["games"]


def test_a_survey_is_taken_up(gaps):
    shutil.copy(SAMPLES / "survey-v1.jsonl", "survey.jsonl")
    line = "solve --fixed-suits --nodes 20000 --json --workers 1 --out survey.jsonl --deals 0:3"
    assert json.loads(gaps(line).out)["deals"] == 3
    assert Path("survey.jsonl").read_bytes() == (SAMPLES / "survey-v1.jsonl").read_bytes()


@pytest.mark.parametrize("name", ["record-v1-deal", "record-v1-board", "66d0db5/record"])
def test_a_record_replays(name):
    path = SAMPLES / f"{name}.json"
    game, stored = load_record(path), json.loads(path.read_text())
    assert (list(game.history), game.to_text()) == (stored["actions"], stored["final_board"])
    assert game.stop_loops == stored.get("stop_loops", False)


def test_tasks_are_made_as_they_were_and_their_solutions_are_paid():
    rows = [json.loads(row) for row in (SAMPLES / "66d0db5/tasks.jsonl").read_text().splitlines()]
    assert rows == make_tasks(2, ranks=5, moves=8, deals="test")
    replies = [f"<answer>{row['solution']}</answer>" for row in rows]
    assert text.reward(replies, board=[row["board"] for row in rows]) == [1, 1]


@pytest.mark.parametrize(
    ("folder", "name"), [("minari-v1", "gaps/sample-v0"), ("dbd5439/minari", "gaps/judged-v0")]
)
def test_a_minari_dataset_replays_in_its_recovered_env(tmp_path, monkeypatch, folder, name):
    shutil.copytree(SAMPLES / folder, tmp_path / "datasets")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    dataset = minari.load_dataset(name)
    env = dataset.recover_environment()
    for episode, about in zip(dataset, dataset.storage.get_episode_metadata([0, 1]), strict=True):
        env.reset(options=about["options"])
        seen, rewards, *_ = zip(*map(env.step, episode.actions), strict=True)
        assert list(rewards) == episode.rewards.tolist()
        for key, stored in episode.observations.items():
            np.testing.assert_array_equal([one[key] for one in seen], stored[1:])
        if "judged" in name:
            assert episode.infos["verdicts"].shape == episode.observations["action_mask"].shape
