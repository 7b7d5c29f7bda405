"""Anyone's function or module in the common beam."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from support import assert_same

from gaps_agents import evaluate, load, load_model, solve, with_beam
from gaps_agents.networks.chains import ChainNetwork
from gaps_env import Game, InputError, Rules, Simulator
from gaps_env.compiled import GAP

P7 = {"env": "GapsPuzzle-7-v0", "deals": "validation", "keep_actions": True}
MINE = """
import threading
import numpy as np
lock = threading.Lock()
def zeros(cards, masks):
    with lock:
        return None, np.zeros(len(cards))
def make():
    return zeros
"""
pytestmark = pytest.mark.filterwarnings("ignore:these weights were trained")


def zeros(cards, masks):
    return None, np.zeros(len(cards))


def lines_of(agent, games=20, **more):
    return evaluate(agent, games, **P7 | more).actions


def test_the_control_is_a_function_of_zeros_with_the_locked_reward():
    def equal_logits(cards, masks):
        return np.where(masks, 3, -np.inf).astype(np.float32), [0] * len(cards)

    control = lines_of(load("unguided", beam=4))
    assert control == lines_of(with_beam(zeros, 4, reward="locked"))
    assert control == lines_of(with_beam(equal_logits, 4, reward="locked"))
    assert control == lines_of(load("guided", by=zeros, beam=4, reward="locked"))
    assert control != lines_of(with_beam(zeros, 4)) == lines_of(with_beam(zeros, 4, "sparse"))
    assert lines_of(load("unguided")) == lines_of(with_beam("unguided", 16)) != control


@pytest.mark.slow
def test_perfect_values_or_perfect_logits_win_most_puzzles_at_a_width_of_one():
    sim = Simulator(Rules(ranks=5, redeals=0, twos_move=False))

    def can_be_won(cards):
        games = (Game.from_cards(one, sim.rules) for one in cards)
        return np.array([solve(game).verdict == "winnable" for game in games])

    def logits(cards, masks):
        children, logits = sim.expand(cards), np.zeros(masks.shape)
        logits[children.parents, children.actions] = 20 * can_be_won(children.cards)
        return logits, np.zeros(len(cards))

    guides = lambda cards, masks: (None, can_be_won(cards)), logits, zeros
    wins = [evaluate(with_beam(one, 1), 20, env="GapsPuzzle-5-v0").wins for one in guides]
    assert min(wins[:2]) >= 17 > wins[2] + 5  # a board that was once cut off never comes back


def test_a_guide_gets_real_positions_which_it_may_spoil():
    sim, sizes = Simulator(Rules(ranks=7, redeals=0, twos_move=False)), []

    def vandal(cards, masks):
        assert_same(masks, sim.mask(cards))
        sizes.append(len(cards))
        cards[:], masks[:] = 0, 0
        return zeros(cards, masks)

    agent = with_beam(vandal, 3)
    assert lines_of(agent) == lines_of(with_beam(zeros, 3))
    assert (min(sizes) > 0, sum(sizes)) == (True, agent.counters["evaluations"])


@pytest.mark.slow
def test_a_network_guides_by_name_as_an_agent_and_as_a_module():
    rules, released = {"env": "Gaps-v1", "games": 2}, load("ppo", beam=2)
    expected = lines_of(released, **rules)
    module = load_model("ppo", envs=2).policy.network.double().train()
    for guide in ("ppo", load("ppo"), load("ppo", beam=9), module):
        assert lines_of(with_beam(guide, 2), **rules) == expected
    assert module.training
    with pytest.raises(InputError, match="built for ranks=13, not 7"):
        lines_of(with_beam(module, 2))


@pytest.mark.slow
def test_a_module_runs_in_its_own_precision():
    network, kinds = ChainNetwork(Rules(ranks=7)), set()
    network.register_forward_hook(lambda module, given, outputs: kinds.add(outputs[1].dtype))
    assert evaluate(with_beam(network, 64), 10, **P7).wins > 5
    assert kinds == {torch.float32}


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (lambda n, a: np.zeros(n), "returns .logits or None, values."),
        (lambda n, a: (None, np.zeros((n, 2))), r"values must be numbers of shape \(3,\)"),
        (lambda n, a: (None, None), "values must be numbers"),
        (lambda n, a: (np.zeros((n, a - 1)), np.zeros(n)), r"logits must be .* \(3, 41\)"),
        (lambda n, a: (None, np.full(n, np.nan)), "values hold NaN"),
        (lambda n, a: (None, np.full(n, np.inf)), "values must be finite"),
        (lambda n, a: (np.full((n, a), np.nan), np.zeros(n)), "logits hold NaN"),
        (lambda n, a: (np.full((n, a), -np.inf), np.zeros(n)), "logits must be finite"),
    ],
)
def test_a_wrong_answer_is_named(answer, reason):
    with pytest.raises(InputError, match=reason):
        evaluate(with_beam(lambda cards, masks: answer(*masks.shape), 4), 3, **P7)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: with_beam("greedy", 4), "cannot guide a beam"),
        (lambda: with_beam(zeros, 5000), "beam must be"),
        (lambda: with_beam(zeros, 4, reward="dense"), "reward must be"),
        (lambda: load("guided"), "'by'"),
        (lambda: load(torch.nn.Identity(), beam=4), "with_beam"),
    ],
)
def test_a_wrong_guide_is_named(make, reason):
    with pytest.raises(InputError, match=reason):
        make()


@pytest.mark.slow
def test_a_named_function_needs_no_torch_and_reaches_workers(gaps):
    Path("mine.py").write_text(MINE)
    names = "guided,by=mine.py:zeros,reward=locked guided,by=mine.py:make,reward=locked unguided"
    line = f"evaluate {names} --env GapsPuzzle-7-v0 --games 20 --batch-size 10 --json --workers 2"
    without_torch = "import sys, gaps_agents.cli as c; sys.exit(c.main() or 'torch' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", without_torch, *line.split()])
    outcomes = [(one["wins"], one["counters"]) for one in json.loads(printed)["agents"]]
    assert outcomes == [outcomes[2]] * 3


@pytest.mark.parametrize("has_logits", [False, True])
def test_a_guide_that_never_tires_of_shuttles_is_stopped(has_logits):
    calls = []

    def hoarder(cards, masks):
        calls.append(len(cards))
        rows = cards[:, :-1].reshape(len(cards), 4, -1)
        return 0 * masks if has_logits else None, (rows[:, :, 0] == GAP).any(1) * 1.0

    evaluate(with_beam(hoarder, 4, "locked"), 30, env="Gaps-v1", rules=Rules(redeals=0))
    assert 200 < len(calls) < 450  # 786 with no limit
