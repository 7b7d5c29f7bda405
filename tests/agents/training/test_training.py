import itertools
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch
from support import ROOT, SAMPLES, assert_same_state
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gaps_agents import evaluate, load, train
from gaps_agents.core import run_folder
from gaps_agents.core.methods import pool_seeds
from gaps_agents.core.signals import Interrupted
from gaps_agents.networks import storage
from gaps_agents.networks.building import NETWORKS
from gaps_agents.networks.chains import ChainNetwork
from gaps_agents.networks.devices import torch_threads
from gaps_agents.settings import PPOSettings, Settings, read_settings
from gaps_agents.training.opening import open_run
from gaps_agents.training.validation import best_of
from gaps_env import Rules

pytestmark = pytest.mark.slow
TINY = {"steps": 2560, "ranks": 5, "width": 8, "layers": 2, "envs": 16, "rollout_steps": 8}
TINY |= {"batch_size": 64, "validations": 2, "validation_games": 20, "test_games": 0, "threads": 1}
SETTINGS = PPOSettings().changed(TINY)


@pytest.fixture
def tiny(tmp_path):
    run_folder.save_json(tmp_path / "tiny.json", SETTINGS.to_data())
    return tmp_path / "tiny.json"


def trained(folder, **changes):
    return train(folder, **TINY | changes)


def checkpoint(folder):
    return storage.load(Path(folder, run_folder.CHECKPOINT_FILE))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("finished")).folder


def test_ppo_learns(gaps):
    line = "train --out a --ranks 7 --redeals 1 --steps 80000 --envs 64 --batch-size 256"
    line += " --validation-games 500"
    assert "greedy" in gaps(line, "--validations", 2, "--test-games", 1000).out
    ours, greedy, random = json.loads(Path("a/results.json").read_text())["agents"]
    assert ours["interval"][0] > greedy["interval"][1] + 0.05 > random["win_rate"]
    events = EventAccumulator("a/tensorboard").Reload()
    assert (
        events.Scalars("validation/win_rate")[-1].value
        > events.Scalars("validation/win_rate")[0].value
    )
    rates = [event.value for event in events.Scalars("train/learning_rate")]
    assert rates == sorted(rates, reverse=True)
    assert rates[-1] > 0  # though the last rollout overshoots
    assert json.loads(Path("a/versions.json").read_text())["torch"] == torch.__version__


def test_one_thread_is_one_whatever_torch_was_set_to(tmp_path):
    seen = set()

    class Watched(ChainNetwork):
        def forward(self, cards):
            seen.add(torch.get_num_threads())
            return super().forward(cards)

    with torch_threads(2):
        trained(tmp_path, steps=1, network=Watched)
        evaluate(load(tmp_path, network=Watched), 5, rules=SETTINGS.rules)
        assert (seen, torch.get_num_threads()) == ({1}, 2)


def test_saved_settings_repeat_a_run_and_another_seed_does_not(gaps, finished):
    gaps("train --out again --config", finished / "settings.json")
    assert_same_state("again", finished)
    gaps("train --out other --seed 1 --config", finished / "settings.json")
    with pytest.raises(AssertionError):
        assert_same_state("other", finished)


def test_the_best_weights_are_picked_by_validation_wins(finished):
    best = max(point.wins for point in run_folder.curve_of(finished))
    assert len(run_folder.curve_of(finished)) == 3
    assert (
        evaluate(
            load(finished), 20, env=SETTINGS.env, deals="validation", rules=SETTINGS.rules
        ).wins
        == best
    )


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"optimizer": "adam", "env": "Gaps-v0"},
        {
            "network": "grid",
            "width": 16,
            "threads": 2,
            "envs": 128,
            "rollout_steps": 4,
            "batch_size": 256,
        },
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, changes):
    def interrupt(run):
        if run.steps == 1536:
            os.kill(os.getpid(), signal.SIGTERM)

    with pytest.raises(Interrupted):
        trained(tmp_path / "a", on_update=interrupt, **changes)
    assert checkpoint(tmp_path / "a").metadata["steps"] == 1536
    train(resume=tmp_path / "a", on_update=lambda run: None)
    assert_same_state(tmp_path / "a", trained(tmp_path / "b", **changes).folder)


@pytest.mark.long
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_run_survives_a_signal(gaps, tiny, stop):
    line = f"--config {tiny} --out a --steps 100000000 --checkpoint-seconds 0.001"
    command = [sys.executable, ROOT / "train.py", *line.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            while not Path("a/curve.json").exists() or checkpoint("a").metadata["steps"] < 500:
                assert process.poll() is None
                time.sleep(0.05)
            assert gaps("train --resume a").fails_with("another process")
            process.send_signal(stop)
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert "Traceback" not in errors
    if stop != signal.SIGKILL:
        assert (process.returncode, "--resume a" in errors) == (128 + stop, True)
    steps = checkpoint("a").metadata["steps"]
    resumed = gaps("train --resume a --steps", steps + 256)
    assert resumed.status == 0
    assert f"going on from step {steps:,}" in resumed.err
    assert checkpoint("a").metadata["steps"] == steps + 256


def test_weights_load_while_a_run_keeps_replacing_them(tmp_path):
    path, spare = tmp_path / "live", tmp_path / "spare"
    for size in (1, 5000):
        storage.save(
            tmp_path / str(size), SETTINGS, {"size": size}, network={"w": torch.ones(size)}
        )
    os.link(tmp_path / "1", path)

    def load_often():
        return [storage.load(path) for _ in range(1000)]

    with ThreadPoolExecutor(1) as pool:
        reading, names = pool.submit(load_often), itertools.cycle(["5000", "1"])
        while not reading.done():
            os.link(tmp_path / next(names), spare)
            spare.replace(path)
    for stored in reading.result():
        assert stored.part("network")["w"].sum() == stored.metadata["size"]


def test_a_run_that_was_overtaken_leaves_the_newer_checkpoint(finished, tmp_path):
    shutil.copytree(finished, tmp_path / "a")
    overtaken = open_run(None, tmp_path / "a", None, {"steps": 2688})
    train(resume=tmp_path / "a", steps=2816)
    with pytest.raises(ValueError, match="resume it again"):
        overtaken.train()
    assert checkpoint(tmp_path / "a").metadata["steps"] == 2816
    assert run_folder.settings_of(tmp_path / "a").steps == 2816


def test_a_full_disk_leaves_the_last_checkpoint(tmp_path, finished):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(run):
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))

    try:
        with pytest.raises(OSError, match=r"checkpoint\.safetensors"):
            trained(tmp_path, checkpoint_seconds=1e-9, on_update=fill_the_disk)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert checkpoint(tmp_path).metadata["steps"] == 128
    assert not list(tmp_path.glob(".*.partial"))
    train(resume=tmp_path, on_update=lambda run: None)
    assert_same_state(tmp_path, finished)


def test_nan_stops_the_run_and_leaves_the_last_checkpoint(tmp_path):
    def poison(run):
        next(run.learner.network.parameters()).data.fill_(float("nan"))

    with pytest.raises(FloatingPointError, match="NaN"):
        trained(tmp_path, checkpoint_seconds=1e-9, on_update=poison)
    assert all(tensor.isfinite().all() for tensor in checkpoint(tmp_path).tensors.values())


def rewrite_header(path, **changes):
    with safetensors.safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["gaps"]) | changes
    tensors = safetensors.torch.load(path.read_bytes())
    path.write_bytes(safetensors.torch.save(tensors, {"gaps": json.dumps(header)}))


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-50]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:50]), "damaged"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(b"\2\0\0\0\0\0\0\0[]"), "not weights"),
        (lambda path: safetensors.torch.save_file({}, path), "not weights"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4] + b"oops"), "checksum"),
        (lambda path: torch.save({"pickled": Path()}, path), "not weights"),
        (lambda path: rewrite_header(path, version=3), "upgrade gaps-env"),
        (Path.unlink, "holds no"),
    ],
)
def test_a_damaged_or_newer_file_gets_a_message(gaps, finished, damage, reason):
    shutil.copytree(finished, "a")
    for path in Path("a").glob("*.safetensors"):
        damage(path)
    assert gaps("train --resume a").fails_with(reason)
    assert gaps("evaluate a").fails_with(reason)


def test_our_weights_fit_any_rules_and_the_mlps_one_size(gaps, finished):
    other_rules = gaps("evaluate --games 5 --ranks 9 --fixed-suits", finished)
    assert (other_rules.status, other_rules.err.count("notice: these weights")) == (0, 1)
    assert "trained with ranks=5, fixed_suits=False" in other_rules.err
    trained("mlp", network="mlp")
    assert "ranks=5" in gaps("evaluate mlp --games 5").out
    assert gaps("train --init-from mlp --ranks 5").fails_with("for --network mlp --width 8")
    assert gaps("evaluate mlp --ranks 6").fails_with("tied to one board size")


def test_fine_tuning_starts_from_the_shipped_weights(gaps):
    line = "train --out a --init-from ppo --steps 1 --envs 8 --learning-rate 1e-9 --test-games 0"
    assert gaps(line, "--validation-games", 10).status == 0
    torch.testing.assert_close(
        checkpoint("a").part("network"), storage.load_policy("ppo").part("network")
    )


def test_a_network_of_ones_own_is_imported_only_when_named(gaps, tiny):
    Path("my_net.py").write_text(
        "import pathlib, torch\n"
        "pathlib.Path('imported').touch()\n"
        "class Net(torch.nn.Module):\n"
        "    def __init__(self, rules, width):\n"
        "        super().__init__()\n"
        "        self.layer = torch.nn.Linear(4 * rules.ranks + 1, rules.num_actions + 1)\n"
        "    def forward(self, cards):\n"
        "        out = self.layer(cards.float() / 48)\n"
        "        return out[:, 1:], out[:, 0]\n"
    )
    assert gaps("train --out a --network my_net:Net --test-games 5 --config", tiny).status == 0
    del sys.modules["my_net"]
    Path("imported").unlink()
    assert gaps("evaluate a").fails_with("never imports code")
    assert gaps("train --resume a").fails_with("never imports code")
    assert not Path("imported").exists()
    assert gaps("evaluate a,network=my_net:Net --games 5").status == 0
    assert gaps("train --resume a --network my_net:Net").status == 0


def test_a_mistaken_network_is_explained_before_a_run_starts(gaps, tiny):
    Path("net.py").write_text(
        "import torch\n"
        "class Net(torch.nn.Module):\n"
        "    def __init__(self, rules, width):\n"
        "        super().__init__()\n"
        "        self.layer = torch.nn.Linear(21, 34)\n"
        "    def forward(self, cards): return cards, cards[:, 0]\n"
    )
    assert gaps("train --network net.py:Net --config", tiny).fails_with("shape (batch, 33)")
    assert not Path("runs").exists()


@pytest.mark.parametrize(("bug", "kind"), [("len(5)", TypeError), ("int('x')", ValueError)])
def test_a_bug_in_a_network_keeps_its_traceback(gaps, tiny, bug, kind):
    Path("net.py").write_text(
        f"import torch\nclass Net(torch.nn.Module):\n    def __init__(self, rules, width): {bug}\n"
    )
    with pytest.raises(kind) as caught:
        gaps("train --network net.py:Net --config", tiny)
    assert caught.traceback[-1].path.name == "net.py"


def test_resuming_to_a_total_that_is_past_changes_nothing(gaps, finished):
    shutil.copytree(finished, "a")
    for budget in ("--steps 1000", "--minutes 1e-9"):
        assert gaps(f"train --resume a {budget}").fails_with("2,560 steps")
    assert run_folder.settings_of(Path("a")) == SETTINGS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.toml", b"steps = 7e0\r\nranks = 6\r\n[rules]\r\nredeals = 1\r\n"),
        ("a.json", '{"steps": 7, "rules": {"ranks": 6, "redeals": 1}}'.encode("utf-16")),
    ],
)
def test_settings_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_settings(tmp_path / name) == PPOSettings(steps=7, rules=Rules(ranks=6, redeals=1))


def test_flags_override_the_file_and_no_run_is_overwritten(gaps, tiny):
    for _ in range(2):
        gaps("train --minutes 0.001 --reward potential --gamma 0.5 --redeals 1 --config", tiny)
    changes = {"minutes": 0.001, "reward": "potential", "gamma": 0.5, "redeals": 1}
    assert run_folder.settings_of(Path("runs/run-2")) == SETTINGS.changed(changes)
    assert train(resume="runs/run-1").env.options.gamma == 0.5
    assert gaps("train --out runs/run-1").fails_with("other settings")
    assert gaps("train --resume runs/run-1 --seed 3").fails_with("keeps its seed")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("train --config typo.toml", "did you mean 'learning_rate'"),
        ("train --config /dev/null", "is empty"),
        ("train --envs 3 --rollout-steps 3 --batch-size 4", "last minibatch of one"),
        ("train --minutes 1 --steps 5", "not both"),
        ("train --network resnet", "chains, one-chain, mlp"),
        ("train --width 4096 --layers 32", "number of weights"),
        ("train --learning-rate 1e100", "learning_rate cannot be 1e+100"),
        ("train --env Gaps-v7", "Gaps-v1"),
        ("train --deals nowhere", "survey's file"),
        ("train --device gpu", "such as cpu: Expected one of"),
        ("train --init-from nowhere", "no run"),
        ("train --resume nowhere", "not a run's folder"),
        ("sweep --vary rewards=sparse", "did you mean 'reward'"),
        ("sweep --test-games 5", "gaps evaluate"),
        ("plot nowhere --out picture", ".png"),
        ("plot nowhere", "not a run's folder"),
    ],
)
def test_mistakes_get_a_message_and_leave_nothing_behind(gaps, line, reason):
    Path("typo.toml").write_text("learnig_rate = 0.1")
    assert gaps(line).fails_with(reason)
    assert not Path("runs").exists()


def test_a_sweep_is_summarised_and_plotted_by_seed(gaps, tiny, finished):
    from gaps_agents.training.curves import plot_curves

    line = f"sweep --config {tiny} --out s --seeds 0 1 --workers 1"
    line += " --vary reward=locked --vary reward=sparse"
    folders = gaps(line).out.split()
    assert_same_state("s/reward-locked_seed-0", finished)
    written = Path(folders[0], "settings.json").stat().st_mtime_ns
    assert gaps(line).out.split() == folders
    assert Path(folders[0], "settings.json").stat().st_mtime_ns == written

    report = json.loads(gaps("evaluate s --games 40 --json").out)
    assert [group["runs"] for group in report["seed_groups"]] == [folders[:2], folders[2:]]
    rates = [agent["win_rate"] for agent in report["agents"][:2]]
    assert report["seed_groups"][0]["std"] == pytest.approx(abs(rates[0] - rates[1]) / 2**0.5)

    figure = plot_curves([Path("s")])
    (axes,), labels = figure.axes, [text.get_text() for text in figure.legends[0].get_texts()]
    assert labels == ["reward=locked (2 seeds)", "reward=sparse (2 seeds)", "greedy", "random"]
    assert len(axes.collections) == 2
    gaps("plot s --title $^$ --out pictures/curves.png")
    assert Path("pictures/curves.png").read_bytes().startswith(b"\x89PNG")


def test_train_is_the_command_in_python(gaps, tiny):
    updates = []
    run = train("a", config=tiny, test_games=30, on_update=lambda run: updates.append(run.steps))
    gaps("train --out b --test-games 30 --config", tiny)
    assert_same_state("a", "b")
    assert updates == list(range(128, 2561, 128))
    assert run.report == json.loads(Path("a/results.json").read_text())
    assert run.report["env"] == "Gaps-v1"
    assert (
        run.report["agents"][0]["wins"]
        == evaluate(run.agent(), 30, env="Gaps-v1", rules=SETTINGS.rules).wins
    )
    train(resume="b", steps=2688, test_games=0)
    assert not Path("b/results.json").exists()


def test_the_metrics_are_floats_under_the_names_that_the_docs_list(tmp_path, tiny):
    seen = []
    run = train(tmp_path / "a", config=tiny, on_update=lambda run: seen.append(run.metrics))
    listed = re.findall(
        r"`((?:run|train|rollout|validation)/\w+)`", (ROOT / "docs/training.md").read_text()
    )
    listed.remove("train/auxiliary_loss")  # The default network brings no loss of its own.
    assert seen[-1].keys() == set(listed)
    assert {type(value) for metrics in seen for value in metrics.values()} == {float}
    assert [metrics["run/steps"] for metrics in seen] == list(range(128, 2561, 128))
    rates = [metrics["validation/win_rate"] for metrics in seen if "validation/win_rate" in metrics]
    assert rates == [point.win_rate for point in run.curve[1:]]
    assert set(EventAccumulator(str(tmp_path / "a/tensorboard")).Reload().Tags()["scalars"]) == set(
        listed
    )
    with pytest.raises(ValueError, match="on_update must be a function"):
        train(tmp_path / "b", on_update=5)


@pytest.mark.parametrize("network", NETWORKS)
def test_no_sizes_mean_what_they_meant_and_a_new_run_writes_its_own(tmp_path, network):
    old = Settings.from_data(
        SETTINGS.to_data() | {"network": network, "width": None, "layers": None}
    )
    assert old.sized().network_options == NETWORKS[network](old.rules).sizes
    open_run(tmp_path, False, None, vars(old))
    assert json.loads((tmp_path / "settings.json").read_text()) == json.loads(
        json.dumps(old.sized().to_data())
    )
    assert len(pool_seeds([(Path("a"), old), (Path("b"), replace(old.sized(), seed=1))])) == 1


def test_a_path_is_a_setting():
    assert Settings(init_from=Path("a")) == Settings(init_from="a")


def test_a_failing_callback_costs_no_work(tmp_path, tiny):
    with pytest.raises(ZeroDivisionError):
        train(tmp_path / "a", config=tiny, on_update=lambda run: 1 / (run.steps - 384))
    assert checkpoint(tmp_path / "a").metadata["steps"] == 384


def test_results_are_written_before_anything_is_printed(gaps, tiny, monkeypatch):
    def write(text):
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(sys.stdout, "write", write)
    assert gaps("train --out a --steps 1 --test-games 5 --config", tiny).status != 0
    assert Path("a/results.json").exists()


def test_a_run_trains_on_a_surveys_winnable_deals_however_few(gaps, tiny):
    gaps("solve --deals 5000000:5000006 --ranks 5 --no-twos-move --workers 1 --out s.jsonl")
    rows = map(json.loads, Path("s.jsonl").read_text().splitlines()[1:])
    winnable = {row["deal"] for row in rows if row["verdict"] == "winnable"}
    seen = set()
    run = train(
        "a",
        config=tiny,
        env="GapsPuzzle-5-v0",
        deals=Path("s.jsonl"),
        on_update=lambda run: seen.update(run.learner.envs.state_dict()["deal"]),
    )
    assert seen == winnable
    assert 0 < len(winnable) < 6
    assert run.settings.rules == Rules(ranks=5, redeals=0, twos_move=False)
    report = json.loads(gaps("evaluate a --json --deals s.jsonl").out)
    assert report["games"] == len(winnable)
    Path("s.jsonl").unlink()
    assert train(resume="a", steps=2688, on_update=lambda run: None).steps == 2688
    assert "taints" in gaps("train --steps 1 --deals 0:5 --config", tiny).err


@pytest.mark.parametrize(
    "damage",
    [Path.unlink, Path.touch, lambda path: shutil.copy(storage.SHIPPED / "ppo" / path.name, path)],
)
def test_resuming_mends_the_policy(gaps, finished, damage):
    shutil.copytree(finished, "a")
    Path("a/policy.safetensors").write_text("")
    damage(Path("a/policy.safetensors"))
    assert gaps("train --resume a").status == 0
    assert (
        Path("a/policy.safetensors").read_bytes() == (finished / "policy.safetensors").read_bytes()
    )


def test_a_flag_counts_even_if_the_settings_file_was_edited_to_match(gaps, finished):
    shutil.copytree(finished, "a")
    run_folder.save_settings(Path("a"), replace(SETTINGS, steps=2816))
    gaps("train --resume a --steps 2816")
    assert checkpoint("a").metadata["steps"] == 2816


def test_a_run_that_was_killed_before_its_settings_can_start_again(gaps, tiny):
    Path("a").mkdir()
    Path("a/versions.json").write_text("{")
    assert gaps("train --out a --steps 1 --config", tiny).status == 0


def test_a_slow_network_is_validated_on_fewer_deals(tmp_path, tiny):
    run = train(tmp_path / "a", config=tiny, minutes=1e-4, validation_games=100_000)
    assert [point.games for point in run.curve] == [50] * len(run.curve)


@pytest.mark.parametrize(
    ("wins", "full_games", "kept"),
    [
        ([0, 8, 2, 4], 2000, 3),
        ([0, 30, 2, 4], 2000, 1),
        ([0, 8, 2, 4], 50, 1),
        ([0, 8, 8, 4], 50, 2),
    ],
)
def test_luck_on_a_few_deals_does_not_displace_later_weights(wins, full_games, kept):
    curve = [run_folder.Measurement(step, 0.0, won, 50) for step, won in enumerate(wins)]
    assert best_of(curve, full_games).steps == kept


def test_a_new_grid_run_has_defaults_of_its_own_unless_a_file_decides(tmp_path, tiny):
    flags = {"network": "grid", "learning_rate": 0.001}
    new = open_run(tmp_path / "new", False, None, flags).settings
    assert (new.batch_size, new.gae_lambda, new.learning_rate) == (1024, 0.7, 0.001)
    assert open_run(tmp_path / "filed", False, tiny, flags).settings == SETTINGS.changed(flags)


@pytest.mark.parametrize(
    ("text", "flags", "batch_size"),
    [
        ('network = "grid"', {}, 1024),
        ("", {"network": "grid"}, 1024),
        ('network = "grid"', {"network": "mlp"}, 2048),
    ],
)
def test_what_a_file_leaves_out_comes_from_the_runs_network(tmp_path, text, flags, batch_size):
    config = tmp_path / "short.toml"
    config.write_text(f"rollout_steps = 32\n{text}")
    settings = open_run(tmp_path / "run", False, config, flags).settings
    assert (settings.rollout_steps, settings.batch_size) == (32, batch_size)


def test_settings_of_version_1_mean_the_first_env(tmp_path):
    assert read_settings(SAMPLES / "run-v1/settings.json").env == "Gaps-v0"
    stored = read_settings(SAMPLES / "settings-v2.json")
    assert stored == PPOSettings(
        env="GapsPuzzle-7-v0",
        deals="5000000,5000002",
        steps=1000,
        envs=512,
        rollout_steps=32,
        threads=1,
    )
    assert Settings.from_data({}).env == "Gaps-v1"


def test_ticks_show_their_true_values(finished):
    from gaps_agents.training.curves import plot_curves

    (axes,) = plot_curves([finished]).axes
    axes.set_ylim(0, 0.19)
    assert [
        float(label.get_text()[:-1]) / 100 for label in axes.get_yticklabels()
    ] == pytest.approx(axes.get_yticks())
