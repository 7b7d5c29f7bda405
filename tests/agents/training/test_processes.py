"""Training in several processes, each of which runs the same program."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from support import ROOT, assert_same_state, checkpoint_of

from gaps_agents import train

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(sys.platform != "linux", reason="reads /proc"),
    pytest.mark.usefixtures("gaps"),
]
SMALL = {"ranks": 5, "width": 16, "envs": 129, "rollout_steps": 4, "batch_size": 256}
SMALL |= {"steps": 2000, "validations": 2, "validation_games": 21, "test_games": 0}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in SMALL.items()]
GAPS = [sys.executable, "-m", "gaps_agents", "train"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run"]
ON_LOOPBACK = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]


def finish(*command, **how):
    return subprocess.run(command, capture_output=True, text=True, timeout=200, **how)


# Each process notes what happened in each case, and then goes on to the next.
CASES = f"""
import atexit, json, os, pathlib, weakref, torch, gaps_agents, gaps_env
from gaps_agents import PPO, Learner, train
from gaps_agents.learners import group
from gaps_agents.training import opening
RANK, SMALL = int(os.environ.get("RANK", 0)), {SMALL}

class Net(torch.nn.Module):
    "Each process orders its layers in its own way, as it would a set."
    def __init__(self, rules, width):
        super().__init__()
        layers = torch.nn.LazyLinear(width), torch.nn.BatchNorm1d(width), torch.nn.Dropout(0.1)
        self.body = torch.nn.Sequential(*layers)
        sizes = dict(policy=rules.num_actions, value=1, unused=1)
        names = sorted(sizes, reverse=RANK == 1)
        self.heads = torch.nn.ModuleDict((n, torch.nn.Linear(width, sizes[n])) for n in names)

    def forward(self, cards):
        hidden = self.body(cards.float())
        return self.heads.policy(hidden), self.heads.value(hidden)

class Regression(Learner):
    "Each process fits its share of some fixed rows."
    max_grad_norm = 0.5
    max_processes = staticmethod(lambda settings: 3)

    def make_optimizer(self):
        return torch.optim.SGD(self.network.parameters(), momentum=0.5)

    def update(self):
        rows = torch.arange(6 * 19 * 20.0).view(6, 19, 4, 5).sin()[self.rank :: self.world_size]
        logits, values = self.network(rows)
        self.step((logits.sin().sum(1) + values.square()).mean())
        self.table = torch.tensor([[1.0, 10], [2, 20]]) * (self.rank + 1)
        self.all_reduce(self.table[:, 0])
        return len(rows)

class Early(PPO):
    def step(self, loss):
        if self.rank == 0 or self.updates == 0:
            super().step(loss)

class Failing(PPO):
    def loss(self, batch):
        return super().loss(batch) + 1 / (1 - self.rank)

def shaping():
    weight, paid = [1], []
    def reward(step):
        paid.append(weight[0])
        return step.rewards + weight[0]
    def switch_off(run):
        weight[0] = 0
        if run.steps == 516:
            paid.clear()
    run = train("shaping", reward=reward, on_update=switch_off, **SMALL | dict(test_games=5))
    wins = gaps_agents.evaluate(run.agent(), 5).wins
    return [set(paid) == {{0}}, run.report["agents"][0]["wins"] == wins, run.metrics]

def resuming():
    def stop(run):
        if run.rank == 1 and run.steps == 1032:
            run.stop()
    train("whole", network=Net, **SMALL)
    steps = [train("parts", resume=True, network=Net, on_update=stop, **SMALL).steps for _ in "ab"]
    return [steps, RANK, gaps_agents.load("whole", network=Net).settings.processes]

def regression():
    small = dict(network="mlp", ranks=5, width=8, steps=24, validation_games=2, test_games=0)
    run = train(f"regression-{{os.environ.get('WORLD_SIZE')}}", algorithm=Regression, **small)
    return run.learner.table.tolist()

def other_code():
    opening.code_digest = lambda: RANK
    train("refused", **SMALL)

cases = dict(
    shaping=shaping,
    resuming=resuming,
    regression=regression,
    early=lambda: train("early", algorithm=Early, **SMALL),
    failing=lambda: train("failing", algorithm=Failing, **SMALL),
    callback=lambda: train("callback", on_update=lambda run: 1 / (1 - run.rank), **SMALL),
    other_seed=lambda: train("refused", seed=RANK, **SMALL),
    in_use=lambda: train("whole", **SMALL),
    alone=lambda: train("refused", algorithm=Learner),
    other_code=other_code,
)
if __name__ == "__main__":
    # This runs after our own handlers. A thread of ours that is left could abort Python's exit.
    def note_the_end():
        pathlib.Path(f"{{RANK}}.ended").write_text(str(backend() is None))
    atexit.register(note_the_end)
    results = dict()
    for name, case in cases.items():
        try:
            results[name] = case()
        except Exception as error:
            results[name] = f"{{type(error).__name__}}: {{error}}"
    backend = weakref.ref(group._gloo())
    pathlib.Path(f"{{RANK}}.json").write_text(json.dumps(results))
"""


def test_a_script_under_torchrun():
    Path("cases.py").write_text(CASES)
    done = finish(*TORCHRUN, *ON_LOOPBACK, "--nproc-per-node=2", "cases.py")
    assert done.returncode == 0, done.stderr
    first, second = (json.loads(Path(f"{rank}.json").read_text()) for rank in (0, 1))

    assert [Path(f"{rank}.ended").read_text() for rank in (0, 1)] == ["True"] * 2
    assert first["shaping"] == second["shaping"]
    assert first["shaping"][:2] == [True, True]
    assert Path("shaping/code/main-script.py").read_text() == CASES
    assert [first["resuming"], second["resuming"]] == [[[1032, 2064], rank, 2] for rank in (0, 1)]
    assert_same_state("whole", "parts")
    assert [point["games"] for point in checkpoint_of("whole").metadata["curve"]] == [21] * 3

    assert [first["regression"], second["regression"]] == [[[3, 10], [6, 20]], [[3, 20], [6, 40]]]
    assert finish(sys.executable, "-c", "import cases; cases.regression()").returncode == 0
    alone, together = (checkpoint_of(f"regression-{size}").part("network") for size in (None, 2))
    torch.testing.assert_close(alone, together)

    for name in ("failing", "callback"):
        assert second[name] == "ZeroDivisionError: division by zero"
        assert first[name] == f"ChildProcessError: process 1 failed with {second[name]}"
    assert checkpoint_of("callback").metadata["steps"] == 516
    for name, words in {
        "early": "process 0 has come to step",
        "other_seed": "process 1 differs from process 0: it has seed 1, not 0",
        "other_code": "it has gaps-env's code 1, not 0",
        "in_use": "whole holds a run",
        "alone": "can use only 1",
    }.items():
        assert first[name] == second[name]
        assert first[name].startswith("InputError")
        assert words in first[name]
    assert not Path("refused").exists()


TROUBLE = """
import os, pathlib, signal, gaps_agents

class Raising(gaps_agents.PPO):
    def update(self):
        return super().update() + 1 // (1 - self.rank)

class KilledOnce(gaps_agents.PPO):
    def update(self):
        if self.rank == 1 and self.updates == 2 and not pathlib.Path("killed").exists():
            pathlib.Path("killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().update()
"""


def test_the_command_shows_the_error_of_any_process_once():
    Path("trouble.py").write_text(TROUBLE)
    done = finish(*GAPS, *FLAGS, "--processes=2", "--algorithm=trouble.py:Raising")
    assert done.returncode == 1
    assert done.stderr.count("Traceback") == 1
    assert "trouble.py" in done.stderr
    assert "process 1 failed with ZeroDivisionError" in done.stderr
    done = finish(*GAPS, *FLAGS, "--processes=2", "--network=resnet")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)


def test_after_a_death_both_launchers_go_on_to_the_same_weights():
    Path("trouble.py").write_text(TROUBLE)
    own = "--algorithm=trouble.py:KilledOnce"
    done = finish(*GAPS, *FLAGS, own, "--processes=2", "--out=ours")
    assert done.returncode == 1
    assert "process died" in done.stderr
    assert checkpoint_of("ours").metadata["steps"] == 1032
    assert finish(*GAPS, "--resume=ours", own).returncode == 0
    assert checkpoint_of("ours").settings.processes == 2

    Path("killed").unlink()
    launcher = [*TORCHRUN, *ON_LOOPBACK, "--nproc-per-node=2", "--max-restarts=1"]
    done = finish(*launcher, *GAPS[1:], *FLAGS, own, "--out=torchrun")
    assert done.returncode == 0, done.stderr
    assert Path("killed").exists()
    assert_same_state("ours", "torchrun")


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


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP])
def test_a_signal_leaves_a_checkpoint_and_no_process(stop):
    command = [*GAPS, *FLAGS, "--out=a", "--processes=2", "--steps=1e9", "--checkpoint-seconds=0.1"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        try:
            while not Path("a/curve.json").exists() or not checkpoint_of("a").metadata["steps"]:
                assert run.poll() is None
                time.sleep(0.05)
            everyone = processes_in(run.pid)
            assert len(everyone) > 2
            assert {address for one in everyone for address in addresses_of(one)} == {LOOPBACK}
            if stop == signal.SIGSTOP:  # This is for a worker, and Ctrl-C follows.
                os.kill(next(int(one.name) for one in everyone if addresses_of(one)), stop)
                time.sleep(0.5)
                stop = signal.SIGINT
            # A terminal signals the whole group, and a scheduler only the command.
            (os.killpg if stop == signal.SIGINT else os.kill)(run.pid, stop)
            errors = run.communicate(timeout=60)[1]
        finally:
            run.kill()
    deadline = time.monotonic() + 30
    while processes_in(run.pid):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert "Traceback" not in errors
    if stop != signal.SIGKILL:
        assert (run.returncode, errors.count("Stopped and saved")) == (128 + stop, 1)
    steps = checkpoint_of("a").metadata["steps"]
    with pytest.warns(UserWarning, match="had processes=2, and goes on with 1"):
        assert train(resume="a", steps=steps + 1).steps == steps + 516


# Two hosts that only reach each other. As on Debian, each one's name resolves to 127.0.1.1.
TWO_HOSTS = """
set -e
mount -t tmpfs none /run
printf '127.0.0.1 localhost\\n127.0.1.1 %s\\n' "$(hostname)" > hosts
mount --bind hosts /etc/hosts
for n in 0 1; do ip netns add node$n; done
ip link add wire0 netns node0 type veth peer name wire1 netns node1
for n in 0 1; do
    ip -n node$n address add 192.0.2.1$n/24 dev wire$n
    ip -n node$n link set wire$n up
    ip -n node$n link set lo up
done
(cd 1 && ip netns exec node1 timeout 150 sh -c "$2") &
(cd 0 && ip netns exec node0 timeout 150 sh -c "$1")
wait $!
"""


def test_the_guides_line_joins_two_hosts():
    isolated = ["unshare", "--map-root-user", "--net", "--mount"]
    if not shutil.which("ip") or finish(*isolated, "true").returncode:
        pytest.skip("needs iproute2 and namespaces")
    guide = (ROOT / "docs/guides/several-machines.md").read_text()
    (line,) = (line for line in guide.splitlines() if "--node-rank 0" in line)
    line = line.replace("HOST", "192.0.2.10").replace("--nproc-per-node 8", "--nproc-per-node 1")
    lines = [" ".join([line.replace("rank 0", f"rank {rank}"), *FLAGS]) for rank in (0, 1)]
    for node in "01":
        Path(node).mkdir()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path}
    environment.pop("GLOO_SOCKET_IFNAME", None)
    done = finish(*isolated, "sh", "-c", TWO_HOSTS, "sh", *lines, env=environment)
    assert done.returncode == 0, done.stderr
    assert not os.listdir("1")
    checkpoint = checkpoint_of("0/runs/wide")
    assert (checkpoint.metadata["steps"], checkpoint.settings.processes) == (2064, 2)
