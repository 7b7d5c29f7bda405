import re
import runpy
import subprocess
import sys

import minari
import numpy as np
import pytest
import torch
from support import ROOT

from gaps_agents import evaluate, load, train
from gaps_env import Rules, Simulator

TD = f"{ROOT}/examples/td_afterstates.py:TD"


@pytest.fixture
def win_rate_of(monkeypatch, capsys):
    """Those that take masks use illegal="raise", so one that finishes made only legal moves."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name))
        wins, games = re.search(r"won (\d+) of (\d+)", capsys.readouterr().out).groups()
        return int(wins) / int(games)

    return run


@pytest.fixture(autouse=True)
def _datasets_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))


def random_ceiling(**rules):
    return evaluate(load("random"), 2000, rules=Rules(**rules)).interval[1]


@pytest.mark.long
def test_stock_maskable_ppo_beats_random_play_on_a_small_board(win_rate_of):
    # As the example says, it reaches only 32 to 35%, and random play's interval ends at 29.5%.
    assert win_rate_of("maskable_ppo.py", 100_000) > random_ceiling(ranks=4, redeals=0) + 0.01


@pytest.mark.long
@pytest.mark.parametrize("learner", ["maskable_ppo", "ppo", "dqn"])
def test_stock_learners_learn_from_features(win_rate_of, learner):
    assert (
        win_rate_of(f"features_{learner}.py", 400_000 if learner == "ppo" else 200_000, 1000)
        > 1.5 * random_ceiling()
    )


@pytest.mark.long
def test_plain_torch_ppo_learns(win_rate_of):
    assert win_rate_of("torch_ppo.py", 600_000) > random_ceiling(ranks=5, redeals=0)


@pytest.mark.long
def test_alphazero_saves_a_network_that_has_learned(win_rate_of, tmp_path):
    win_rate_of("gumbel_alphazero.py", 100_000, tmp_path / "weights", 2)
    assert evaluate(load(tmp_path / "weights"), 1000).win_rate > 2 * random_ceiling()


@pytest.fixture
def output_of(tmp_path):
    def run(name, *arguments):
        command = [sys.executable, ROOT / "examples" / name, *map(str, arguments), tmp_path]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    return run


@pytest.mark.long
def test_the_shaping_sweep_shows_its_cost_beside_none(output_of):
    shown = "".join(output_of("shaping_sweep.py", 30_000, 200).split())
    told = re.findall(r"cost-([\d.]+)_seed-2:reward=.*?:dead_gaps,cost=([\d.]+)\.", shown)
    assert sorted(told) == [("0", "0"), ("0.02", "0.02")]


@pytest.mark.long
def test_the_auxiliary_loss_is_shown_beside_plain_ppo(output_of):
    wins = re.findall(r"(\w+), seed \d: won (\d+)", output_of("auxiliary_loss.py", 8000, 500))
    assert [name for name, _ in wins] == ["PPO"] * 3 + ["AuxiliaryPPO"] * 3
    assert wins[0][1] != wins[3][1] or wins[1][1] != wins[4][1]


@pytest.mark.long
def test_the_curriculum_is_shown_beside_its_control(output_of):
    curriculum, control = output_of("curriculum.py", 20_000, 200).splitlines()
    assert re.match(r"curriculum .*moves.* won [1-9]", curriculum)
    assert re.match(r"control: won [1-9]", control)


@pytest.mark.long
def test_the_td_learner_learns_from_the_planes(gaps):
    line = f"train --out a --algorithm {TD} --steps 400000 --threads 2"
    assert gaps(f"{line} --validations 1 --validation-games 50 --test-games 0").status == 0
    assert evaluate(load("a"), 1000).interval[0] > 2 * evaluate(load("greedy"), 1000).win_rate


@pytest.mark.slow
def test_the_td_learner_resumes_exactly_and_sweeps(gaps):
    small = {"algorithm": TD, "ranks": 5, "envs": 16}
    small |= {"steps": 1000, "validations": 1, "validation_games": 5, "threads": 1}
    whole = train("whole", test_games=0, **small)
    assert train("cut", on_update=lambda run: run.stop(), test_games=0, **small).steps < 1000
    resumed = train("cut", resume=True, on_update=lambda run: None, test_games=0, **small)
    weights = [run.learner.network.state_dict() for run in (whole, resumed)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)

    flags = " ".join(f"--{name.replace('_', '-')} {small[name]}" for name in small)
    assert gaps(f"sweep --out swept --seeds 0 --vary td_lambda=0.5,0.9 {flags}").status == 0
    shown = "".join(gaps("evaluate swept --games 20").out.split())
    assert "td_lambda=0.5" in shown
    assert "td_lambda=0.9" in shown


@pytest.mark.long
def test_the_grid_network_learns_from_its_teacher(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["", "30000", str(tmp_path / "weights")])
    runpy.run_path(str(ROOT / "benchmarks/recipes/distil_grid.py"))
    assert evaluate(load(tmp_path / "weights"), 200).games["locked"].mean() > 30  # random: 25


@pytest.mark.long
def test_the_small_guide_learns_from_its_teacher(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "weights"), "0.005"])
    runpy.run_path(str(ROOT / "benchmarks/recipes/distil_guide.py"))
    guided, control = (
        evaluate(load(name, beam=8), 300, env="GapsPuzzle-13-v0", deals="validation")
        for name in (tmp_path / "weights", "unguided")
    )
    assert guided.win_rate > control.interval[1]


@pytest.mark.long
def test_the_recipe_of_ppo_attention_plays_both_games_and_resumes(monkeypatch, tmp_path):
    for _ in range(2):
        monkeypatch.setattr(sys, "argv", ["", str(tmp_path), "0.002"])
        runpy.run_path(str(ROOT / "benchmarks/recipes/train_attention.py"), run_name="__main__")
    agent, shipped = load(tmp_path, weights="last"), load("ppo-attention")
    assert agent.training.steps == 3 * 512 * 16  # two rollouts of the full game, and one of puzzles
    assert set(agent.settings.differences(shipped.settings)) == {"steps", "validation_games"}


@pytest.mark.long
def test_the_recipe_of_expert_joins_its_runs(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path), "0.0001"])
    runpy.run_path(str(ROOT / "benchmarks/recipes/train_expert.py"))
    cards = Simulator().deal(range(5))
    pair, guide, player = (
        load(tmp_path / file).policy_and_value(cards)
        for file in (
            "expert.safetensors",
            "last-guide/checkpoint.safetensors",
            "deep-player/checkpoint.safetensors",
        )
    )
    assert pair[0] == pytest.approx(player[0])
    assert pair[1] == pytest.approx(guide[1])
    assert pair[1] != pytest.approx(player[1])
    shallow, deepened = (
        load(tmp_path / file).policy_and_value(cards)[1]
        for file in ("guide/checkpoint.safetensors", "deep-guide-start.safetensors")
    )
    assert deepened == pytest.approx(shallow, rel=0.2)


@pytest.mark.long
def test_behaviour_cloning_learns(gaps, win_rate_of):
    assert gaps("dataset greedy --id gaps/greedy-v0 --games 200 --ranks 8").status == 0
    assert win_rate_of("behaviour_cloning.py", "gaps/greedy-v0", 5) > random_ceiling(ranks=8)


@pytest.mark.slow
def test_a_dataset_loads_and_recovers_its_env(gaps):
    line = "dataset random --id mine-v0 --games 60 --ranks 5 --redeals 0 --observation planes"
    assert "60 games" in gaps(line).out
    dataset = minari.load_dataset("mine-v0")
    env = dataset.recover_environment()
    assert env.get_wrapper_attr("rules") == Rules(ranks=5, redeals=0)
    for episode, about in zip(
        dataset, dataset.storage.get_episode_metadata(range(60)), strict=True
    ):
        assert about["options"]["deal"] >= 2**32
        seen = [env.reset(options=about["options"])[0]]
        steps = [env.step(action) for action in episode.actions]
        seen += [step[0] for step in steps]
        for key in ("observation", "action_mask"):
            np.testing.assert_array_equal(episode.observations[key], [obs[key] for obs in seen])
        assert episode.rewards.tolist() == [step[1] for step in steps]
        assert episode.terminations[-1]
    assert gaps(line).fails_with("exists")
    assert gaps("dataset random --id ../mine").fails_with("looks like")
