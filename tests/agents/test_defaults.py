"""The defaults agree with each other, and a user's reward or network means the same everywhere."""

import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from support import ROOT, play_randomly, positions

from gaps_agents import evaluate, load, load_model, save_model, solve, train
from gaps_agents.core.naming import Spec, spell
from gaps_agents.core.plugins import import_plugin
from gaps_agents.ppo.vec_env import GapsVecEnv
from gaps_env import Game, InputError, Rules

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:these weights")]
RULES = Rules(ranks=5)
TINY = {"ranks": 5, "envs": 16, "rollout_steps": 8, "batch_size": 64, "steps": 256}
TINY |= {"validations": 1, "validation_games": 5, "test_games": 0}
DRC = """
import torch

class DRC(torch.nn.Module):
    def __init__(self, rules, ticks=2, sizes=(8, 8), gamma=1.0):
        super().__init__()
        self.ticks, self.sizes, self.gamma = ticks, sizes, gamma
        self.embed = torch.nn.Linear(4 * rules.ranks + 1, sizes[0])
        self.core = torch.nn.Sequential(torch.nn.Linear(*sizes), torch.nn.Linear(*sizes[::-1]))
        self.head = torch.nn.Linear(sizes[0], rules.num_actions + 1)

    def forward(self, cards):
        hidden = self.embed(cards / 48)
        for _ in range(self.ticks):
            hidden = hidden + self.gamma * self.core(hidden).tanh()
        outputs = self.head(hidden)
        return outputs[:, 1:], outputs[:, 0]
"""


@pytest.fixture
def drc(gaps):
    Path("drc.py").write_text(DRC)
    return import_plugin("drc.py:DRC")


def values_of(name, **options):
    return load(name, network="drc.py:DRC", **options).policy_and_value(positions(RULES, 5))[1]


@pytest.mark.parametrize(
    ("name", "options", "games"),
    [
        ("ppo", {}, 100),
        ("expert", {}, 10),
        ("puzzle-guide", {}, 10),
        ("ppo-grid", {}, 3),
        ("ppo-attention", {}, 3),
        ("unguided", {"beam": 2}, 10),
        ("search", {"nodes": 1000}, 10),
    ],
)
def test_the_simplest_loop_ends_and_wins_as_evaluate_says(name, options, games):
    agent, won = load(name, **options), []
    for number in range(games):
        game = Game.deal(number)
        while not game.over:
            game.play(agent.act(game))
            assert len(game.history) < 1000
        won.append(game.won)
    assert sum(won) == evaluate(agent, games).wins


def test_the_solvers_verdicts_are_those_of_the_rules():
    for number in range(60):
        games = Game.deal(number, RULES), Game.deal(number, RULES, stop_loops=False)
        for game in games:
            for action in play_randomly(Game.deal(number, RULES), moves=8).history:
                game.play(action)
        assert solve(games[0]).verdict == solve(games[1]).verdict != "unknown"


def test_evaluate_takes_a_rule_by_its_name():
    assert evaluate(load("greedy"), 10, ranks=7).rules == Rules(ranks=7)
    with pytest.raises(InputError, match="did you mean 'ranks'"):
        evaluate(load("greedy"), 10, rank=7)


def test_sb3s_vec_env_uses_new_starts():
    envs, boards = GapsVecEnv(2, observation="cards"), [Game.deal(n).cards for n in (2**40, 2**41)]
    envs.starts = boards[0][None]
    assert (envs.reset() == boards[0]).all()
    envs.set_attr("starts", boards[1][None])
    assert (envs.reset() == boards[1]).all()


def test_a_default_run_pays_its_function_for_every_redeal(gaps):
    def penalty(step):
        redeals.append((step.actions == step.rules.redeal_action).sum())
        return -1.0 * (step.actions == step.rules.redeal_action)

    redeals = []
    run = train("a", reward=penalty, **TINY | {"steps": 1024})
    assert sum(redeals) > run.metrics["rollout/games"]
    assert -2 <= run.metrics["rollout/ep_rew_mean"] < -1


def test_a_beam_asks_what_the_values_of_a_reward_function_stand_for(gaps):
    def scaled(step):
        return 100 * step.rewards

    train("a", reward=scaled, **TINY)
    assert gaps("evaluate a,beam=4 --games 2").fails_with("say so with reward=")
    assert load("a", beam=4, reward="sparse").reward == "sparse"
    with pytest.raises(InputError, match="beam_reward="):
        train("b", reward=scaled, beam=2, **TINY)
    assert not Path("b").exists()
    train("b", reward=scaled, beam=2, beam_reward="potential", **TINY)
    assert load("b").reward == "potential"


def test_save_model_stores_the_keywords_and_refuses_a_network_that_would_come_back_as_another(drc):
    network = drc(RULES, ticks=4, sizes=[16, 12], gamma=0.5)
    save_model(network, "f.safetensors", rules=RULES, ticks=4, sizes=[16, 12], gamma=0.5)
    expected = network(torch.from_numpy(positions(RULES, 5)))[1].detach().numpy()
    playing = values_of("f.safetensors") != 0
    assert playing.any()
    assert values_of("f.safetensors")[playing] == pytest.approx(expected[playing])
    for forgotten in ({"sizes": [16, 12], "gamma": 0.5}, {"ticks": 4, "gamma": 0.5}):
        with pytest.raises(InputError, match="would load as another network"):
            save_model(network, "g.safetensors", rules=RULES, **forgotten)
    with pytest.raises(InputError, match="did you mean 'ticks'"):
        save_model(network, "g.safetensors", rules=RULES, tics=4)
    assert not Path("g.safetensors").exists()


def test_a_networks_keywords_work_wherever_it_is_named(gaps, drc):
    train("a", network=partial(drc, ticks=4, sizes=[16, 12]), **TINY)
    assert (values_of("a") == values_of("a", **{"network.ticks": 4})).all()
    assert (values_of("a") != values_of("a", **{"network.ticks": 8})).any()
    assert gaps("evaluate a,network=drc.py:DRC,network.ticks=8 --games 2").status == 0
    assert gaps("evaluate a,network=drc.py:DRC,network.tics=8").fails_with("did you mean 'ticks'")
    line = "benchmark a,network=drc.py:DRC greedy --envs GapsPuzzle-5-v0 --games 2 --json"
    report = json.loads(gaps(line, "--vary", "network.ticks=4,8").out)
    assert [(method["name"], method["curve"]) for method in report["methods"]] == [
        *((f"a,network=drc.py:DRC,network.ticks={n}", "a,network=drc.py:DRC") for n in (4, 8)),
        ("greedy", "greedy"),
    ]
    model = load_model("a", network=drc, **{"network.ticks": 8})
    save_model(model, "eight.safetensors")
    assert (values_of("eight.safetensors") == values_of("a", **{"network.ticks": 8})).all()

    flags = [f"--{name}={value}" for name, value in TINY.items() if name != "test_games"]
    line = "sweep --out s --seeds 0 --workers 1 --network drc.py:DRC,sizes=[4,4],ticks=1"
    assert gaps(line, *flags, "--vary", "network.sizes=[16,12],[6,2]").status == 0
    stored = [json.loads(path.read_text()) for path in sorted(Path("s").glob("*/settings.json"))]
    assert [settings["network"] for settings in stored] == [
        f"drc.py:DRC,sizes={sizes},ticks=1" for sizes in ("[16,12]", "[6,2]")
    ]


@pytest.mark.parametrize(
    "value",
    [3, 0.5, None, True, "text", "3", "none", "a,b=c", "[1]", [16, 12], {"a": [1, "x,y=z"]}, []],
)
def test_any_value_that_json_holds_reads_back(value):
    assert Spec.parse(f"name,key={spell(value)},last=1").options == {"key": value, "last": 1}


def test_other_values_are_spelled_as_their_type():
    assert (spell(np.ones(2)), spell([abs]), spell(np.float64(2.5))) == (
        "<ndarray>",
        "<list>",
        "2.5",
    )


@pytest.mark.skipif(not shutil.which("make") or not (ROOT / "Makefile").exists(), reason="no make")
def test_make_names_the_python_that_it_needs_and_leaves_no_venv(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 9, 6)")
    old = f"PYTHON=PYTHONPATH={tmp_path} {sys.executable}"
    command = ["make", "-C", ROOT, "train", f"VENV={tmp_path}/venv", old]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert "needs Python 3.11 or later, not 3.9" in done.stderr
    assert not (tmp_path / "venv").exists()
