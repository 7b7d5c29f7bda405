"""One bad run or one lost worker costs a sweep nothing else."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from gaps_agents.settings import Settings
from gaps_agents.training import sweep

pytestmark = pytest.mark.slow
SMALL = "--ranks 5 --envs 8 --rollout-steps 8 --batch-size 32 --validation-games 5 --steps 256"

STOPPED_ONCE = """
import os, pathlib, signal
from gaps_agents.networks.mlp import MlpNetwork

class Net(MlpNetwork):
    def forward(self, cards):
        if self.training and not pathlib.Path("stopped").exists():
            pathlib.Path("stopped").touch()
            os.kill(os.getpid(), signal.SIGTERM)
        return super().forward(cards)
"""


def test_a_failing_run_is_named_and_the_others_finish(gaps):
    line = f"sweep --out s {SMALL} --width 16 --vary learning_rate=1e6,0.005 --seeds 0 --workers 1"
    finished = gaps(line)
    assert finished.status == 1
    assert os.listdir("s") == ["learning_rate-0.005_seed-0"]
    assert "1 of 2 runs failed: s/learning_rate-1000000_seed-0" in finished.err
    assert "NaN" in finished.err
    assert "tmp" not in finished.err


def test_each_run_takes_its_networks_defaults_for_what_is_not_given(gaps, monkeypatch):
    plans = []
    monkeypatch.setattr(sweep, "run_sweep", lambda plan, *_: plans.extend(plan.values()) or [])
    assert gaps("sweep --vary network=chains,grid --rollout-steps 32 --seeds 0").status == 0
    assert [(one.rollout_steps, one.batch_size) for one in plans] == [(32, 2048), (32, 1024)]


def test_whole_settings_leave_nothing_to_a_networks_defaults():
    plan = sweep.plan_sweep(Settings(steps=9), {"network": ["grid"]}, [0], Path("s"))
    assert list(plan.values()) == [Settings(steps=9, network="grid")]


@pytest.mark.long
def test_a_terminated_worker_and_a_closed_pipe_cost_no_run(tmp_path):
    (tmp_path / "net.py").write_text(STOPPED_ONCE)
    line = f"sweep --out s {SMALL} --network net:Net --seeds 0 1 --workers 2"
    arguments = [sys.executable, "-m", "gaps_agents", *line.split()]
    process = subprocess.Popen(arguments, cwd=tmp_path, stdout=subprocess.PIPE)
    process.stdout.close()
    assert process.wait() == 0
    assert Path(tmp_path, "stopped").exists()
    assert sorted(os.listdir(tmp_path / "s")) == ["seed-0", "seed-1"]
