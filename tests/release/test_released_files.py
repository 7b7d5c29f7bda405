"""What the first release stored opens whole. Never regenerate these samples."""

import json
import shutil
from pathlib import Path

import minari
import numpy as np
import pytest
import safetensors.torch
import torch
from sb3_contrib import MaskablePPO
from support import SAMPLES

import gaps_agents
from gaps_env import Rules, load_record


def test_a_run_gives_its_stored_results(gaps):
    stored = json.loads((SAMPLES / "run-v1/results.json").read_text())
    line = f"evaluate --json --workers 1 --games {stored['games']}"
    report = json.loads(gaps(line, SAMPLES / "run-v1", "greedy", "random").out)
    for key in stored.keys() - {"agents", "pairs"}:
        assert report[key] == stored[key]
    for kind in ("agents", "pairs"):
        for ours, theirs in zip(report[kind], stored[kind], strict=True):
            for key in theirs.keys() - {"name", "first", "second", "cpu_seconds_per_game"}:
                assert ours[key] == pytest.approx(theirs[key])


def test_a_run_resumes_as_it_did(gaps):
    shutil.copytree(SAMPLES / "run-v1", "a")
    assert gaps("train --resume a --steps 1024 --test-games 0").status == 0
    ours = safetensors.torch.load_file("a/checkpoint.safetensors")
    for key, theirs in safetensors.torch.load_file(SAMPLES / "run-v1-resumed.safetensors").items():
        if key.startswith("games."):
            torch.testing.assert_close(ours[key], theirs)
        elif key.startswith("network."):  # another CPU rounds in another way
            torch.testing.assert_close(ours[key], theirs, atol=0.02, rtol=0)
    assert gaps("plot a --out a.png").status == 0


def test_an_sb3_zip_and_a_weights_file_hold_the_same_model():
    zipped = MaskablePPO.load(SAMPLES / "sb3-v1.zip")
    model = gaps_agents.load_model(SAMPLES / "weights-v1.safetensors")
    torch.testing.assert_close(zipped.policy.state_dict(), model.policy.state_dict())
    assert zipped.settings == model.settings
    assert len(zipped.policy.optimizer.state) == len(list(zipped.policy.parameters()))
    seen, masks = model.env.reset(), model.env.action_masks()
    ours, theirs = (
        one.predict(seen, action_masks=masks, deterministic=True)[0] for one in (model, zipped)
    )
    assert ours.tolist() == theirs.tolist()
    zipped.set_env(model.env)
    assert zipped.learn(32).num_timesteps == 32
    agent = gaps_agents.load(SAMPLES / "weights-v1.safetensors")
    assert gaps_agents.evaluate(agent, 20, rules=Rules(ranks=5)).wins > 0


def test_a_csv_is_written_as_it_was(gaps):
    gaps("evaluate greedy random --games 4 --workers 1 --csv games.csv")
    assert Path("games.csv").read_text() == (SAMPLES / "games-v1.csv").read_text()


def test_a_survey_is_taken_up(gaps):
    shutil.copy(SAMPLES / "survey-v1.jsonl", "survey.jsonl")
    line = "solve --fixed-suits --nodes 20000 --json --workers 1 --out survey.jsonl --deals 0:3"
    assert json.loads(gaps(line).out)["deals"] == 3
    assert Path("survey.jsonl").read_bytes() == (SAMPLES / "survey-v1.jsonl").read_bytes()


@pytest.mark.parametrize("kind", ["deal", "board"])
def test_a_record_replays(kind):
    path = SAMPLES / f"record-v1-{kind}.json"
    game, stored = load_record(path), json.loads(path.read_text())
    assert (list(game.history), game.to_text()) == (stored["actions"], stored["final_board"])


def test_a_minari_dataset_replays_in_its_recovered_env(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES / "minari-v1", tmp_path / "datasets")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    dataset = minari.load_dataset("gaps/sample-v0")
    env = dataset.recover_environment()
    for episode, about in zip(dataset, dataset.storage.get_episode_metadata([0, 1]), strict=True):
        env.reset(options=about["options"])
        seen, rewards, *_ = zip(*map(env.step, episode.actions), strict=True)
        assert list(rewards) == episode.rewards.tolist()
        for key, stored in episode.observations.items():
            np.testing.assert_array_equal([one[key] for one in seen], stored[1:])
