"""A run's own PPO, beside sb3-contrib's."""

import numpy as np
import pytest
import torch

from gaps_agents.networks.building import NETWORKS
from gaps_agents.ppo import rollout
from gaps_agents.ppo.learner import PpoLearner
from gaps_agents.ppo.objective import LOSSES, sample
from gaps_agents.settings import Settings
from gaps_agents.training.team import Team
from gaps_env import Rules
from gaps_env.deals import hash_words

pytestmark = pytest.mark.slow


def learner_of(network):
    settings = Settings(
        network=network, width=16, rules=Rules(ranks=5), envs=12, batch_size=100, epochs=2
    )
    learner = PpoLearner(settings.changed({"clip_range": 0.01}), NETWORKS[network])
    learner.env.batch.settings["step_limit"] = 15
    # Adam would blow up the rounding in gradients that are nearly zero.
    learner.optimizer = torch.optim.SGD(learner.network.parameters())
    learner.model.policy.optimizer = learner.optimizer
    return learner


@pytest.mark.parametrize(
    ("network", "most_kept"), [("chains", 1000), ("chains", 0), ("grid", 0), ("mlp", 0)]
)
def test_an_update_equals_sb3_contribs(network, most_kept, monkeypatch):
    monkeypatch.setattr(rollout, "_MOST_KEPT", most_kept)
    ours, theirs = learner_of(network), learner_of(network)
    ours.settings = ours.settings.changed({"learning_rate": 0.1})
    team = Team(ours.settings, ours.network, ours.optimizer)
    team.run(lambda member, batch: member.kept.update(batch=batch), [ours.env.batch])
    metrics = ours.update(team, 0)

    model, seed = theirs.model, hash_words("update", 0, 0) >> 32
    np.random.seed(seed)
    torch.manual_seed(seed)
    model.lr_schedule = lambda _: 0.1
    model.learn(1, log_interval=10**9, reset_num_timesteps=False)

    torch.testing.assert_close(ours.state(), theirs.state())
    torch.testing.assert_close(ours.network.state_dict(), theirs.network.state_dict())
    assert metrics["train/clip_fraction"] > 0
    assert max(game["l"] for game in model.ep_info_buffer) >= 15
    for name in (*LOSSES, "explained_variance", "n_updates", "learning_rate"):
        expected = model.logger.name_to_value[f"train/{name}"]
        assert metrics[f"train/{name}"] == pytest.approx(expected, abs=1e-5)
    assert ours.model.ep_success_buffer == model.ep_success_buffer
    assert metrics["rollout/success_rate"] == np.mean(model.ep_success_buffer)
    for name, key in (("rew", "r"), ("len", "l")):
        expected = np.mean([game[key] for game in model.ep_info_buffer])
        assert metrics[f"rollout/ep_{name}_mean"] == pytest.approx(expected)


@pytest.mark.parametrize("logit", [-1e30, 0, 1e30, np.nan, -np.inf])
@pytest.mark.parametrize("fraction", [0, 0.5, 1 - 2**-24])
def test_only_legal_actions_are_drawn(logit, fraction):
    logits, masks = (
        np.array([[9, logit, 9, 0, 9]], np.float32),
        np.array([[0, 1, 0, 1, 0]], np.int8),
    )
    actions = np.zeros(1, np.int64)
    sample(logits, masks, np.full(1, fraction, np.float32), actions, np.zeros(1, np.float32))
    assert masks[0, actions]
