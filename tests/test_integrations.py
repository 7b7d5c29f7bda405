"""A real two-node Ray cluster, and RLlib. These run only where loopback is the whole network."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import ROOT

pytestmark = pytest.mark.integration
ADDRESS = "127.0.0.1:6399"
BIN = Path(sys.executable).parent


@pytest.fixture(scope="module", autouse=True)
def _only_loopback():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("Ray contacts outside addresses; run these with `make test-integrations`")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)  # or Ray leaves one in the home folder


def command(line, folder, status=0):
    done = subprocess.run(
        [BIN / "gaps", *line.split()], cwd=folder, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Each node starts in an empty folder, so it cannot see the driver's files by name."""
    shared = "--block --num-cpus=1 --node-ip-address=127.0.0.1 --disable-usage-stats"
    shared += " --object-store-memory=200000000"
    roles = {
        "head": "--head --port=6399 --include-dashboard=false --min-worker-port=20000",
        "second": f"--address={ADDRESS} --min-worker-port=30000 --dashboard-agent-listen-port=0",
    }
    nodes = []
    try:
        for name, role in roles.items():
            folder = tmp_path_factory.mktemp(name)
            with open(folder / "log", "w") as log:
                arguments = [
                    BIN / "ray",
                    "start",
                    *f"{shared} {role} --max-worker-port=39999".split(),
                ]
                env = os.environ | {"NODE_NAME": name, "PYTHONUNBUFFERED": "1"}
                options = {"stdout": log, "stderr": log, "start_new_session": True}
                nodes.append(subprocess.Popen(arguments, cwd=folder, env=env, **options))
            deadline = time.monotonic() + 120
            while "will now block" not in (folder / "log").read_text():
                assert nodes[-1].poll() is None, (folder / "log").read_text()
                assert time.monotonic() < deadline
                time.sleep(0.2)
        yield
    finally:
        for node in nodes:
            if node.poll() is None:
                os.killpg(node.pid, signal.SIGKILL)
                node.wait()


def without_times(data):
    if isinstance(data, dict):
        return {key: without_times(value) for key, value in data.items() if "seconds" not in key}
    return [without_times(item) for item in data] if isinstance(data, list) else data


def here_and_there(line, folder):
    for place, flag in (("here", "--workers 1"), ("there", f"--ray {ADDRESS}")):
        yield command(f"{line.format(place)} {flag}", folder)


@pytest.mark.usefixtures("cluster")
def test_a_sweep_and_an_evaluation_equal_the_local_ones(tmp_path):
    line = "sweep --out {} --vary reward=locked,sparse --seeds 0 --ranks 5 --steps 512 --envs 8"
    list(here_and_there(line + " --validation-games 20", tmp_path))
    runs = ["reward-locked_seed-0", "reward-sparse_seed-0"]
    from safetensors.numpy import load_file

    for run in runs:
        ours, theirs = (
            load_file(tmp_path / p / run / "checkpoint.safetensors") for p in ("here", "there")
        )
        assert all((ours[key] == theirs[key]).all() for key in ours)
    line = f"evaluate there/{runs[0]} search,nodes=2000 random --games 60 --batch-size 20 --json"
    local, remote = map(json.loads, here_and_there(line + " --csv {}.csv", tmp_path))
    assert without_times(remote) == without_times(local)
    assert (tmp_path / "here.csv").read_text() == (tmp_path / "there.csv").read_text()


@pytest.mark.usefixtures("cluster")
def test_a_benchmark_equals_the_local_one(tmp_path):
    line = "benchmark greedy unguided,beam=3 --score --envs Gaps-v1 --games 50 --json"
    local, remote = (  # a batch's boards are shared among its games, which rounds
        json.loads(out, parse_float=lambda text: round(float(text), 6))
        for out in here_and_there(line, tmp_path)
    )
    assert remote["methods"][1]["results"]["Gaps-v1"]["saves"]["width"] > 0
    assert without_times(remote) == without_times(local)


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_the_command_keeps_the_finished_agents(tmp_path, how):
    (tmp_path / "slow.py").write_text(
        f"""
import time
class Agent:
    def reset(self, seed=None): pass
    def act(self, game):
        open({str(tmp_path / "playing")!r}, "w").close()
        time.sleep(1000)
"""
    )
    line = f"evaluate greedy slow:Agent --games 5 --json --ray {ADDRESS}"
    running = subprocess.Popen([BIN / "gaps", *line.split()], cwd=tmp_path, stdout=subprocess.PIPE)
    while not (tmp_path / "playing").exists() and running.poll() is None:
        time.sleep(0.1)
    running.send_signal(how)
    assert json.loads(running.communicate(timeout=600)[0])["unfinished"] == ["slow:Agent"]
    assert running.returncode == 128 + how


@pytest.mark.usefixtures("cluster")
def test_a_survey_equals_the_local_one(tmp_path):
    list(here_and_there("solve --deals 0:30 --nodes 100000 --out {}.jsonl", tmp_path))
    local, remote = (
        sorted(json.dumps(without_times(json.loads(row))) for row in path.read_text().splitlines())
        for path in (tmp_path / "here.jsonl", tmp_path / "there.jsonl")
    )
    assert (len(remote), remote) == (31, local)


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_both_nodes_work_and_a_killed_workers_share_is_done_again(tmp_path, how):
    (tmp_path / "mortal.py").write_text(
        f"""
import os, pathlib, time
class Agent:
    games = 0
    def reset(self, seed=None):
        self.games += 1
        if node := os.environ.get("NODE_NAME"):
            time.sleep(0.1)
            pathlib.Path({str(tmp_path)!r}, node).touch()
            killed = pathlib.Path({str(tmp_path)!r}, "killed")
            if self.games == 3 and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), {int(how)})
    def act(self, game):
        return game.legal_actions()[0]
"""
    )
    list(here_and_there("evaluate mortal:Agent --games 100 --no-twos-move --csv {}.csv", tmp_path))
    assert all((tmp_path / mark).exists() for mark in ("head", "second", "killed"))
    assert (tmp_path / "here.csv").read_text() == (tmp_path / "there.csv").read_text()


@pytest.mark.usefixtures("cluster")
def test_a_missing_token_gets_a_message(tmp_path, monkeypatch):
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    monkeypatch.setenv("HOME", str(tmp_path))
    message = command(f"evaluate random --ray {ADDRESS}", tmp_path, 1)
    assert "token" in message
    assert "Traceback" not in message


@pytest.mark.usefixtures("cluster")
def test_the_cluster_turns_away_a_program_that_has_no_token(tmp_path, monkeypatch):
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    assert "token" in command(f"evaluate random --ray {ADDRESS}", tmp_path, 1).lower()


@pytest.mark.usefixtures("cluster")
def test_an_agent_plays_with_its_helper_and_lock_or_with_a_file_that_workers_lack(tmp_path):
    (tmp_path / "helper.py").write_text("import functools\nfirst = functools.cache(lambda: 0)")
    (tmp_path / "table.txt").write_text("-1")
    (tmp_path / "a.py").write_text(
        """
import threading, helper
class Locked:
    def __init__(self): self.lock, self.index = threading.Lock(), 0
    def reset(self, seed=None): print("chatter")
    def act(self, game): return game.legal_actions()[helper.first() + self.index]
class Reads(Locked):
    def __init__(self): self.index = int(open("table.txt").read())
"""
    )
    line = "evaluate a.py:Locked a.py:Reads --games 30 --no-twos-move --json"
    local, remote = map(json.loads, here_and_there(line, tmp_path))
    assert without_times(remote) == without_times(local)


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize("bug", ["raise Odd(1, 2)", "raise SystemExit"])
def test_a_workers_error_keeps_its_traceback(tmp_path, bug):
    (tmp_path / "bad.py").write_text(
        f"""
class Odd(Exception):
    def __init__(self, one, other): super().__init__("odd")
class Agent:
    def reset(self, seed=None): pass
    def act(self, game):
        {bug}
"""
    )
    message = command(f"evaluate bad.py:Agent --ray {ADDRESS}", tmp_path, 1)
    assert f'bad.py", line 7, in act\n    {bug}' in message


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize(
    ("change", "says"),
    [
        ("import ray; ray.__version__ = '2.0.0'", "Version mismatch"),
        ("import gaps_agents.core.versions as v; v.code_digest = str", "install the same commit"),
    ],
)
def test_other_versions_are_refused_in_plain_words(tmp_path, change, says):
    script = f"{change}; from gaps_agents.cli import main; raise SystemExit(main())"
    arguments = [sys.executable, "-c", script, "evaluate", "random", "--ray", ADDRESS]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert (done.returncode, says in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_an_address_with_no_cluster_gets_a_message(tmp_path):
    assert "no Ray cluster answers" in command("evaluate random --ray 127.0.0.1:1", tmp_path, 1)


@pytest.mark.parametrize(
    ("example", "says"), [("rllib_ppo.py", "mean return"), ("torchrl_ppo.py", "won")]
)
def test_an_example_makes_only_legal_moves(example, says, tmp_path):
    arguments = [sys.executable, ROOT / "examples" / example, "2000"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr  # its env has illegal="raise"
    assert says in done.stdout
    assert "is illegal" not in done.stderr
