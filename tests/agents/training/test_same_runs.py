"""Two runs count as the same only when that is known."""

import json
import os
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import pytest
from support import assert_same_state, checkpoint_of

from gaps_agents import benchmark, train
from gaps_agents.settings import PPOSettings
from gaps_agents.training.curves import plot_curves
from gaps_env import InputError, Rules, Simulator

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.usefixtures("gaps"),
]
TINY = {"env": "GapsPuzzle-5-v0", "envs": 16, "rollout_steps": 8, "batch_size": 64, "steps": 256}
TINY |= {"validations": 1, "validation_games": 5, "test_games": 0}


def shaped(cost):
    return lambda step: step.rewards - cost


def rows_of(*runs):
    """The runs of each row, which the plot must agree with."""
    methods = benchmark(runs, 2, envs=["GapsPuzzle-5-v0"])["methods"]
    legend = plot_curves(list(map(Path, runs))).legends[0].get_texts()
    assert len({text.get_text() for text in legend}) == len(methods) + 2
    return {method["name"]: method["agents"] for method in methods}


def test_runs_with_objects_share_a_row_only_in_a_group():
    train("a", reward=shaped(0.0), seed=0, **TINY)
    train("b", reward=shaped(5.0), seed=1, **TINY)
    assert rows_of("a", "b") == {"a": ["a"], "b": ["b"]}
    train("c", reward=shaped(0.0), seed=2, group="free", **TINY)
    train(resume="a", reward=shaped(0.0), group="free")
    assert rows_of("a", "b", "c") == {"free": ["a", "c"], "b": ["b"]}
    train("d", reward=shaped(0.0), seed=3, group="free", gamma=0.5, **TINY)
    with pytest.raises(InputError, match="a and d are both in the group free, but differ in gamma"):
        rows_of("a", "d")


def test_seeds_share_a_row_only_while_their_file_is_the_same():
    for seed, cost in enumerate([0, 0, 5]):
        Path("mine.py").write_text(f"def pay(step):\n    return 0 * step.rewards - {cost}\n")
        run = train(f"seed-{seed}", reward="mine.py:pay", seed=seed, **TINY)
        assert (run.metrics["rollout/ep_rew_mean"] < 0) == (cost > 0)
    rows = rows_of("seed-0", "seed-1", "seed-2")
    assert rows == {"seed-*": ["seed-0", "seed-1"], "seed-2": ["seed-2"]}


@pytest.mark.parametrize("seed", [0, 1])
def test_a_run_with_a_callback_is_no_seed_of_its_baseline(seed):
    train("curriculum", on_update=lambda run: None, seed=seed, **TINY)
    train("baseline", **TINY)
    assert list(rows_of("curriculum", "baseline")) == ["curriculum", "baseline"]


def test_one_seed_twice_is_not_two_seeds():
    for name in "ab":
        train(name, **TINY)
    assert list(rows_of("a", "b")) == ["a", "b"]


@pytest.mark.long
def test_a_callback_must_be_given_again_and_the_folder_holds_its_script(gaps):
    script = (
        f"import gaps_agents\ngaps_agents.train('a', on_update=lambda run: run.stop(), **{TINY})"
    )
    Path("staged.py").write_text(script)
    subprocess.run([sys.executable, "staged.py"], check=True)
    assert Path("a/code/main-script.py").read_text() == script
    for line in ("train --config a/settings.json", "train --resume a"):
        assert gaps(line).fails_with("given on_update in Python")
        assert gaps(line).fails_with("as a/code/main-script.py did")
    for resume in (False, True):
        with pytest.raises(InputError, match="on_update"):
            train("a", resume=resume, **TINY)


def test_a_call_with_an_object_never_returns_the_old_run_unasked():
    weights = [1, 0]

    def reward(step):
        return weights[0] * step.rewards

    train("a", reward=reward, **TINY)
    weights[0] = 2
    with pytest.raises(InputError, match=r"whether you have changed your reward.*resume=True"):
        train("a", reward=reward, **TINY)
    assert train("a", resume=True, reward=reward, **TINY).metrics == {}
    with pytest.raises(InputError, match="other settings: gamma"):
        train("a", resume=True, reward=reward, gamma=0.5, **TINY)
    with pytest.raises(InputError, match="needs the run's folder"):
        train(resume=True)


def test_a_config_from_another_folder_points_at_the_runs_copy(gaps):
    Path("shaping.py").write_text("def pay(step, cost):\n    return step.rewards - cost\n")
    train("a", reward="shaping.py:pay,cost=0.5", **TINY)
    Path("other").mkdir()
    os.chdir("other")
    advice = "--reward ../a/code/shaping.py:pay"
    assert gaps("train --config ../a/settings.json").fails_with(advice)
    assert gaps(f"train --config ../a/settings.json --out b {advice}").status == 0
    assert_same_state("../a", "b")


def test_a_damaged_settings_file_does_not_stop_a_resume(gaps):
    train("a", **TINY)
    Path("a/settings.json").write_text("{")
    assert gaps("train --resume a --steps 384").status == 0
    assert json.loads(Path("a/settings.json").read_text())["steps"] == 384


@pytest.mark.parametrize("by_callback", [False, True])
@pytest.mark.parametrize(
    ("deal", "mark"),
    [(999_999, "(trained on test deals) "), (10**6, "(trained on validation deals) "), (2**32, "")],
)
def test_starts_from_held_out_deals_mark_the_run(deal, mark, by_callback):
    def start_once(run):
        run.starts = boards if run.steps == 128 else None

    boards = Simulator(Rules(ranks=5, redeals=0)).deal([2**40, deal])
    given = {"on_update": start_once} if by_callback else {"starts": boards}
    run = train("a", **TINY | given | {"test_games": 2})
    assert run.report["agents"][0]["name"] == f"{mark}a"
    train(resume="a", steps=384, **given)
    assert list(rows_of("a")) == [f"{mark}a"]


def test_stored_settings_have_declared_fields_only():
    train("a", gamma=0.5, **TINY)
    stored = checkpoint_of("a").settings
    assert type(stored) is PPOSettings
    assert [field.name for field in fields(stored)] == list(vars(stored))
    assert "gamma=0.5" in repr(replace(stored, seed=1))
