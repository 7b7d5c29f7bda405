"""Training with a process on each core."""

import copy
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from support import checkpoint_of

from gaps_agents import PPO, Learner, train
from gaps_agents.networks.mlp import MlpNetwork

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


@pytest.mark.long
@pytest.mark.parametrize("start", [["script.py"], ["-c", OWN_NETWORK]], ids=["script", "prompt"])
def test_a_network_from_a_script_or_a_prompt_trains_on_two_cores_and_repeats(tmp_path, start):
    (tmp_path / "script.py").write_text(OWN_NETWORK)
    done = subprocess.run([sys.executable, *start], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "started\n"), done.stderr
    assert len(list(tmp_path.glob("*.pid"))) == 1 + 3  # a worker for each call
    whole, parts = (checkpoint_of(tmp_path / name) for name in ("whole", "parts"))
    torch.testing.assert_close(whole.tensors, parts.tensors, atol=0, rtol=0)
    assert [point["games"] for point in whole.facts["curve"]] == [21] * 3


@pytest.mark.filterwarnings("error")
def test_a_learner_with_settings_from_a_notebook_trains_on_two_cores(tmp_path):
    class Local(Telling):
        class Settings(PPO.Settings):
            weight: float = 0.1

    assert train(tmp_path / "a", algorithm=Local, **SMALL).metrics["worker"] != os.getpid()


class Telling(PPO):
    def update(self):
        if self.rank:
            self.log("worker", os.getpid())
        return super().update()


def test_a_dead_worker_is_an_error_and_the_checkpoint_stays_whole(tmp_path):
    def kill_the_worker(run):
        if run.steps == 1032:
            os.kill(int(run.metrics["worker"]), signal.SIGKILL)

    with pytest.raises(ChildProcessError, match=r"process died.*keeps its last checkpoint"):
        train(tmp_path, algorithm=Telling, on_update=kill_the_worker, **SMALL)
    assert checkpoint_of(tmp_path).facts["steps"] == 1032
    assert train(resume=tmp_path, algorithm=Telling, threads=1, on_update=None).steps == 2064


def processes_in(session):
    """Those that still run."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, own, *_ = stat.read_text().rpartition(")")[2].split()
            found += [stat.parent] * (int(own) == session and state != "Z")
    return found


LOOPBACK = "0100007F"


def addresses_of(process):
    """The local ends of its internet sockets, as /proc writes them."""
    tables = [process / "net" / name for name in ("tcp", "tcp6", "udp", "udp6")]
    rows = [
        row.split() for one in tables if one.exists() for row in one.read_text().splitlines()[1:]
    ]
    files = set()
    for descriptor in (process / "fd").iterdir():
        with suppress(OSError):
            files.add(os.readlink(descriptor))
    return {row[1].partition(":")[0] for row in rows if f"socket:[{row[9]}]" in files}


@on_linux
@pytest.mark.long
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP])
def test_a_signal_leaves_a_checkpoint_and_no_process(tmp_path, stop):
    command = [sys.executable, "-m", "gaps_agents", "train", "--out", tmp_path, *ENDLESS]
    command += ["--checkpoint-seconds", "0.1"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        try:
            while (
                not (tmp_path / "curve.json").exists() or not checkpoint_of(tmp_path).facts["steps"]
            ):
                assert run.poll() is None
                time.sleep(0.05)
            everyone = processes_in(run.pid)
            assert len(everyone) > 1
            assert {address for one in everyone for address in addresses_of(one)} == {LOOPBACK}
            if stop == signal.SIGSTOP:  # for the worker, and then Ctrl-C
                os.kill(max(int(one.name) for one in everyone), stop)
                time.sleep(0.5)
                stop = signal.SIGINT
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
    steps = checkpoint_of(tmp_path).facts["steps"]
    assert train(resume=tmp_path, steps=steps + 1, threads=1).steps == steps + 516


def test_a_network_that_cannot_travel_trains_alone(tmp_path):
    class Locked(MlpNetwork):
        lock = threading.Lock()

    with pytest.warns(UserWarning, match="on one core.*lock"):
        assert train(tmp_path, network=Locked, **SMALL).steps == 2064


@pytest.mark.long
def test_a_sweeps_worker_can_have_workers(gaps):
    flags = [flag for flag in ENDLESS if not flag.startswith(("--steps", "--test-games"))]
    assert gaps("sweep --out s --seeds 0 1 --workers 2 --steps 2000", *flags).status == 0
    train("a", **SMALL)
    torch.testing.assert_close(
        checkpoint_of("a").tensors, checkpoint_of("s/seed-0").tensors, atol=0, rtol=0
    )


class Regression(Learner):
    """Not PPO: each process fits its share of some fixed rows. The first bias is frozen."""

    max_grad_norm = 0.5

    def make_optimizer(self):
        return torch.optim.SGD(self.network.parameters(), momentum=0.5)

    def update(self):
        rows = torch.arange(6 * 19 * 20.0).view(6, 19, 4, 5).sin()[self.rank :: self.world_size]
        logits, values = self.network(rows)
        self.step((logits.sin().sum(1) + values.square()).mean())
        self.log("ranks", self.all_reduce(torch.tensor(self.rank)))
        if self.rank == 2 and self.updates == 3:
            raise FileNotFoundError("of my own")
        return len(rows)

    @staticmethod
    def max_processes(settings):
        return 3


def test_three_processes_learn_what_one_learns_from_all_their_rows(tmp_path):
    def watch(run):
        run.learner.network.head.bias.requires_grad = False
        seen.append((run.metrics["ranks"], copy.deepcopy(run.learner.network.state_dict())))

    seen = []
    small = {"algorithm": Regression, "network": "mlp", "ranks": 5, "width": 8, "steps": 24}
    small |= {"validation_games": 2, "test_games": 0, "on_update": watch}
    train(tmp_path / "alone", threads=1, **small)
    with pytest.raises(FileNotFoundError, match="of my own"):
        train(tmp_path / "together", threads=3, **small)
    ranks, weights = zip(*seen, strict=True)
    assert ranks == (0, 0, 0, 0, 3, 3, 3)
    torch.testing.assert_close(weights[4:], weights[:3])
    assert weights[6]["head.bias"].equal(weights[4]["head.bias"])
    assert not weights[6]["head.weight"].equal(weights[4]["head.weight"])


class Heads(torch.nn.Module):
    """Each process orders its layers in its own way, as it would a set."""

    scale = 1.0
    leader = None

    def __init__(self, rules, width):
        super().__init__()
        sizes = {"policy": rules.num_actions, "value": 1}
        names = sorted(sizes, reverse=os.getpid() != self.leader)
        self.heads = torch.nn.ModuleDict({name: torch.nn.Linear(21, sizes[name]) for name in names})

    def forward(self, cards):
        assert (self.scale, self.heads.value.weight.dtype) == (0.1, torch.float64)
        inputs = cards.to(torch.get_default_dtype()) * self.scale
        return self.heads.policy(inputs), self.heads.value(inputs)


def test_workers_get_the_class_and_the_dtype_as_they_are_now_and_match_weights_by_name(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(Heads, "scale", 0.1)
    monkeypatch.setattr(Heads, "leader", os.getpid())
    torch.set_default_dtype(torch.float64)
    try:
        train(tmp_path, network=Heads, on_update=lambda run: run.stop(), **SMALL)
        assert train(tmp_path, network=Heads, **SMALL).steps == 2064
    finally:
        torch.set_default_dtype(torch.float32)


def test_signals_that_the_caller_handles_reach_its_handlers_and_spare_the_worker(tmp_path):
    def send(run):
        number = signal.SIGUSR1 if run.steps < 1000 else signal.SIGTERM
        for process in (os.getpid(), int(run.metrics["worker"])):
            os.kill(process, number)

    def note(number, _):
        heard.append((number, checkpoint_of(tmp_path).facts["steps"]))

    heard = []
    before = {number: signal.signal(number, note) for number in (signal.SIGUSR1, signal.SIGTERM)}
    try:
        with pytest.raises(KeyboardInterrupt):
            train(tmp_path, algorithm=Telling, on_update=send, **SMALL)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    assert heard == [(signal.SIGUSR1, 0), (signal.SIGTERM, 1032)]


UNDER_TORCHRUN = f"""
import gaps_agents, gaps_env

def steer(run):
    run.starts = gaps_env.Simulator(run.settings.rules).deal(range(2**32, 2**32 + 9))
    if run.steps == 1032:
        run.stop()

small = {SMALL} | dict(test_games=5, reward=lambda step: 2 * step.rewards, on_update=steer)
del small["threads"]
try:
    gaps_agents.train("refused", **small | dict(gamma=7))
except gaps_env.InputError:
    stopped = gaps_agents.train("run", **small)
run = gaps_agents.train("run", **small)
wins = gaps_agents.evaluate(run.agent(), 5).wins
print(stopped.steps, run.steps, run.report["agents"][0]["wins"] == wins)
"""


@on_linux
@pytest.mark.long
def test_two_nodes_under_torchrun_train_as_two_threads_do(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    nodes = []
    for rank in range(2):
        (tmp_path / str(rank)).mkdir()
        (tmp_path / str(rank) / "script.py").write_text(UNDER_TORCHRUN)
        line = f"-m torch.distributed.run --nnodes 2 --node-rank {rank} --master-addr 127.0.0.1"
        line += f" --master-port {port} --local-addr 127.0.0.1 script.py"
        environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
        nodes.append(
            subprocess.Popen(
                [sys.executable, *line.split()],
                cwd=tmp_path / str(rank),
                env=environment,
                stdout=subprocess.PIPE,
                text=True,
            )
        )
    try:
        assert [node.communicate(timeout=200)[0] for node in nodes] == ["1032 2064 True\n"] * 2
    finally:
        for node in nodes:
            node.terminate()
    assert os.listdir(tmp_path / "1") == ["script.py"]
    local = UNDER_TORCHRUN.replace('del small["threads"]', "")
    subprocess.run([sys.executable, "-c", local], cwd=tmp_path, check=True)
    ours, theirs = (checkpoint_of(tmp_path / folder) for folder in ("run", "0/run"))
    assert ours.settings == theirs.settings
    torch.testing.assert_close(ours.tensors, theirs.tensors, atol=0, rtol=0)
