"""A run with the user's own reward, network, learner or curriculum."""

import argparse
import json
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from support import assert_same_state, checkpoint_of
from torch import nn

from gaps_agents import PPO, Learner, evaluate, load, load_model, make_puzzles, train
from gaps_agents.networks.chains import ChainNetwork
from gaps_agents.networks.graph import GraphNetwork
from gaps_agents.networks.grid import GridNetwork
from gaps_agents.training.opening import open_run
from gaps_env import InputError, Rules, Simulator

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("gaps")]
COMMON = {"ranks": 5, "steps": 256, "envs": 8, "validation_games": 5, "test_games": 0}
TINY = COMMON | {"rollout_steps": 8, "batch_size": 32}
FLAGS = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in TINY.items())
MINE = """
import pathlib, gaps_agents
from gaps_agents.networks.mlp import MlpNetwork
from helper import SCALE
pathlib.Path("imported").touch()

def shaped(step, cost=0.01):
    return SCALE * step.rewards - cost

class Net(MlpNetwork):
    def __init__(self, rules, width=8, gain=1):
        super().__init__(rules, width)
        self.gain = gain

    def forward(self, cards):
        logits, values = super().forward(cards)
        return logits, self.gain * values, logits.mean()

class MyPPO(gaps_agents.PPO):
    class Settings(gaps_agents.PPO.Settings):
        extra_weight: float = 0.1
        "Of the extra loss."
        clip_range = 0.3

    def __init__(self, context, rate=1e-3):
        super().__init__(context)
        self.rate = rate

    def loss(self, batch):
        batch = batch.permuted()
        extra = self.settings.extra_weight * self.outputs(batch)[2].square()
        self.log("train/extra", extra)
        return super().loss(batch) + extra

    def learning_rate(self, progress):
        return self.rate
"""
OWN = "--reward mine.py:shaped,cost=0.02 --network mine.py:Net,gain=0"
OWN += " --algorithm mine.py:MyPPO,rate=0.002"


@pytest.fixture
def mine(gaps):
    Path("mine.py").write_text(MINE)
    Path("helper.py").write_text("SCALE = 2\n")
    yield
    sys.modules.pop("helper", None)


def stop_at(steps):
    return lambda run: run.stop() if run.steps == steps else None


def shaped(step, cost=0.01):
    return step.rewards - np.mean(cost)


@pytest.mark.usefixtures("mine")
def test_code_is_named_with_keywords_recorded_copied_and_repeated(gaps):
    assert gaps(f"train --out a {FLAGS} {OWN} --extra-weight 0.5").status == 0
    settings = json.loads(Path("a/settings.json").read_text())
    assert [settings[role] for role in ("reward", "network", "algorithm")] == OWN.split()[1::2]
    assert (settings["extra_weight"], settings["clip_range"]) == (0.5, 0.3)
    for name in ("mine.py", "helper.py"):
        assert Path("a/code", name).read_text() == Path(name).read_text()
    run = train("b", config="a/settings.json")
    assert_same_state("a", "b")
    assert run.metrics["train/learning_rate"] == 0.002
    assert run.metrics["train/extra"] > 0
    agent = load("a", network="mine.py:Net")
    assert agent.policy_and_value(Simulator(Rules(ranks=5)).deal([1]))[1] == 0
    assert gaps(f"train --out c {FLAGS} {OWN},extra_weight=0.5").status == 0
    assert_same_state("a", "c")


@pytest.mark.usefixtures("mine")
def test_a_resume_needs_each_piece_of_code_and_imports_none_by_itself(gaps):
    gaps(f"train --out a {FLAGS} {OWN}")
    flags = ["--reward mine.py:shaped", "--network mine.py:Net", "--algorithm mine.py:MyPPO"]
    for missing in flags:
        others = " ".join(flag for flag in flags if flag != missing)
        assert gaps(f"train --resume a --steps 320 {others}").fails_with("never imports code")
    line = f"train --resume a --steps 320 {' '.join(flags)}"
    assert gaps(line.replace("shaped", "shaped,cost=1")).fails_with("keeps its reward")
    assert gaps(line.replace("mine.py:shaped", "locked")).fails_with("keeps its reward")
    assert gaps(line).status == 0
    assert checkpoint_of("a").settings.reward == "mine.py:shaped,cost=0.02"


@pytest.mark.usefixtures("mine")
def test_changed_code_is_refused_by_the_same_command_and_noted_by_a_resume(gaps):
    gaps(f"train --out a {FLAGS} --reward mine.py:shaped")
    Path("helper.py").write_text("SCALE = 3\n")
    assert gaps(f"train --out a {FLAGS} --reward mine.py:shaped").fails_with(
        "helper.py is no longer"
    )
    assert (
        "helper.py has changed" in gaps("train --resume a --reward mine.py:shaped --steps 320").err
    )
    assert Path("a/code/from-step-256/helper.py").read_text() == "SCALE = 3\n"


@pytest.mark.usefixtures("mine")
def test_help_is_true_for_each_learner(gaps):
    shown = {
        name: " ".join(gaps(f"train --algorithm {name} --help").out.replace("│", "").split())
        for name in ("ppo", "expert", "mine.py:MyPPO")
    }
    assert "--teacher" not in shown["ppo"]
    assert "--gamma" not in shown["expert"]
    assert "Lessons in a minibatch. (default: 128)" in shown["expert"]
    assert "Of the extra loss. (default: 0.1)" in shown["mine.py:MyPPO"]
    assert "probability. (default: 0.3)" in shown["mine.py:MyPPO"]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"teacher_doubt": 0.3}, "unknown setting of ppo: 'teacher_doubt'"),
        ({"algorithm": "expert", "gamma": 0.5}, "unknown setting of expert: 'gamma'"),
        ({"algorithm": "expert", "teacher": "search", "teacher_doubt": 0.5}, "no teacher_doubt"),
        ({"algorithm": "expert", "reward": shaped}, "learns from outcomes"),
        ({"algorithm": "ppo,depth=2"}, "option of the learner ppo"),
        ({"algorithm": dict}, "not a subclass of gaps_agents.Learner"),
        ({"reward": "locked,cost=1"}, "option of the reward locked"),
        ({"reward": 5}, "a name, a class or a function"),
        ({"network": "grid,depth=2"}, "option of the network grid"),
        ({"starts": np.zeros((2, 21), np.uint8)}, "not a possible position"),
    ],
)
def test_what_would_not_count_is_refused_before_any_training(changes, reason):
    with pytest.raises(InputError, match=reason):
        train("a", **TINY | changes)
    assert not os.listdir()


def test_a_sweep_refuses_a_setting_that_its_learner_lacks(gaps):
    assert gaps("sweep --vary teacher_doubt=0,0.3").fails_with("unknown setting of ppo")
    assert gaps("train --teacher-doubt 0.3").fails_with("--teacher-doubt")
    assert not os.listdir()


def test_functions_from_a_notebook_are_recorded_and_never_run_without():
    notebook = {"__name__": "__main__", "args": argparse.Namespace(cost=0.5)}
    exec("def taxed(step, rate):\n    return step.rewards - rate * args.cost", notebook)
    reward = partial(notebook["taxed"], rate=2)
    run = train("a", reward=reward, on_update=stop_at(128), **TINY)
    assert run.settings.reward == "__main__:taxed,rate=2"
    with pytest.raises(InputError, match="was given reward and on_update in Python"):
        train("b", config="a/settings.json")
    with pytest.raises(InputError, match="give load_model that reward"):
        load_model("a").learn(1)
    assert load_model("a", reward=notebook["taxed"]).learn(1).rollout_buffer.rewards.mean() < -0.5
    assert load("a", beam=2, reward="locked").reward == "locked"
    notebook["args"].cost = 0.25
    with pytest.raises(InputError, match="resume=True"):
        train("a", reward=reward, **TINY)


def test_a_keyword_that_no_file_holds_must_be_given_again():
    train("a", reward=partial(shaped, cost=np.ones(8)), on_update=stop_at(128), **TINY)
    with pytest.raises(InputError, match="given a ndarray as cost"):
        train(resume="a", reward=shaped, on_update=stop_at(0))
    with pytest.raises(InputError, match="resume=True"):
        train("a", reward=partial(shaped, cost=np.zeros(8)), **TINY)
    again = {"reward": partial(shaped, cost=np.ones(8)), "on_update": stop_at(0)}
    assert train("a", resume=True, **again, **TINY).steps == 256


def test_a_bug_that_stopped_the_first_update_can_be_mended_in_place():
    def reward_of(number):
        return lambda step: step.rewards * number

    with pytest.raises(InputError, match="NaN or infinity"):
        train("a", reward=reward_of(np.nan), **TINY)
    assert train("a", reward=reward_of(1), **TINY).steps == 256


class Counting(Learner):
    """Least squares on a replay buffer, with a weight of its own beside the network's."""

    def __init__(self, context):
        super().__init__(context)
        self.memory = []
        self.offset = nn.Parameter(torch.zeros(()))
        self.optimizer.add_param_group({"params": [self.offset]})

    def update(self):
        masks = self.envs.action_masks()
        cards, rewards, *_ = self.envs.step((self.rng.random(masks.shape) * masks).argmax(1))
        self.memory.append((cards, rewards))
        cards, rewards = random.choice(self.memory)
        self.step((self.values(cards) + self.offset - torch.tensor(rewards)).square().mean())
        return len(cards)

    def state_dict(self):
        return {"memory": self.memory, 5: None}

    def load_state_dict(self, state):
        self.memory = state["memory"]
        assert state[5] is None


def test_a_learner_of_ones_own_resumes_exactly_and_is_evaluated_without_its_code(gaps):
    whole = train("whole", algorithm=Counting, **COMMON)
    assert train("parts", algorithm=Counting, on_update=stop_at(96), **COMMON).steps == 96
    train("parts", resume=True, algorithm=Counting, on_update=stop_at(0), **COMMON)
    assert_same_state("whole", "parts")
    assert whole.learner.offset != 0
    assert (whole.settings.processes, len(whole.curve)) == (1, 11)
    assert "rollout/success_rate" in whole.metrics
    assert gaps("evaluate whole --games 5").status == gaps("plot whole").status == 0
    for changes, reason in (
        ({"processes": 2}, "but 1 started"),
        ({"batch_size": 8}, "unknown setting"),
    ):
        with pytest.raises(InputError, match=reason):
            train(algorithm=Counting, **COMMON | changes)


@pytest.mark.parametrize(
    ("members", "reason"),
    [
        ({"update": lambda self: None}, "steps that Bad.update returns"),
        ({"state_dict": lambda self: {"a": set()}}, "not a set"),
    ],
)
def test_a_learners_mistake_is_named(members, reason):
    with pytest.raises(InputError, match=reason):
        train(algorithm=type("Bad", (PPO,), members), **TINY)


def test_the_same_call_goes_on_and_then_returns_the_finished_run():
    settings = TINY | {"test_games": 5}
    stopped = open_run("a", False, None, settings)
    stopped.train(on_progress=stop_at(128))
    assert (stopped.steps, stopped.report, checkpoint_of("a").metadata["steps"]) == (128, None, 128)
    assert train("a", **settings).report is not None
    train("b", **settings)
    assert_same_state("a", "b")
    written = Path("a/checkpoint.safetensors").stat().st_mtime_ns
    again = train("a", resume=True, on_update=lambda run: 1 / 0, **settings)
    assert (again.steps, again.report["games"]) == (256, 5)
    assert Path("a/checkpoint.safetensors").stat().st_mtime_ns == written
    with pytest.raises(InputError, match=r"gamma 0\.997, not 0\.5\. Choose another"):
        train("a", gamma=0.5, **settings)
    with pytest.raises(InputError, match=r"steps 256, not 512.*--resume"):
        train("a", **settings | {"steps": 512})


@pytest.mark.parametrize(
    "changes",
    [{}, {"algorithm": "expert"}, {"threads": 2, "envs": 128, "batch_size": 128, "steps": 5120}],
)
def test_a_curriculum_of_starts_is_steered_and_resumed(changes):
    easy = make_puzzles(5, ranks=5, moves=2).cards
    settings = TINY | {"starts": easy, "validations": 100, "validation_games": 40} | changes

    def steer(run):
        deals.append(run.learner.envs.state_dict()["deal"])
        run.starts = easy if len(deals) < 2 else None
        if len(deals) == stop:
            run.stop()

    deals, stop = [], None
    whole = train("whole", on_update=steer, **settings)
    assert (np.concatenate(deals[:2]) == -1).all()
    assert (deals[-1] >= 2**32).any()
    assert whole.starts is None
    on_deals = evaluate(load("whole", beam=whole.settings.beam), 40, deals="validation")
    assert whole.best.wins == on_deals.wins
    deals, stop = [], 2
    train("parts", on_update=steer, **settings)
    train(resume="parts", on_update=steer)
    assert_same_state("whole", "parts")
    with pytest.raises(InputError, match="give them again"):
        train(config="whole/settings.json", on_update=steer)
    with pytest.raises(InputError, match="other settings: starts"):
        train("whole", resume=True, on_update=steer, **settings | {"starts": easy[:2]})


def test_the_model_is_a_copy_of_the_latest_weights():
    def meddle(run):
        torch.testing.assert_close(
            run.model.policy.network.state_dict(), run.learner.network.state_dict()
        )
        assert run.model.num_timesteps == run.steps
        run.model.learn(1)

    train("a", on_update=meddle, **TINY)
    train("b", **TINY)
    assert_same_state("a", "b")


def with_extra(kind):
    class Layer(kind):
        def __init__(self, *sizes, **keywords):
            super().__init__(*sizes, **keywords)
            self.extra = nn.Parameter(torch.zeros(()))

        def forward(self, *inputs):
            return super().forward(*inputs) * (1 + self.extra)

    return Layer


class OwnLinear(ChainNetwork):
    def __init__(self, rules):
        super().__init__(rules)
        self.embed_moves = with_extra(nn.Linear)(self.embed_moves.in_features, 64)


class OwnScores(ChainNetwork):
    def __init__(self, rules):
        super().__init__(rules)
        self.extra = nn.Parameter(torch.zeros(()))

    def score_features(self, features):
        logits, values = super().score_features(features)
        return logits, values + self.extra


class OwnConvolution(GridNetwork):
    def __init__(self, rules):
        super().__init__(rules)
        self.convolutions[0] = with_extra(nn.Linear)(9 * 16, 16, bias=False)


class OwnGraphLayer(GraphNetwork):
    def __init__(self, rules):
        super().__init__(rules)
        self.layers[0] = with_extra(nn.Linear)(16, 16, bias=False)


@pytest.mark.parametrize("network", [OwnLinear, OwnScores, OwnConvolution, OwnGraphLayer])
def test_the_network_that_learns_is_the_one_that_was_written(network):
    weights = train(network=network, **TINY).learner.network.state_dict()
    (extra,) = (one for name, one in weights.items() if name.endswith("extra"))
    assert extra != 0


class Dropping(ChainNetwork):
    def forward(self, cards):
        logits, values = super().forward(cards)
        return logits, nn.functional.dropout(values, 0.1, self.training)


def test_the_callers_generators_go_on_as_if_nothing_had_run():
    def draw(run=None):
        draws.append((random.random(), np.random.rand(), torch.rand(1).item()))

    draws = []
    for is_training in (True, False):
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(1)
        if is_training:
            assert train(network=Dropping, on_update=draw, **TINY | {"test_games": 5}).model
        while len(draws) < (5 if is_training else 10):
            draw()
    assert draws[:5] == draws[5:]


def test_runs_in_two_threads_learn_what_each_does_alone():
    def trained(folder, seed):
        train(folder, network=Dropping, seed=seed, **TINY | {"steps": 640})

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(trained, ["a0", "a1"], [0, 1]))
    for seed in (0, 1):
        trained(f"b{seed}", seed)
        assert_same_state(f"a{seed}", f"b{seed}")


def test_a_run_keeps_the_folder_that_it_began_in(tmp_path):
    (tmp_path / "other").mkdir()
    run = train("a", on_update=lambda run: os.chdir(tmp_path / "other"), **TINY | {"test_games": 2})
    assert (checkpoint_of(tmp_path / "a").metadata["steps"], os.listdir()) == (256, [])
    assert run.agent().settings == run.settings


@pytest.mark.long
def test_workers_import_what_the_command_does(gaps):
    Path("random.py").write_text("x = 1")
    assert gaps("evaluate greedy --games 40 --batch-size 10 --workers 2").status == 0
    assert gaps(f"train {FLAGS} --processes 2 --envs 128 --batch-size 128").status == 0
