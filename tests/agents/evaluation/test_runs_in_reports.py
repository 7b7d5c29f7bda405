"""A run is scored as it was meant, and its row says what it is."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from support import SAMPLES, checkpoint_of

from gaps_agents import benchmark, evaluate, load, load_model, save_model, train
from gaps_agents.core.methods import pool_seeds
from gaps_agents.settings import Settings
from gaps_agents.training.curves import plot_curves

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
TINY = {"ranks": 5, "steps": 64, "envs": 8, "rollout_steps": 8, "batch_size": 32}
TINY |= {"validation_games": 5, "test_games": 0}
NETS = """
from gaps_agents.networks.mlp import MlpNetwork
class One(MlpNetwork): pass
class Two(MlpNetwork): pass
"""


def report_of(gaps, line):
    return json.loads(gaps(f"{line} --json --workers 1").out)


def test_a_run_plays_with_the_beam_that_validated_it(gaps):
    shutil.copytree(SAMPLES / "66d0db5/expert-1", "e")
    closing = json.loads(Path("e/results.json").read_text())
    beam = checkpoint_of("e").settings.beam
    report = report_of(gaps, f"evaluate e e,beam=none e,beam={beam + 1} --games {closing['games']}")
    own, bare, _ = report["agents"]
    assert [one["name"] for one in report["agents"]] == [
        f"e,beam={beam}",
        "e,beam=none",
        f"e,beam={beam + 1}",
    ]
    assert own["wins"] == evaluate(load("e"), closing["games"]).wins != bare["wins"]
    assert own["wins"] == pytest.approx(closing["agents"][0]["wins"], abs=0.02 * closing["games"])
    assert gaps("evaluate e,sample=true --games 2").status == 0


def test_a_row_gives_the_step_of_its_weights_and_the_last_can_be_picked(gaps):
    def collapse(run):
        run.learner.network.move_head.weight.data *= -1e3

    train(
        "a",
        init_from="ppo",
        on_update=collapse,
        **TINY | {"steps": 128, "validations": 1, "validation_games": 200},
    )
    runs = report_of(gaps, "evaluate a a,weights=last --games 5")["runs"]
    assert [one["steps"] for one in runs.values()] == [0, 128]
    assert runs["a"]["parents_steps"] > 1e7
    for command in ("evaluate a", "benchmark a --envs GapsPuzzle-5-v0"):
        assert "at step 0 + " in gaps(f"{command} --games 5").out
    assert gaps("evaluate a/policy.safetensors,weights=last").fails_with("takes a run's folder")


@pytest.mark.parametrize(
    ("deals", "sets"),
    [
        ("train", []),
        ("test", ["test"]),
        ("999999:1000001", ["test", "validation"]),
        ("3000000:0:-1500000", ["validation"]),
        ("5000000,7", ["test"]),
        (f"2000000:{2**62}", []),
    ],
)
def test_held_out_deals_are_recognised(deals, sets):
    assert Settings(deals=deals).held_out_sets == sets


def test_training_on_test_deals_marks_every_report_of_the_run_and_its_children(gaps):
    mark = "(trained on test deals) "
    run = train("a", deals="0:9", **TINY | {"test_games": 2})
    train("child", init_from="a", **TINY)
    save_model(load_model("child", deals="train"), "tuned")
    assert run.report["agents"][0]["name"] == f"{mark}a"
    shown = gaps("evaluate a child tuned --games 2 --csv g.csv").out
    for name in ("a", "child", "tuned"):
        assert mark + name in shown
        assert mark + name in Path("g.csv").read_text()
    (method,) = benchmark({"mine": run.agent()}, 2, envs=["GapsPuzzle-5-v0"])["methods"]
    assert method["name"] == method["curve"] == f"{mark}mine"
    assert plot_curves([Path("a")]).legends[0].get_texts()[0].get_text().startswith(mark)


def test_a_copy_of_a_run_repeats_without_its_parent(gaps):
    train("first", **TINY | {"validations": 1})
    train("second", init_from="first/checkpoint.safetensors", **TINY)
    shutil.rmtree("first")
    Path("second").rename("copy")
    again = train("again", config="copy/settings.json")
    torch.testing.assert_close(checkpoint_of("again").tensors, checkpoint_of("copy").tensors)
    third = train("third", init_from="again/checkpoint.safetensors", **TINY)
    assert [one["steps"] for one in third.parents] == [64, 64]
    assert again.parents[0]["settings"]["validations"] == 1


def test_a_sweep_of_mixed_networks_plays_and_names_their_differences(gaps):
    Path("nets.py").write_text(NETS)
    line = "sweep --out s --ranks 5 --steps 64 --envs 8 --validation-games 2 --seeds 0 --workers 1"
    gaps(line, "--vary", "network=grid,nets.py:One,nets.py:Two")
    command = "benchmark s,network=nets.py:One --envs GapsPuzzle-5-v0 --games 2"
    shown = gaps(command).out
    assert shown.count("Settings of s/") == 3
    assert "learning_rate=0.007" in shown
    assert "learning_rate=0.005" in shown
    assert "changed" not in shown
    Path("nets.py").write_text(NETS + "# edited")
    names = [one["name"] for one in report_of(gaps, command)["methods"]]
    assert [name.startswith("(nets.py changed since training)") for name in names] == [
        False,
        True,
        True,
    ]


@pytest.mark.parametrize(("budget", "groups"), [({"minutes": 1}, 2), ({}, 2), ({"steps": 9}, 1)])
def test_in_minutes_more_cores_are_another_method(budget, groups):
    runs = [(Path(str(n)), Settings(seed=n, threads=n, **budget)) for n in (1, 2)]
    assert len(pool_seeds(runs)) == groups


def test_the_seeds_of_a_lone_method_have_a_short_name_and_untrained_weights_are_called_so(gaps):
    for seed, wins in enumerate([(9, 1), (1, 9)]):
        counts = iter(wins)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                "gaps_agents.training.trainer.validate", lambda *_, c=counts: (next(c), 9)
            )
            train(
                f"runs/drc/seed-{seed}", seed=seed, validations=1, **TINY | {"validation_games": 9}
            )
    shown = gaps("benchmark runs/drc --envs GapsPuzzle-5-v0 --games 2 --markdown").out
    assert r"| runs/drc/seed-\*<br>(2 seeds)<br>seeds at steps 0; 64 |" in shown
    assert "The weights of runs/drc/seed-0 are the untrained ones" in shown
    assert "seed-1 are" not in shown
    legend = plot_curves([Path("runs/drc")]).legends[0]
    assert legend.get_texts()[0].get_text() == "runs/drc/seed-* (2 seeds)"


def test_an_empty_name_is_no_folder_of_runs(gaps):
    shutil.copytree(SAMPLES / "run-v1", "a")
    assert gaps("evaluate --games 2", "").fails_with("cannot be empty")
