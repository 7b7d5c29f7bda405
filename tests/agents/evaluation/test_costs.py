"""Counters, wall time, resigning, and the sizes of batches."""

import json
import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path

import minari
import numpy as np
import pytest

from gaps_agents import (
    RESIGN,
    BatchedAgent,
    Replay,
    as_agent,
    evaluate,
    load,
    play_deal,
    solve,
    with_beam,
)
from gaps_agents.evaluation import playing
from gaps_env import Game, InputError, Simulator, load_record
from gaps_env.puzzles import puzzle_rules

P7 = {"env": "GapsPuzzle-7-v0", "deals": "validation"}
QUITTER = """
import time
from gaps_agents import RESIGN
class Agent:
    def __init__(self, moves=2, pause=0):
        self.moves, self.pause, self.counters = moves, pause, {"tokens": 50, "notes": []}
    def reset(self, seed=None): self.left = self.moves
    def act(self, game):
        time.sleep(self.pause)
        self.counters["tokens"] += 7
        self.left -= 1
        return game.legal_actions()[0] if self.left >= 0 else RESIGN
"""


class Batched(BatchedAgent):
    """Resigns game `i` of a batch after `i` moves."""

    def reset_batch(self, seeds):
        self.moves = 0

    def act_batch(self, turns):
        self.moves += 1
        return np.where(turns.games < self.moves, RESIGN, turns.masks.argmax(1))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:these weights were trained")
@pytest.mark.parametrize(
    ("name", "counter"),
    [
        ("ppo", "evaluations"),
        ("unguided,beam=3", "evaluations"),
        ("search,nodes=500", "nodes"),
        ("solver", "nodes"),
    ],
)
def test_our_counters_depend_on_the_deals_alone(gaps, name, counter):
    def counters(flags):
        line = f"evaluate {name} --ranks 6 --json --workers 1 {flags}"
        return json.loads(gaps(line).out)["agents"][0]["counters"][counter]

    few, all_of_them = counters("--games 5"), counters("--games 12")
    assert 0 < few != all_of_them
    assert counters("--games 9 --batch-size 4 --out j") != all_of_them
    assert counters("--games 12 --batch-size 1 --out j") == all_of_them
    assert counters("--games 5 --out j") == few


@pytest.mark.slow
def test_counters_come_back_from_workers():
    agent = load("unguided", beam=2)
    here, there = (evaluate(agent, 30, batch_size=7, workers=n, **P7) for n in (1, 2))
    assert there.counters == here.counters
    assert (
        here.counters["boards"] > here.counters["evaluations"] == agent.counters["evaluations"] / 30
    )
    assert there.wall_seconds > 0


def test_a_users_counters_and_true_time_are_shown(gaps):
    Path("q.py").write_text(QUITTER)
    name = "q.py:Agent,pause=0.02 --games 4 --workers 1"
    (agent,) = json.loads(gaps(f"evaluate {name} --json").out)["agents"]
    assert agent["counters"] == {"tokens": 21}
    assert agent["wall_seconds_per_game"] >= 0.06 > agent["cpu_seconds_per_game"]
    assert "takes 21 tokens and" in gaps(f"evaluate {name}").out
    table = gaps(f"benchmark {name} --envs Gaps-v1").out
    assert ("s wall" in table, "21 tokens" in table) == (True, True)


def test_a_resigned_game_is_lost_and_its_record_unfinished(gaps, monkeypatch, tmp_path):
    Path("q.py").write_text(QUITTER)
    line = "evaluate q.py:Agent --games 3 --workers 1 --json --save-lost lost"
    (agent,) = json.loads(gaps(line).out)["agents"]
    assert (agent["wins"], agent["truncations"], agent["mean_steps"]) == (0, 0, 2)
    game = load_record("lost/q-py-Agent-0.json")
    assert (game.over, len(game.history)) == (False, 2)
    assert '"resign"' in Replay(game, load("q.py:Agent", moves=0)).html
    review = json.loads(gaps("analyse q.py:Agent --games 2 --ranks 5 --workers 1 --json").out)
    assert (review["losses"]["ran out of steps"], sum(review["losses"].values())) == (0, 2)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "data"))
    gaps("dataset q.py:Agent --id q-v0 --games 2 --workers 1")
    assert minari.load_dataset("q-v0")[0].truncations.tolist() == [False, True]


def test_in_a_batch_a_resigned_game_stays_as_it_was():
    results = evaluate(Batched(), 6, keep_actions=True, env="Gaps-v1")
    assert results.games["steps"].tolist() == list(map(len, results.actions)) == list(range(6))
    assert results.games["locked"].tolist() == [results.game(i).locked for i in range(6)]
    assert not (results.games["truncated"] | results.games["illegal_actions"]).any()
    quitter = as_agent(lambda seen, masks: np.full(len(masks), RESIGN), "GapsFeatures-v0")
    assert play_deal(0, quitter).history == ()


@pytest.mark.parametrize("action", [None, -1, float(RESIGN)])
def test_nothing_else_resigns(action):
    with pytest.raises(InputError, match="the agent's action"):
        evaluate(as_agent(lambda seen, masks: [action] * len(masks), "Gaps-v1"), 2)


class Slow(BatchedAgent):
    def reset_batch(self, seeds):
        time.sleep(0.06 * len(seeds))
        self.counters = {f"in {os.getpid()}": 1}

    def act_batch(self, turns):
        return np.full(len(turns.games), RESIGN)


@pytest.mark.slow
def test_a_slow_batched_agent_gets_short_batches_on_every_core(monkeypatch):
    monkeypatch.setattr(playing, "_SECONDS_A_BATCH", 1)
    sizes = []
    assert len(evaluate(Slow(), 60, workers=2, on_progress=sizes.append).counters) == 3
    assert sizes == [20, 20, 20]
    evaluate(load("random"), 30, batch_size=25, on_progress=sizes.append)
    assert sizes[3:] == [25, 5]


def wins_with_two_workers(_):
    return evaluate(load("greedy"), 40, batch_size=10, workers=2, **P7).wins


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_pools_process_plays_by_itself():
    expected = evaluate(load("greedy"), 40, **P7).wins
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map(wins_with_two_workers, [0]) == [expected]


@pytest.mark.slow
def test_a_child_process_costs_its_cpu_time():
    class Forking:
        def reset(self, seed=None):
            burn = "import time\nwhile time.process_time() < 0.2: pass"
            subprocess.run([sys.executable, "-c", burn], check=True)

        def act(self, game):
            return game.legal_actions()[0]

    assert evaluate(Forking(), 3, env="GapsPuzzle-5-v0").cpu_seconds > 0.5


def test_boards_are_counted_whoever_makes_them():
    def cheat(cards, masks):
        solutions = [solve(Game.from_cards(board, rules)) for board in cards]
        nodes.append(sum(one.nodes + len(one.actions or ()) for one in solutions))
        return None, np.array([one.verdict == "winnable" for one in solutions], float)

    def looking(cards, masks):
        nodes.append(len(Simulator(rules).expand(cards).cards))
        return masks.argmax(1)

    rules, nodes = puzzle_rules(5), []
    game = {"games": 4, "env": "GapsPuzzle-5-v0"}
    counters = evaluate(with_beam(cheat, 1), **game).counters
    assert counters["boards"] > sum(nodes) / 4 > 5 * counters["evaluations"]
    nodes.clear()
    results = evaluate(as_agent(looking, game["env"], observation="cards"), 4)
    assert results.counters["boards"] == sum(nodes) / 4
    assert "boards" not in evaluate(load("greedy"), **game).counters


def test_a_policy_gets_its_batches_unpadded_whatever_is_imported(monkeypatch):
    def policy(seen, masks):
        sizes.add(len(masks))
        return masks.argmax(1)

    monkeypatch.setitem(sys.modules, "jax", sys)
    for pad_batches, first_size in ((False, 13), (True, 16)):
        sizes = set()
        evaluate(as_agent(policy, "Gaps-v1", pad_batches=pad_batches), 13)
        assert max(sizes) == first_size
