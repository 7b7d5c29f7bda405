"""Training with a process on each core."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch

from gaps_agents import train
from gaps_agents.networks import storage
from gaps_agents.networks.mlp import MlpNetwork
from gaps_agents.networks.soap import Soap
from gaps_agents.settings import Settings
from gaps_agents.training.team import Team, assembled, default_cores
from gaps_agents.training.trainer import Run
from gaps_env import Rules

pytestmark = pytest.mark.slow
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
SMALL = {"ranks": 5, "width": 16, "envs": 129, "rollout_steps": 4, "batch_size": 256, "threads": 2}
SMALL |= {"steps": 2000, "validations": 2, "validation_games": 21, "test_games": 0}
ENDLESS = [
    f"--{name.replace('_', '-')}={value}" for name, value in (SMALL | {"steps": 10**9}).items()
]

# No main guard, and a class that exists only in the script, as in a notebook.
OWN_NETWORK = f"""
import os, torch, gaps_agents
from gaps_agents.networks import storage
print("started")

class Net(torch.nn.Module):
    def __init__(self, rules, width):
        super().__init__()
        layers = torch.nn.LazyLinear(width), torch.nn.BatchNorm1d(width), torch.nn.Dropout(0.1)
        self.body, self.head = torch.nn.Sequential(*layers), torch.nn.Linear(width, 34)

    def forward(self, cards):
        if self.training:
            open(f"{{os.getpid()}}.pid", "w").close()
        out = self.head(self.body(cards.to(self.head.weight)))
        return out[:, 1:], out[:, 0]

gaps_agents.train("whole", network=Net, **{SMALL})
try:
    gaps_agents.train("parts", network=Net, on_update=lambda run: 1 / (run.steps - 1032), **{SMALL})
except ZeroDivisionError:
    gaps_agents.train(resume="parts", network=Net)
"""


def checkpoint(folder):
    return storage.load(Path(folder, "checkpoint.safetensors"))


def fit(member, rows):
    """Not PPO: a few steps of regression. The first layer's bias is frozen."""
    for _ in range(3):
        logits, values = member.network(torch.from_numpy(rows))
        (logits.sin().sum() + values.square().sum()).backward()
        member.descend(max_norm=0.5)
    return os.getpid(), member.sum(np.arange(300_000.0) * (1 + member.rank))


def fail_in_a_worker(member, job):
    if member.rank:
        raise FileNotFoundError("of my own")
    member.sum(np.zeros(1))


def test_three_members_learn_what_one_learns_from_all_their_rows():
    settings = Settings(network="mlp", width=8, rules=Rules(ranks=4), threads=3)
    rows = np.random.default_rng(0).normal(size=(10, 19, 4, 4))

    def parts():
        torch.manual_seed(0)
        network = MlpNetwork(settings.rules, width=8)
        network.body[0].bias.requires_grad = False
        return settings, network, Soap(network.parameters(), 0.01, eps=1e-3)

    alone, together = parts(), parts()
    with assembled(*together, 64) as team:
        for _ in range(2):
            Team(*alone).run(fit, [rows])
            results = team.run(fit, [rows[share] for share in team.shares(len(rows))])
        with pytest.raises(FileNotFoundError, match="of my own"):
            team.run(fail_in_a_worker, [None] * 3)
    assert not multiprocessing.active_children()
    assert len({pid for pid, _ in results}) == 3
    for _, total in results:
        np.testing.assert_array_equal(total, 6 * np.arange(300_000.0))
    for ours, theirs in zip(together[1:], alone[1:], strict=True):
        ours, theirs = (one.state_dict().get("state", one.state_dict()) for one in (ours, theirs))
        torch.testing.assert_close(dict(ours), dict(theirs))
    assert together[1].body[0].bias.equal(parts()[1].body[0].bias)
    assert not together[1].head.bias.equal(parts()[1].head.bias)


@pytest.mark.long
@pytest.mark.parametrize("start", [["script.py"], ["-c", OWN_NETWORK]], ids=["script", "prompt"])
def test_a_network_from_a_script_or_a_prompt_trains_on_two_cores_and_repeats(tmp_path, start):
    (tmp_path / "script.py").write_text(OWN_NETWORK)
    done = subprocess.run([sys.executable, *start], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "started\n"), done.stderr
    assert len(list(tmp_path.glob("*.pid"))) == 1 + 3  # a worker for each call
    whole, parts = (checkpoint(tmp_path / name) for name in ("whole", "parts"))
    torch.testing.assert_close(whole.tensors, parts.tensors, atol=0, rtol=0)
    assert [point["games"] for point in whole.facts["curve"]] == [21] * 3


def test_a_dead_worker_is_an_error_and_the_checkpoint_stays_whole(tmp_path):
    def kill_the_worker(run):
        if run.steps == 1032:
            (worker,) = multiprocessing.active_children()
            os.kill(worker.pid, signal.SIGKILL)

    with pytest.raises(ChildProcessError, match=r"process died.*keeps its last checkpoint"):
        train(tmp_path, on_update=kill_the_worker, **SMALL)
    assert checkpoint(tmp_path).facts["steps"] == 1032
    assert train(resume=tmp_path, threads=1, on_update=None).steps == 2064


def processes_in(session):
    """Those that still run."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, own, *_ = stat.read_text().rpartition(")")[2].split()
            found += [stat.parent] * (int(own) == session and state != "Z")
    return found


def internet_sockets_of(process):
    tables = [process / "net" / name for name in ("tcp", "tcp6", "udp", "udp6")]
    rows = [row for table in tables if table.exists() for row in table.read_text().splitlines()[1:]]
    files = set()
    for descriptor in (process / "fd").iterdir():
        with suppress(OSError):
            files.add(os.readlink(descriptor))
    return files & {f"socket:[{row.split()[9]}]" for row in rows}


@on_linux
@pytest.mark.long
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_a_checkpoint_and_no_process(tmp_path, stop):
    command = [sys.executable, "-m", "gaps_agents", "train", "--out", tmp_path, *ENDLESS]
    command += ["--checkpoint-seconds", "0.1"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        try:
            while not (tmp_path / "curve.json").exists() or not checkpoint(tmp_path).facts["steps"]:
                assert run.poll() is None
                time.sleep(0.05)
            everyone = processes_in(run.pid)
            assert len(everyone) > 1
            assert not any(map(internet_sockets_of, everyone))
            # A terminal signals the whole group.
            (os.kill if stop == signal.SIGKILL else os.killpg)(run.pid, stop)
            errors = run.communicate(timeout=60)[1]
        finally:
            run.kill()
    deadline = time.monotonic() + 30
    while processes_in(run.pid):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert "Traceback" not in errors
    if stop != signal.SIGKILL:
        assert (run.returncode, "Stopped and saved" in errors) == (128 + stop, True)
    steps = checkpoint(tmp_path).facts["steps"]
    assert train(resume=tmp_path, steps=steps + 1, threads=1).steps == steps + 516


def test_a_daemon_trains_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert default_cores() == 1
    with pytest.warns(UserWarning, match="on one core.*daemon"):
        assert train(tmp_path, **SMALL).steps == 2064


def test_a_network_that_cannot_travel_trains_alone(tmp_path):
    class Locked(MlpNetwork):
        lock = threading.Lock()

    with pytest.warns(UserWarning, match="on one core.*lock"):
        assert train(tmp_path, network=Locked, **SMALL).steps == 2064


@pytest.mark.long
def test_a_sweeps_worker_can_lead_a_team(gaps):
    flags = [flag for flag in ENDLESS if not flag.startswith(("--steps", "--test-games"))]
    assert gaps("sweep --out s --seeds 0 1 --workers 2 --steps 2000", *flags).status == 0
    Run.start(Settings.new(SMALL), Path("a")).train()
    torch.testing.assert_close(
        checkpoint("a").tensors, checkpoint("s/seed-0").tensors, atol=0, rtol=0
    )
