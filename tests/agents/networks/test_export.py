from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import gaps_agents
from gaps_agents.networks.mlp import MlpNetwork
from gaps_env import Rules, Simulator

pytestmark = pytest.mark.slow


@pytest.mark.long
@pytest.mark.parametrize("name", ["ppo-attention", "ppo-grid", "expert", "mlp.safetensors"])
def test_onnx_runtime_plays_the_same_moves(gaps, name):
    torch.manual_seed(0)
    gaps_agents.save_model(MlpNetwork(Rules(), width=16), "mlp.safetensors")
    assert gaps("export --onnx out.onnx", name) == (0, "out.onnx\n", "")
    for package in (torch, gaps_agents):
        assert str(Path(package.__file__).parent).encode() not in Path("out.onnx").read_bytes()
    session, agent = onnxruntime.InferenceSession("out.onnx"), gaps_agents.load(name)
    sim = Simulator()
    cards, moves = sim.deal(range(12)), 0
    while len(cards) and moves < 1200:
        logits, values = session.run(["logits", "value"], {"observation": sim.observe(cards)})
        chances, expected = agent.policy_and_value(cards)
        actions = np.where(sim.mask(cards), logits, -np.inf).argmax(1)
        # Moves that mirror each other tie, and rounding may then pick either.
        assert chances[range(len(cards)), actions] == pytest.approx(chances.max(1), abs=1e-4)
        assert values == pytest.approx(expected, abs=1e-4)
        out = sim.step(cards, actions, seeds=0)
        cards, moves = out.cards[~out.terminated], moves + len(cards)
    assert moves > 600
    assert session.run(None, {"observation": sim.observe(sim.deal([0]))})[0].shape == (1, 65)


def test_what_is_not_plain_torch_is_refused(gaps):
    assert gaps("export ppo --onnx out.onnx").fails_with("features come from the compiled engine")
    assert gaps("export greedy --onnx out.onnx").fails_with("not a network")
    assert not Path("out.onnx").exists()
    policy = gaps_agents.load_model("ppo").policy
    with pytest.raises(ValueError, match="grid network"), pytest.warns():
        torch.jit.trace(policy, torch.from_numpy(Simulator().deal([0])))
