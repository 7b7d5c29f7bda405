"""The programs and files of commit dbd5439 keep working. Never regenerate these samples."""

import json
import shutil

import minari
import numpy as np
import pytest
import safetensors.torch
import support
import torch
from sb3_contrib import MaskablePPO

import gaps_agents
import gaps_env.compiled
from gaps_env import ENV_IDS, Rules

from .surface import describe, episode_of, flags_of
from .test_released_programs import assert_takes_the_same_calls

SAMPLES = support.SAMPLES / "dbd5439"
NAMES, FLAGS, MOVES, CONSTANTS, BENCHMARK = (
    json.loads((SAMPLES / f"{name}.json").read_text())
    for name in ("names", "flags", "moves", "constants", "benchmark")
)
pytestmark = pytest.mark.filterwarnings("ignore:these weights were trained")


@pytest.mark.parametrize("path", NAMES)
def test_a_name_keeps_its_members_and_arguments(path):
    now = describe(path)
    assert now.keys() >= NAMES[path].keys()
    for member, released in NAMES[path].items():
        if released is not None:
            assert_takes_the_same_calls(now[member], released)


def test_the_ids_and_the_compiled_names_stay():
    assert ENV_IDS.items() >= CONSTANTS["ids"].items()
    assert vars(gaps_env.compiled).keys() >= set(CONSTANTS["compiled"])
    assert issubclass(gaps_env.InputError, ValueError)


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert set(flags_of(command)) >= set(FLAGS[command])


@pytest.mark.slow
@pytest.mark.parametrize("case", MOVES)
def test_an_agent_keeps_its_moves(case):
    (name, options, env, rules), lines = json.loads(case), MOVES[case]
    agent, rules = gaps_agents.load(name, **options), rules and Rules(**rules)
    results = gaps_agents.evaluate(agent, len(lines), env=env, rules=rules, keep_actions=True)
    assert results.actions == lines


def test_a_beam_keeps_its_attributes():
    agent = gaps_agents.load("ppo", beam=2)
    gaps_agents.evaluate(agent, 2, env="GapsPuzzle-5-v0")
    assert agent.evaluations > 0
    assert agent.settings.width == 96
    game = gaps_env.Game.deal(0)
    assert agent.explain(game) == gaps_agents.load("ppo").explain(game)


@pytest.mark.parametrize("env", sorted(CONSTANTS["ids"].keys() - {"Gaps-v0"}))
def test_an_id_shows_what_it_showed(env):
    with np.load(SAMPLES / "episodes.npz") as stored:
        for name, now in episode_of(env).items():
            np.testing.assert_array_equal(now, stored[f"{env} {name}"], strict=True)


@pytest.mark.slow
def test_a_run_gives_its_stored_results_and_resumes_from_all_its_state(gaps):
    shutil.copytree(SAMPLES / "run", "a")
    stored = json.loads((SAMPLES / "run/results.json").read_text())
    run = gaps_agents.train(resume="a")
    for ours, theirs in zip(run.report["agents"], stored["agents"], strict=True):
        for key in theirs.keys() - {"name", "cpu_seconds_per_game"}:
            assert ours[key] == pytest.approx(theirs[key])
    theirs = safetensors.torch.load_file(SAMPLES / "run/checkpoint.safetensors")
    ours = safetensors.torch.load_file("a/checkpoint.safetensors")
    torch.testing.assert_close({key: ours[key] for key in theirs}, theirs, atol=0, rtol=0)

    run = gaps_agents.train(resume="a", steps=384, test_games=0)
    assert (run.steps, run.model.num_timesteps, run.env.rules) == (384, 384, Rules(ranks=5))
    ours = safetensors.torch.load_file("a/checkpoint.safetensors")
    moved = [(ours[key] - theirs[key]).abs().max() for key in theirs if key.startswith("network.")]
    assert 0 < max(moved) < 0.05
    assert gaps("plot a --out a.png").status == 0


def test_an_sb3_zip_goes_on_learning():
    model = MaskablePPO.load(SAMPLES / "sb3.zip")
    assert (model.settings.network, model.settings.env) == ("grid", "Gaps-v1")
    assert len(model.policy.optimizer.state) == len(list(model.policy.parameters()))
    model.set_env(gaps_agents.load_model(SAMPLES / "run", envs=2).env)
    assert model.learn(16).num_timesteps == 16


def test_saved_games_open_and_a_benchmark_reports_what_it_did(gaps):
    shutil.copy(SAMPLES / "journal.jsonl", "j.jsonl")
    line = "benchmark greedy random --games 6 --envs GapsPuzzle-5-v0 Gaps-v1 --workers 1 --json"
    report = json.loads(gaps(line, "--out", "j.jsonl").out)
    with open("j.jsonl", "rb") as file:
        assert file.read().startswith((SAMPLES / "journal.jsonl").read_bytes())
    for key in BENCHMARK.keys() - {"versions", "methods"}:
        assert report[key] == BENCHMARK[key]
    for ours, theirs in zip(report["methods"], BENCHMARK["methods"], strict=True):
        for env, result in theirs["results"].items():
            for key in result.keys() - {"cpu_seconds_per_game"}:
                assert ours["results"][env][key] == result[key]


def test_a_dataset_with_verdicts_replays_in_its_recovered_env(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES / "minari", tmp_path / "datasets")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    dataset = minari.load_dataset("gaps/judged-v0")
    env = dataset.recover_environment()
    for episode, about in zip(dataset, dataset.storage.get_episode_metadata([0, 1]), strict=True):
        env.reset(options=about["options"])
        seen = [env.step(action)[0]["observation"] for action in episode.actions]
        np.testing.assert_array_equal(seen, episode.observations["observation"][1:])
        assert episode.infos["verdicts"].shape == episode.observations["action_mask"].shape
