"""The runs and models of every release open, resume and play as well. Never regenerate them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from sb3_contrib import MaskablePPO
from support import SAMPLES

import gaps_agents
from gaps_agents.networks import storage
from gaps_agents.training.checkpoints import unpack
from gaps_env import Rules

RUNS = ["run-v1", "dbd5439/run"]
RUNS += [f"66d0db5/{kind}-{cores}" for kind in ("ppo", "expert") for cores in (1, 2)]
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("run", [*RUNS, "faee290/ppo-2", "faee290/own-2"])
def test_a_run_plays_to_its_stored_win_rates(run):
    stored = json.loads((SAMPLES / run / "results.json").read_text())
    settings = storage.load_policy(SAMPLES / run).settings
    game = {"env": settings.env, "rules": settings.rules}
    agent = gaps_agents.load(SAMPLES / run, beam=settings.beam)
    results = gaps_agents.evaluate(agent, stored["games"], **game)
    # Those releases' agents had a guard against loops. Under Gaps-v1's mask it seldom acted.
    low, high = stored["agents"][0]["interval"]
    if settings.env == "Gaps-v0":
        assert low <= results.win_rate <= high
    else:
        assert abs(results.wins - stored["agents"][0]["wins"]) <= max(1, 0.02 * stored["games"])
    greedy = gaps_agents.evaluate(gaps_agents.load("greedy"), stored["games"], **game)
    assert greedy.wins == stored["agents"][-2]["wins"]


@pytest.mark.parametrize("run", RUNS)
def test_a_run_resumes_from_all_its_state(gaps, run):
    shutil.copytree(SAMPLES / run, "a")
    before = storage.load(Path("a/checkpoint.safetensors"))
    opened = gaps_agents.train(resume="a", test_games=0)
    states = opened.learner.optimizer.state_dict()["state"]
    flat = {f"{index}.{name}": one for index in states for name, one in states[index].items()}
    torch.testing.assert_close(flat, before.part("optimizer"), atol=0, rtol=0)
    torch.testing.assert_close(
        dict(opened.learner.network.state_dict()), before.part("network"), atol=0, rtol=0
    )
    games = opened.learner.envs.state_dict()
    for name, rows in before.part("games").items():
        assert (games[name] == rows.numpy()[: len(games[name])]).all()

    resumed = gaps_agents.train(resume="a", steps=opened.steps + 1, test_games=0)
    assert resumed.steps > opened.steps == before.metadata["steps"]
    assert resumed.curve[: len(opened.curve)] == opened.curve
    weights = resumed.learner.network.state_dict()
    moved = [(weights[key] - one).abs().max() for key, one in before.part("network").items()]
    assert 0 < max(moved) < 0.05
    assert gaps("plot a --out a.png").status == 0


def test_the_first_run_resumes_as_it_did(gaps, monkeypatch):
    monkeypatch.setattr(np.random, "default_rng", np.random.RandomState)  # it shuffled minibatches
    shutil.copytree(SAMPLES / "run-v1", "a")
    assert gaps("train --resume a --steps 1024 --test-games 0").status == 0
    ours = safetensors.torch.load_file("a/checkpoint.safetensors")
    for key, theirs in safetensors.torch.load_file(SAMPLES / "run-v1-resumed.safetensors").items():
        if key.startswith("games.") and key != "games.steps":  # forced moves counted as steps
            torch.testing.assert_close(ours[key], theirs)
        elif key.startswith("network."):  # another CPU rounds in another way
            torch.testing.assert_close(ours[key], theirs, atol=0.02, rtol=0)


def test_a_run_with_a_learners_state_and_starts_resumes(tmp_path):
    class Remembering(gaps_agents.PPO):
        class Settings(gaps_agents.PPO.Settings):
            memories: int = 0

        def load_state_dict(self, state):
            self.state = state

    folder = shutil.copytree(SAMPLES / "run-v4", tmp_path / "a")
    assert gaps_agents.evaluate(gaps_agents.load(folder), 20).wins > 0
    run = gaps_agents.train(resume=folder, algorithm=Remembering, steps=24)
    assert (run.steps, run.settings.memories, len(run.starts)) == (24, 3, 2)
    array, tensor = run.learner.state["pair"]
    assert (array.tolist(), tensor.tolist(), run.learner.state[1]) == ([0, 1], [1], "text")
    assert {int(one["step"]) for one in run.learner.optimizer.state.values()} == {6}


OWN_CODE = "--reward mine.py:taxed --algorithm mine.py:Counting"


def test_a_run_of_two_processes_with_a_users_reward_and_learner_resumes_in_one(gaps):
    shutil.copytree(SAMPLES / "faee290/own-2", "a")
    shutil.copy("a/code/mine.py", ".")
    before = storage.load(Path("a/checkpoint.safetensors"))
    assert before.settings.by_name()["bonus"] == 0.25
    own = {"reward": "mine.py:taxed", "algorithm": "mine.py:Counting", "test_games": 0}
    opened = gaps_agents.train("a", config="a/settings.json", **own | {"test_games": 200})
    assert (opened.steps, opened.learner.calls, opened.settings.bonus) == (512, 4, 0.25)
    assert (opened.learner.envs.cards() == before.part("games")["cards"].numpy()).all()
    resumed = gaps_agents.train(resume="a", steps=768, **own)
    assert (resumed.steps, resumed.learner.calls) == (768, 6)
    assert resumed.settings.reward == "mine.py:taxed,cost=0.02"
    assert {int(state["step"]) for state in resumed.learner.optimizer.state.values()} == {6}


@pytest.mark.long
def test_a_run_of_two_processes_resumes_in_two(gaps):
    shutil.copytree(SAMPLES / "faee290/own-2", "a")
    shutil.copy("a/code/mine.py", ".")
    assert gaps(f"train --resume a --steps 768 --processes 2 {OWN_CODE}").status == 0
    checkpoint = storage.load(Path("a/checkpoint.safetensors"))
    state = unpack(json.loads(checkpoint.metadata["state"]), checkpoint.part("state"))
    assert state["learners"] == ({"calls": 6, "rank": 0}, {"calls": 6, "rank": 1})


def test_a_run_from_a_script_resumes_when_asked_to(gaps):
    def doubled(step):
        return 2 * step.rewards

    shutil.copytree(SAMPLES / "faee290/script", "a")
    assert gaps("train --config a/settings.json").fails_with("as a/code/main-script.py did")
    assert gaps_agents.train(resume="a", reward=doubled).steps == 16


def test_the_seeds_of_a_sweep_with_a_reward_file_are_still_one_method():
    with pytest.warns(UserWarning, match="ranks=4"):
        report = gaps_agents.benchmark([SAMPLES / "faee290/sweep"], 2, envs=["GapsPuzzle-5-v0"])
    assert [len(method["agents"]) for method in report["methods"]] == [2]


def test_a_zip_with_settings_of_version_4_keeps_them():
    model = MaskablePPO.load(SAMPLES / "faee290/sb3.zip")
    assert (model.settings.rules.ranks, model.settings.rollout_size) == (4, 8)
    assert model.settings.changed({"gamma": 0.5}).gamma == 0.5


@pytest.mark.long
def test_a_run_of_version_5_goes_on_under_the_script_that_it_keeps(tmp_path):
    folder = shutil.copytree(SAMPLES / "run-v5", tmp_path / "run-v5")
    stored = storage.load(folder / "checkpoint.safetensors").settings
    assert (stored.group, stored.objects) == ("tempered", ("algorithm", "on_update"))
    script = shutil.copy(folder / "code/main-script.py", tmp_path)
    steps, log_alpha = subprocess.check_output([sys.executable, script], cwd=tmp_path).split()
    # Adam moves it by about its group's rate: twice by 0.0005, and after the stop by half that.
    assert (int(steps), float(log_alpha)) == (32, pytest.approx(1 - 0.0015, abs=1e-4))


def test_a_finished_sweep_is_not_trained_again(gaps):
    shutil.copytree(SAMPLES / "66d0db5/sweep", "sweep")
    (checkpoint,) = Path("sweep").glob("*/checkpoint.safetensors")
    before = checkpoint.read_bytes()
    line = "sweep --out sweep --vary reward=sparse --seeds 0 --ranks 4 --width 1 --layers 1"
    line += " --optimizer adam --envs 2 --rollout-steps 4 --batch-size 4 --steps 8"
    assert gaps(line, "--validation-games", 2).out.split() == [str(checkpoint.parent)]
    assert checkpoint.read_bytes() == before


@pytest.mark.parametrize(
    ("file", "source", "env"),
    [
        ("sb3-v1.zip", "weights-v1.safetensors", "Gaps-v0"),
        ("dbd5439/sb3.zip", "dbd5439/run", "Gaps-v1"),
        ("66d0db5/sb3.zip", "66d0db5/ppo-1", "Gaps-v1"),
    ],
)
def test_an_sb3_zip_goes_on_learning_and_becomes_an_agent(tmp_path, file, source, env):
    model = MaskablePPO.load(SAMPLES / file)
    assert (model.settings.env, model.settings.gamma) == (env, model.gamma)
    assert len(model.policy.optimizer.state) == len(list(model.policy.parameters()))
    model.set_env(gaps_agents.load_model(SAMPLES / source, envs=model.n_envs).env)
    assert model.learn(32).num_timesteps == 32
    gaps_agents.save_model(model, tmp_path / "weights")
    assert gaps_agents.load_model(tmp_path / "weights").n_steps == model.n_steps
    agent = gaps_agents.load(tmp_path / "weights")
    assert gaps_agents.evaluate(agent, 20, rules=Rules(ranks=5)).wins > 0


def test_a_zip_and_a_weights_file_of_one_model_agree():
    zipped = MaskablePPO.load(SAMPLES / "sb3-v1.zip")
    model = gaps_agents.load_model(SAMPLES / "weights-v1.safetensors")
    torch.testing.assert_close(zipped.policy.state_dict(), model.policy.state_dict())
    assert zipped.settings == model.settings
    seen, masks = model.env.reset(), model.env.action_masks()
    ours, theirs = (
        one.predict(seen, action_masks=masks, deterministic=True)[0] for one in (model, zipped)
    )
    assert ours.tolist() == theirs.tolist()
