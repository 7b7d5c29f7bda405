"""Our learners and the guides' on a device that is not the CPU. No real GPU is used."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

PROGRAM = f"""
import pytest, torch, gaps_agents
from stand_in import NAME

there = torch.ones(2, device=NAME)
with pytest.raises(RuntimeError, match="same device"):
    there + torch.ones(2)
with pytest.raises((RuntimeError, TypeError)):
    there.numpy()

common = dict(device=NAME, ranks=5, envs=8, validations=1, validation_games=3, test_games=3)
small = dict(rollout_steps=8, batch_size=32)
for number, own in enumerate([
    *(small | dict(network=name) for name in ("chains", "mlp", "attention", "grid", "graph")),
    small | dict(network="my_net.py:Net"),
    small | dict(algorithm="expert", layers=1),
    small | dict(algorithm="my_ppo.py:MyPPO"),
    small | dict(algorithm="{ROOT}/examples/td_afterstates.py:TD"),
    dict(algorithm="my_learner.py:ActorCritic"),
]):
    first = gaps_agents.train(str(number), steps=1, **common | own)
    run = gaps_agents.train(resume=str(number), steps=first.steps + 1, **own)
    assert run.steps > first.steps
    assert {{weights.device.type for weights in run.learner.network.parameters()}} == {{NAME}}
    agent = gaps_agents.load(str(number), device=NAME, network=own.get("network"))
    print(len(gaps_agents.evaluate(agent, 2).games))
"""


@pytest.mark.long
def test_every_learner_trains_resumes_and_plays_on_a_stand_in_device(tmp_path):
    for guide in ("custom-loss.md", "custom-network.md"):
        text = (ROOT / "docs/guides" / guide).read_text()
        for source, name in re.findall(r"```python\n(# (\S+)\n.*?)```", text, re.DOTALL):
            (tmp_path / name).write_text(source)
    (tmp_path / "stand_in.py").write_text(Path(__file__).with_name("stand_in.py").read_text())
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.split()) == (0, ["2"] * 10), done.stderr
