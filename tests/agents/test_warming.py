"""`gaps warmup`, and its list of kernels."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import gaps_agents
import gaps_env
from gaps_agents.cli.warming import WARM_UPS

KERNEL = re.compile(r"^@(?:atomic_)?kernel\ndef (\w+)", re.MULTILINE)
LISTED = sorted(" ".join(WARM_UPS).split())
# Prints the kernels that a line of the list names, and its call leaves out.
LEFT_OUT = """
from gaps_agents.cli.warming import WARM_UPS
from gaps_env.engine.compiler.jit import KERNELS

for names, call in WARM_UPS.items():
    call()
    done = {f"{one.__module__.split('.')[-1]}.{one.__name__}" for one in KERNELS if one.signatures}
    print(*set(names.split()) - done, end="")
"""
USES = """
import gymnasium as gym
from gaps_agents.cli import main
from gaps_env import Game, Simulator

for name in ("Gaps-v0", "Gaps-v1", "GapsFeatures-v0", "GapsPuzzle-5-v0"):
    env = gym.make(name)
    env.reset(seed=0), env.step(0), env.reset(options={"deal": 1}), env.unwrapped.action_masks()
    for count in (1, 3):
        envs = gym.make_vec(name, count, autoreset_mode="SameStep")
        envs.reset(seed=0), envs.reset(options={"deal": 1})
        envs.step(envs.action_space.sample())
gym.make("Gaps-v1").reset(options={"board": Game.deal(1).to_text()})
simulator = Simulator()
cards = simulator.deal(range(3))
simulator.step(cards, [0] * 3, seeds=1), simulator.expand(cards), simulator.slot_actions(cards)
assert not main("evaluate random greedy search,nodes=999 ppo,beam=2 --games 2 --workers 1".split())
assert not main("solve --deal 1 --nodes 99999".split())
"""


def python(*arguments, **variables):
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_the_list_names_every_kernel_once():
    folders = [Path(package.__file__).parent for package in (gaps_env, gaps_agents)]
    paths = [path for folder in folders for path in folder.rglob("*.py")]
    found = [f"{path.stem}.{name}" for path in paths for name in KERNEL.findall(path.read_text())]
    assert set(found) - set(LISTED) == set(), "add these to WARM_UPS, in agents/cli/warming.py"
    assert sorted(found) == LISTED


@pytest.mark.long
def test_after_a_warm_up_nothing_compiles(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path)}
    warmed = python("-m", "gaps_agents", "warmup", "--workers", "2", **cache)
    assert f"{len(LISTED)} kernels are ready in {tmp_path / 'gaps-env'}" in warmed.stdout
    left_out = python("-c", LEFT_OUT, **cache)
    assert (left_out.stdout, left_out.stderr) == ("", "")
    files, used = set(tmp_path.rglob("*.bin")), python("-c", USES, **cache)
    assert used.returncode == 0, used.stderr
    assert set(tmp_path.rglob("*.bin")) == files


@pytest.mark.slow
def test_a_warm_up_that_cannot_be_kept_fails(tmp_path):
    (tmp_path / "file").touch()
    failed = python(
        "-m", "gaps_agents", "warmup", "--workers", "1", NUMBA_CACHE_DIR=str(tmp_path / "file")
    )
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "gaps warmup: error: the cache cannot be written" in failed.stderr
