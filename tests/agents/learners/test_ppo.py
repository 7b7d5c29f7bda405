"""Our PPO, beside sb3-contrib's."""

import numpy as np
import pytest
import torch
from support import positions

from gaps_agents import PPO, load_model, save_model, train
from gaps_agents.learners.ppo import Batch
from gaps_agents.networks.masking import masked_log_probs, sample
from gaps_agents.networks.mlp import MlpNetwork
from gaps_agents.ppo.vec_env import GapsVecEnv
from gaps_env import Rules, Simulator

SMALL = {"ranks": 5, "width": 16, "envs": 12, "rollout_steps": 32, "batch_size": 100, "epochs": 2}
SMALL |= {"clip_range": 0.01, "learning_rate": 0.1, "gae_lambda": 0.85, "skip_forced": False}


class Comparable(PPO):
    """It draws from the global generators, as SB3 does."""

    def make_optimizer(self):  # Adam would blow up the rounding in gradients that are nearly zero
        return torch.optim.SGD(self.network.parameters())

    def make_envs(self):
        return super().make_envs(max_episode_steps=15)

    def update(self):
        save_model(self.network, "start", **SMALL)
        self.rng, self.generator = np.random.RandomState(1), torch.Generator().manual_seed(1)
        return super().update()


@pytest.mark.slow
@pytest.mark.parametrize("network", ["chains", "grid", "mlp"])
def test_an_update_equals_sb3_contribs(network, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = train(
        "a",
        algorithm=Comparable,
        network=network,
        steps=1,
        validation_games=1,
        test_games=0,
        **SMALL,
    )

    model = load_model("start", GapsVecEnv(12, ranks=5, seed=0, max_episode_steps=15))
    model.policy.optimizer = torch.optim.SGD(model.policy.parameters())
    np.random.seed(1)
    torch.manual_seed(1)
    model.learn(1, log_interval=10**9)

    torch.testing.assert_close(run.learner.network.state_dict(), model.policy.network.state_dict())
    assert run.metrics["train/clip_fraction"] > 0
    assert max(game["l"] for game in model.ep_info_buffer) == 15
    for name, expected in model.logger.name_to_value.items():
        if name not in ("train/loss", "train/approx_kl"):  # SB3 gives only the last of those
            assert run.metrics[name] == pytest.approx(expected, abs=1e-5)
    assert run.metrics["rollout/success_rate"] == np.mean(model.ep_success_buffer)
    for name, key in (("rew", "r"), ("len", "l")):
        expected = np.mean([game[key] for game in model.ep_info_buffer])
        assert run.metrics[f"rollout/ep_{name}_mean"] == pytest.approx(expected)


@pytest.mark.long
@pytest.mark.parametrize(
    "network", ["chains", "one-chain", "attention", "grid", "graph", "graph-pair"]
)
def test_each_network_learns_with_no_other_setting(network, tmp_path):
    steps = {"attention": 200_000, "graph": 200_000, "graph-pair": 150_000}.get(network, 400_000)
    scoring = {"validations": 1, "validation_games": 3000, "test_games": 0}
    untrained, trained = train(
        tmp_path / "a", network=network, steps=steps, threads=1, **scoring
    ).curve
    assert trained.win_rate > untrained.win_rate + 0.025  # over three standard errors


def test_the_logit_weight_counts_the_best_legal_logit_alone(tmp_path):
    added = []

    class Probe(PPO):
        def outputs(self, batch):
            logits, values = super().outputs(batch)
            if isinstance(batch, Batch):
                logits = torch.where(batch.masks, -3.0, 9.0) - batch.masks.cumsum(1) + 1
            return logits, values

        def loss(self, batch):
            own = self.settings
            self.settings = own.changed({"logit_weight": 0})
            plain = super().loss(batch)
            self.settings = own
            added.append((super().loss(batch) - plain).item())
            return plain

    scoring = {"steps": 1, "validation_games": 1, "test_games": 0}
    train(tmp_path / "a", algorithm=Probe, logit_weight=2, **SMALL | scoring)
    assert added == pytest.approx([2 * 9] * 8, rel=1e-4)


@pytest.mark.parametrize("logit", [-1e30, 0, 1e30])
@pytest.mark.parametrize("fraction", [0, 0.5, 1 - 2**-24])
def test_only_legal_actions_are_drawn(logit, fraction, monkeypatch):
    monkeypatch.setattr(torch, "rand", lambda *shape, generator: torch.full(shape, float(fraction)))
    legal = torch.tensor([[0, 1, 0, 1, 0]]).bool()
    assert legal[0, sample(masked_log_probs(torch.tensor([[9.0, logit, 9, 0, 9]]), legal))]


@pytest.mark.parametrize("rules", [Rules(), Rules(ranks=6, fixed_suits=True)])
def test_a_permuted_batch_is_the_same_steps(rules):
    simulator, cards = Simulator(rules), positions(rules)
    masks = simulator.mask(cards) != 0
    numbers = [torch.arange(len(cards))] * 4
    next_cards = torch.from_numpy(simulator.step(cards, masks.argmax(1), 0).cards)
    arrays = map(torch.from_numpy, (cards, masks, masks.argmax(1)))
    batch = Batch(rules, *arrays, *numbers, next_cards)
    np.random.seed(0)
    turned = batch.permuted()
    assert not turned.cards.equal(batch.cards)
    assert (simulator.mask(turned.cards.numpy()) == turned.masks.numpy()).all()
    before, after = (
        simulator.step(one.cards.numpy(), one.actions.numpy(), 0) for one in (batch, turned)
    )
    is_fill = batch.actions.numpy() != rules.redeal_action
    assert (before.locked == after.locked)[is_fill].all()
    assert (after.cards == turned.next_cards.numpy())[is_fill].all()
    assert turned.masks.gather(1, turned.actions[:, None]).all()
    assert turned[2:4].returns.tolist() == [2, 3]


class WithLoss(MlpNetwork):
    """Only its own loss teaches `pulled`."""

    def __init__(self, rules, width):
        super().__init__(rules, width)
        self.pulled = torch.nn.Parameter(torch.zeros(()))
        self.batches = []

    def ppo_auxiliary_loss(self, batch):
        self.batches.append(batch)
        return (self.pulled - 1).square()


def test_a_network_brings_a_loss_that_sees_the_next_boards(tmp_path):
    settings = SMALL | {"redeals": 0, "learning_rate": 0.001}
    run = train(tmp_path, network=WithLoss, steps=1, validation_games=1, test_games=0, **settings)
    assert run.learner.network.pulled > 0
    assert run.metrics["train/auxiliary_loss"] == pytest.approx(1, abs=0.05)
    simulator, endings = Simulator(run.settings.rules), 0
    for batch in run.learner.network.batches:
        after = simulator.step(batch.cards.numpy(), batch.actions.numpy(), 0)
        assert (batch.next_cards.numpy() == after.cards).all()
        assert (batch.planes.numpy() == simulator.observe(batch.cards.numpy())).all()
        assert (batch.next_planes.numpy() == simulator.observe(after.cards)).all()
        endings += after.terminated.sum()
    assert endings > 10
