"""A user's learner runs in the calling process, and gets what torch usually does."""

import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from support import assert_same_state, checkpoint_of, positions
from torch import nn

from gaps_agents import PPO, Learner, load, save_model, train
from gaps_agents.learners.ppo import gae
from gaps_agents.networks.mlp import MlpNetwork
from gaps_agents.training import processes
from gaps_env import InputError, Rules
from gaps_env.compiled import describe

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("gaps")]
COMMON = {"ranks": 5, "envs": 16, "steps": 512, "validations": 1, "validation_games": 5}
COMMON |= {"test_games": 0}
TINY = COMMON | {"rollout_steps": 8, "batch_size": 64}
TWO = TINY | {"envs": 128, "batch_size": 128, "steps": 2048, "threads": 2}


def trained_whole_and_in_parts(on_update=lambda run: None, **settings):
    def stop_half_way(run):
        on_update(run)
        if run.share_done == 0.5:
            run.stop()

    whole = train("whole", on_update=on_update, **settings)
    assert train("parts", resume=True, on_update=stop_half_way, **settings).share_done == 0.5
    parts = train("parts", resume=True, on_update=stop_half_way, **settings)
    assert_same_state("whole", "parts")
    return whole, parts


def test_what_a_callback_switches_off_is_off_in_every_game(monkeypatch):
    monkeypatch.delattr(torch.distributed, "init_process_group")
    monkeypatch.delattr(subprocess.Popen, "_execute_child")
    monkeypatch.setattr(processes.loky, "cpu_count", lambda **_: 2)
    shaping, paid = {"weight": 1}, []

    def reward(step):
        paid.extend([shaping["weight"]] * len(step.rewards))
        return step.rewards + shaping["weight"]

    train("a", reward=reward, on_update=lambda run: shaping.update(weight=0), **TWO)
    assert min(paid.count(1), paid.count(0)) >= 1024
    assert paid == sorted(paid, reverse=True)


def test_a_learner_may_leave_its_epochs_early_and_stop_at_a_breakpoint(monkeypatch):
    class Early(PPO):
        def update(self):
            rollout = self.collect()
            for _ in range(self.rng.integers(1, 4)):
                self.step(self.loss(rollout))
            breakpoint()
            return len(rollout)

    stops = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(os.getpid()))
    assert train("a", algorithm=Early, **TWO).steps == 2048
    assert stops == [os.getpid()] * 2


def test_a_run_stores_the_threads_and_the_device_that_it_used(monkeypatch):
    def cores(only_physical_cores=False):
        return 2 if only_physical_cores else 4

    monkeypatch.setattr(processes.loky, "cpu_count", cores)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    seen = []

    class Watched(PPO):
        def update(self):
            seen.append(torch.get_num_threads())
            return super().update()

    for name, asked, used in (("a", None, 2), ("b", 64, 4), ("c", 1, 1)):
        train(name, algorithm=Watched, threads=asked, device="auto", **TINY | {"steps": 1})
        stored = checkpoint_of(name).settings
        assert (stored.threads, seen.pop(), stored.device) == (used, used, "cpu")


def test_a_gpu_is_used_only_when_asked_for_and_its_error_keeps_its_cause(monkeypatch):
    def zeros(*shape, device=None, real=torch.zeros, **keywords):
        if torch.device(device or "cpu").type == "cuda":
            raise RuntimeError("the driver is too old")
        return real(*shape, device=device, **keywords)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "zeros", zeros)
    with pytest.raises(InputError, match="the driver is too old"):
        train("a", device="auto", **TINY)
    opened = processes.take_device(PPO.Settings().device)
    assert opened.type == "cpu"


class Indexing(nn.Module):
    """By default, torch's threads add up the gradient of this lookup in no fixed order."""

    def __init__(self, rules):
        super().__init__()
        self.table = nn.Parameter(torch.randn(49, 64))
        self.head = nn.Linear(64, rules.num_actions + 1)

    def forward(self, cards):
        outputs = self.head(self.table[cards[:, :10].long()].mean(1))
        return outputs[:, 1:], outputs[:, 0]


@pytest.mark.parametrize("network", ["chains", "graph", Indexing])
def test_weights_repeat_and_resume_on_several_threads(network):
    sizes = {"envs": 512, "rollout_steps": 4, "batch_size": 1024, "steps": 8192}
    trained_whole_and_in_parts(network=network, **TWO | sizes)
    assert not torch.are_deterministic_algorithms_enabled()


def test_features_are_the_same_on_any_number_of_threads():
    cards = positions(Rules(), 1000)
    for threads in (2, 3):
        for ours, alone in zip(
            describe(cards, Rules(), threads=threads), describe(cards, Rules()), strict=True
        ):
            np.testing.assert_array_equal(ours, alone)


def test_gae_by_hand():
    rewards, values = torch.tensor([[1.0, 2, 3]]), torch.tensor([[4.0, 8, 16]])
    dones = torch.tensor([[False, True, False]])
    advantages = gae(rewards, values, torch.tensor([32.0]), dones, gamma=0.5, gae_lambda=0.5)
    assert advantages.tolist() == [[(1 + 4 - 4) + 0.25 * (2 - 8), 2 - 8, 3 + 16 - 16]]


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ((0.005, 0.00005), (0.0025, 0.000025)),
        ((0.00005, 0.005), (0.000025, 0.0025)),
        ((0.005, 0.05), (0.0025, 0.025)),
        ((1, 0.01), (0.0025, 0.000025)),
    ],
)
def test_the_optimisers_groups_keep_their_ratios(rates, expected):
    class Grouped(PPO):
        def make_optimizer(self):
            first, *others = self.network.parameters()
            groups = [{"params": [first], "lr": rates[0]}, {"params": others, "lr": rates[1]}]
            return torch.optim.Adam(groups)

    _, run = trained_whole_and_in_parts(algorithm=Grouped, **TINY | {"steps": 256})
    assert [group["lr"] for group in run.learner.optimizer.param_groups] == pytest.approx(expected)


class Growing(torch.optim.SGD):
    """Like Prodigy, it keeps its step size in `param_groups`."""

    def __init__(self, parameters):
        super().__init__([{"params": parameters, "size": 1.0, "clip": abs}])

    def step(self):
        for group in self.param_groups:
            group["size"] *= 1.5
            group["lr"] = 1e-3 * group["clip"](group["size"])
        super().step()


def test_a_parameter_outside_the_network_and_state_in_the_groups_are_resumed():
    class Tempered(PPO):
        def make_optimizer(self):
            self.log_alpha = nn.Parameter(torch.zeros(()))
            return Growing([*self.network.parameters(), self.log_alpha])

        def loss(self, batch):
            return super().loss(batch) + (self.log_alpha - 1).square()

    whole, parts = trained_whole_and_in_parts(algorithm=Tempered, **TINY)
    assert whole.learner.log_alpha == parts.learner.log_alpha > 0
    assert parts.learner.optimizer.param_groups[0]["size"] == 1.5**8


def test_a_weight_with_no_gradient_stays():
    class ValuesOnly(Learner):
        def make_optimizer(self):
            self.unused = nn.Parameter(torch.ones(()))
            return torch.optim.AdamW([*self.network.parameters(), self.unused], weight_decay=1)

        def update(self):
            logits, values = self.outputs(self.envs.cards())
            self.step(logits.square().mean() if self.updates == 0 else values.square().mean())
            heads.append(self.network.move_head.weight.detach().clone())
            return 64

    heads = []
    assert train("a", algorithm=ValuesOnly, **COMMON).learner.unused == 1
    assert heads[0].equal(heads[-1])


def test_a_curriculum_that_reads_the_recent_win_rate_resumes():
    def steer(run):
        rates.append(run.recent_win_rate)

    rates = []
    trained_whole_and_in_parts(steer, **TINY | {"steps": 1024})
    assert rates[:8] == rates[8:]
    assert len(set(rates)) > 3


def test_what_a_callback_did_to_the_learner_survives_a_kill():
    class Killed(Exception):
        pass

    class Dying(PPO):
        def update(self):
            if self.updates == 1:
                raise Killed
            return super().update()

    def reset_the_head(run):
        run.learner.network.move_head.bias.data.fill_(7)

    with pytest.raises(Killed):
        train("a", algorithm=Dying, on_update=reset_the_head, checkpoint_seconds=1e-9, **TINY)
    assert checkpoint_of("a").part("network")["move_head.bias"] == 7


@pytest.mark.parametrize("where", ["network", "learner"])
def test_under_bfloat16_actions_are_legal_and_small_costs_count(where):
    class Half(MlpNetwork):
        def forward(self, cards):
            with torch.autocast("cpu", torch.bfloat16, enabled=where == "network"):
                logits, values = super().forward(cards)
            return logits.bfloat16(), (0 * values + 1).bfloat16()

    class Watched(PPO):
        def update(self):
            with torch.autocast("cpu", torch.bfloat16, enabled=where == "learner"):
                return super().update()

        def collect(self):
            rollouts.append(super().collect())
            return rollouts[-1]

    rollouts = []
    big = {"envs": 1024, "batch_size": 4096, "steps": 1, "gamma": 1, "gae_lambda": 0}
    big |= {"skip_forced": False, "reward": lambda step: np.full(len(step.actions), -0.001)}
    train("a", algorithm=Watched, network=Half, **TINY | big)
    (rollout,) = rollouts
    assert rollout.masks.gather(1, rollout.actions[:, None]).all()
    assert rollout.advantages.median().item() == pytest.approx(-0.001, rel=1e-3)


class Convolutional(nn.Module):
    observation = "planes"

    def __init__(self, rules):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(19, 8, 3), nn.BatchNorm2d(8), nn.Flatten())
        self.head = nn.Linear(48, rules.num_actions + 1)
        self.register_buffer("floor", torch.tensor(-np.inf))
        self.to(memory_format=torch.channels_last)

    def forward(self, planes):
        outputs = self.head(self.layers(planes.float())).maximum(self.floor)
        return outputs[:, 1:], outputs[:, 0]


def test_a_network_in_channels_last_with_an_infinite_buffer_trains():
    trained_whole_and_in_parts(network=Convolutional, **TINY)


@pytest.mark.parametrize("is_stopped", [False, True])
def test_nan_in_a_buffer_leaves_the_good_checkpoint(is_stopped):
    def poison(run):
        run.learner.network.layers[1].running_var.fill_(np.nan)
        if is_stopped:
            run.stop()

    with pytest.raises(FloatingPointError, match="NaN"):
        train("a", network=Convolutional, on_update=poison, **TINY)
    assert not any(tensor.isnan().any() for tensor in checkpoint_of("a").tensors.values())
    network = Convolutional(Rules(ranks=5))
    network.layers[1].running_mean.fill_(np.nan)
    save_model(network, "nan.safetensors", ranks=5)
    with pytest.raises(InputError, match="not finite"):
        load("nan.safetensors", network=Convolutional)


@pytest.mark.long
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("network", ["chains", "mlp", "graph", Convolutional])
def test_a_compiled_network_trains_saves_and_loads(network):
    class Compiled(PPO):
        def __init__(self, context):
            super().__init__(context)
            self.network = torch.compile(self.network, backend="aot_eager")

    run, _ = trained_whole_and_in_parts(algorithm=Compiled, network=network, **TINY)
    save_model(run.learner.network, "compiled.safetensors", ranks=5)
    cards = positions(run.settings.rules, 5)
    saved, last = (
        load(path, network=network).policy_and_value(cards)[1]
        for path in ("compiled.safetensors", "whole/checkpoint.safetensors")
    )
    np.testing.assert_array_equal(saved, last)


def test_a_wrapper_whose_state_would_be_lost_is_refused_in_one_line():
    class Normalised(PPO):
        def make_envs(self):
            return gym.wrappers.vector.NormalizeReward(super().make_envs())

    with pytest.raises(InputError, match="NormalizeReward, whose state no checkpoint could hold"):
        train("a", algorithm=Normalised, **TINY)
    assert not Path("a").exists()


def test_tensors_that_share_memory_are_saved_with_the_usual_permissions():
    class Tied(PPO):
        def state_dict(self):
            table = torch.arange(6.0).view(2, 3)
            return {"table": table, "row": table[1], "turned": table.T, "array": table.numpy()}

        def load_state_dict(self, state):
            self.state = state

    state = trained_whole_and_in_parts(algorithm=Tied, **TINY)[1].learner.state
    assert state["row"].tolist() == state["turned"][:, 1].tolist() == state["array"][1].tolist()
    modes = {Path("whole", name).stat().st_mode for name in ("policy.safetensors", "curve.json")}
    assert len(modes) == 1
