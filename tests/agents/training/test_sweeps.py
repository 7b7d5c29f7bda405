"""One bad run or one lost worker costs a sweep nothing else."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import checkpoint_of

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
    assert finished.out.split() == ["s/learning_rate-0.005_seed-0"]
    assert "1 of 2 runs failed: s/learning_rate-1000000_seed-0" in finished.err
    assert "NaN" in finished.err
    played = gaps("evaluate s --games 5")
    assert "left out: s/learning_rate-1000000_seed-0" in played.err
    assert "1000000" not in played.out


def test_each_run_takes_its_networks_defaults_for_what_is_not_given(gaps, monkeypatch):
    plans = []
    monkeypatch.setattr(
        sweep,
        "run_sweep",
        lambda plan, *_: plans.extend(one.settings for one in plan.values()) or [],
    )
    assert gaps("sweep --vary network=chains,grid --rollout-steps 32 --seeds 0").status == 0
    assert [(one.rollout_steps, one.batch_size) for one in plans] == [(32, 2048), (32, 1024)]


@pytest.mark.long
def test_a_terminated_worker_and_a_closed_pipe_cost_no_run(tmp_path):
    (tmp_path / "stopping.py").write_text(STOPPED_ONCE)
    line = f"sweep --out s {SMALL} --network stopping:Net --seeds 0 1 --workers 2"
    arguments = [sys.executable, "-m", "gaps_agents", *line.split()]
    process = subprocess.Popen(arguments, cwd=tmp_path, stdout=subprocess.PIPE)
    process.stdout.close()
    assert process.wait() == 0
    assert Path(tmp_path, "stopped").exists()
    assert sorted(os.listdir(tmp_path / "s")) == ["seed-0", "seed-1"]


def test_a_stopped_sweep_goes_on_with_its_unfinished_run(gaps):
    Path("stopping.py").write_text(STOPPED_ONCE)
    line = f"sweep {SMALL} --network stopping:Net --seeds 0 --workers 1 --out"
    assert gaps(line, "s").status == 143
    assert checkpoint_of("s/seed-0").metadata["steps"] == 64
    assert gaps("evaluate s").fails_with("no run in s is finished")
    for out in ("s", "whole"):
        assert gaps(line, out).status == 0
    assert len(list(Path("s/seed-0/tensorboard").iterdir())) == 2
    torch.testing.assert_close(
        *(checkpoint_of(f"{out}/seed-0").tensors for out in ("s", "whole")), atol=0, rtol=0
    )


def test_a_run_on_a_cluster_comes_back_in_slices(tmp_path, monkeypatch):
    def attempt_here(work, jobs, **_):
        rounds.append(len(jobs))
        return ((index, work(job)) for index, job in enumerate(jobs))

    rounds = []
    monkeypatch.setattr(sweep, "attempt_jobs", attempt_here)
    monkeypatch.setattr(sweep, "_SECONDS_AWAY", 0)
    small = {"ranks": 5, "envs": 8, "batch_size": 32, "steps": 384, "validation_games": 5}
    for place, ray in (("there", "address"), ("here", None)):
        plan = sweep.plan_sweep([small], {}, [0], tmp_path / place)
        assert list(sweep.run_sweep(plan, None, ray=ray)) == [tmp_path / place / "seed-0"]
    assert rounds == [1, 1, 1, 1]
    here, there = (checkpoint_of(tmp_path / place / "seed-0") for place in ("here", "there"))
    torch.testing.assert_close(here.tensors, there.tensors, atol=0, rtol=0)


def test_a_sweep_varies_the_keywords_of_a_reward_and_refuses_changed_code(gaps):
    Path("mine.py").write_text("def flat(step, pay=1):\n    return 0 * step.rewards + pay\n")
    line = f"sweep --out s {SMALL} --reward mine.py:flat --vary reward.pay=0,0.5"
    line += " --seeds 0 1 --workers 1 --no-skip-forced"
    assert gaps(line).status == 0
    for pay in (0, 0.5):
        checkpoint = checkpoint_of(f"s/reward.pay-{pay}_seed-0")
        assert checkpoint.settings.reward == f"mine.py:flat,pay={pay}"
        games = checkpoint.part("games")
        assert games["returns"].equal(pay * games["steps"].double())
    assert "reward=mine.py:flat,pay=0.5" in gaps("evaluate s --games 5").out
    assert gaps(line.replace("pay=", "cost=")).fails_with("unknown option of the reward")
    Path("mine.py").write_text("def flat(step, pay=1):\n    return step.rewards\n")
    assert gaps(line).fails_with("mine.py is no longer as in")


def test_a_sweep_takes_neither_the_group_nor_the_processes_of_its_config(tmp_path):
    plan = sweep.plan_sweep([{"group": "mine", "processes": 2}], {"gamma": [0.5, 1]}, [0], tmp_path)
    settings = [context.settings for context in plan.values()]
    assert {(one.group, one.processes, one.threads) for one in settings} == {(None, 1, 1)}
