import csv
import json
import os
import sys
import time
import traceback
from pathlib import Path

import numba
import numpy as np
import pytest
from support import assert_same

from gaps_agents import RESIGN, BatchedAgent, evaluate, load
from gaps_agents.core.statistics import paired_comparison, wilson_interval
from gaps_agents.jobs.running import run_jobs
from gaps_env import Game, InputError, Rules, load_record


class Scripted:
    def __init__(self, choose):
        self.choose, self.seeds = choose, []

    def reset(self, seed=None):
        self.seeds.append(seed)

    def act(self, game):
        return self.choose(game)


class OneAtATime:
    def __init__(self, agent):
        self.reset, self.act = agent.reset, agent.act


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"), [("random", {}), ("greedy", {}), ("ppo", {}), ("ppo", {"sample": True})]
)
def test_results_do_not_depend_on_the_batch_size(name, options):
    agent = load(name, **options)
    expected = evaluate(agent, 12, keep_actions=True)
    for results in (
        evaluate(agent, 12, batch_size=5, keep_actions=True),
        evaluate(OneAtATime(agent), 12, keep_actions=True),
    ):
        assert_same(results.games, expected.games)
        assert results.actions == expected.actions


class Erratic(BatchedAgent):
    """It sometimes plays a masked action, and sometimes resigns."""

    def reset_batch(self, seeds):
        self.rngs = list(map(np.random.default_rng, seeds))

    def act_batch(self, turns):
        return [
            self.rngs[game].choice([*np.flatnonzero(mask).repeat(20), 1, 2, 3, RESIGN])
            for game, mask in zip(turns.games, turns.masks, strict=True)
        ]


@pytest.mark.parametrize("env", ["Gaps-v0", "Gaps-v1", "GapsPuzzle-5-v0"])
def test_a_game_played_alone_ends_as_it_does_in_a_batch(env):
    keywords = {"env": env, "ranks": 5, "max_steps": 25, "keep_actions": True}
    alone, batched = (
        evaluate(agent, 200, **keywords) for agent in (OneAtATime(Erratic()), Erratic())
    )
    assert_same(alone.games, batched.games)
    assert (alone.actions, alone.counters) == (batched.actions, batched.counters)
    assert all(alone.games[field].any() for field in ("won", "truncated", "illegal_actions"))


@pytest.mark.parametrize("action", [True, 1.0, 65, np.int64(-1), np.zeros(1, int), "0"])
def test_an_answer_that_is_no_action_is_refused(action):
    with pytest.raises(InputError, match="the agent"):
        evaluate(Scripted(lambda game: action), 1)


@pytest.mark.parametrize("kind", [np.int64, np.uint8, np.array])
def test_an_action_may_be_any_kind_of_integer(kind):
    plain, other = (
        evaluate(Scripted(lambda game, k=k: k(game.legal_actions()[0])), 1, keep_actions=True)
        for k in (int, kind)
    )
    assert json.dumps(other.actions) == json.dumps(plain.actions)


@pytest.mark.slow
def test_results_do_not_depend_on_the_workers():
    agent = load("search", nodes=2000)
    assert_same(evaluate(agent, 30, workers=2).games, evaluate(agent, 30).games)


@pytest.mark.slow
def test_a_killed_workers_job_is_done_again_once(tmp_path):
    def work(job):
        if job == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(9)
        return job * job

    assert sorted(run_jobs(work, range(8), workers=2)) == [(n, n * n) for n in range(8)]
    assert (tmp_path / "died").exists()


def test_an_agent_gets_the_position_and_its_own_seed_and_nothing_else():
    def spy(game):
        assert (game.deal_number, game.history) == (None, ())
        assert game.shuffle_key >= 2**63
        action = game.legal_actions()[0]
        game.play(game.legal_actions()[-1])  # on its own copy
        return action

    agent = Scripted(spy)
    results = evaluate(agent, 5, rules=Rules(twos_move=False), keep_actions=True)
    assert len(set(agent.seeds) - set(range(5))) == 5
    game = Game.deal(0, results.rules)
    while not game.over:
        game.play(game.legal_actions()[0])
    assert list(game.history) == results.actions[0]


def test_truncations_and_illegal_actions_are_counted():
    games = evaluate(Scripted(lambda game: 64), 2, max_steps=7).games
    assert games[["truncated", "illegal_actions", "steps", "won"]].tolist() == [(1, 7, 7, 0)] * 2
    with pytest.raises(ValueError, match="the agent's action"):
        evaluate(Scripted(lambda game: None), 1)


def test_a_game_that_is_over_at_the_deal_counts_without_a_move():
    rules = Rules(redeals=0)
    deal = next(deal for deal in range(1000) if Game.deal(deal, rules).over)
    games = evaluate(Scripted(pytest.fail), deals=[deal], rules=rules).games
    assert games[["deal", "won", "steps", "truncated"]].tolist() == [(deal, False, 0, False)]


def test_wilson_intervals_hold_at_the_edges():
    assert wilson_interval(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)
    assert wilson_interval(10, 10) == pytest.approx((0.7225, 1), abs=1e-4)


@pytest.mark.slow
def test_pairs_are_compared_on_the_deals_where_they_differ():
    first, second = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [36, 12, 2, 0], axis=1).astype(bool)
    pair = paired_comparison(first, second)
    assert pair["difference"] == pytest.approx(0.2)
    assert pair["mcnemar_p"] == pytest.approx(2 * (1 + 14 + 91) / 2**14)
    assert paired_comparison(first, first)["mcnemar_p"] == 1
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        luck = rng.random(200)
        low, high = paired_comparison(luck < 0.3, (luck + 0.1) % 1 < 0.25)["interval"]
        covered += low <= 0.05 <= high
    assert 275 <= covered <= 296


def test_the_command_writes_json_csv_and_records(gaps):
    line = "evaluate greedy random --games 50 --ranks 6 --json --csv out/games.csv --save-lost lost"
    report = json.loads(gaps(line).out)
    greedy, random = report["agents"]
    assert (report["version"], report["rules"]["ranks"], greedy["games"]) == (1, 6, 50)
    assert sum(greedy["wins_by_round"]) == greedy["wins"] > 0
    assert report["pairs"][0]["difference"] == pytest.approx(
        greedy["win_rate"] - random["win_rate"]
    )
    rows = list(csv.DictReader(Path("out/games.csv").read_text().splitlines()))
    lost = [row for row in rows if row["won"] == "0"]
    assert (len(rows), len(lost)) == (100, 100 - greedy["wins"] - random["wins"])
    assert len(list(Path("lost").iterdir())) == len(lost)
    for row in lost:
        game = load_record(f"lost/{row['agent']}-{row['deal']}.json")
        assert (game.over, game.won, game.locked) == (True, False, int(row["locked"]))
    assert gaps("evaluate random --save-lost lost").fails_with("earlier record")


@pytest.mark.slow
def test_an_agent_of_ones_own_plugs_in_and_its_name_stays_text(gaps):
    Path("=[red]mine.py").write_text(
        "class First:\n"
        "    def __init__(self, index): self.index = index\n"
        "    def reset(self, seed=None): print('chatter')\n"
        "    def act(self, game): return game.legal_actions()[self.index]\n"
    )
    name = "=[red]mine.py:First,index=-1"
    finished = gaps("evaluate --games 20 --max-steps 50 --workers 2 --csv games.csv", name)
    assert name in finished.out
    assert "chatter" not in finished.out
    assert list(csv.reader(Path("games.csv").read_text().splitlines()))[1][0] == "'" + name


def write_agent(path, action, imports=""):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(
        f"class Mine:\n    def reset(self, seed): pass\n    def act(self, game): return {action}\n"
        + imports
    )
    return f"{path}:Mine"


@pytest.mark.parametrize("file", ["agent.py", "json.py", "agent.v2.py"])
def test_agents_in_files_of_the_same_name_stay_apart(gaps, file):
    names = write_agent(f"a/{file}", 64), write_agent(f"b/{file}", "game.legal_actions()[0]")
    report = json.loads(gaps("evaluate --games 1 --max-steps 3 --json", *names).out)
    assert [agent["illegal_actions"] for agent in report["agents"]] == [3, 0]


def test_a_helper_comes_from_its_own_folder_and_not_from_an_earlier_agents(gaps):
    first = write_agent("a/agent.py", 64)
    second = write_agent("b/agent.py", "own_helper.choose(game)", "import own_helper")
    Path("a/own_helper.py").write_text("def choose(game):\n    return 64\n")
    Path("b/own_helper.py").write_text("def choose(game):\n    return game.legal_actions()[0]\n")
    line = "evaluate --games 1 --max-steps 3 --workers 1 --json"
    report = json.loads(gaps(line, first, second).out)
    assert [agent["illegal_actions"] for agent in report["agents"]] == [3, 0]


def test_helpers_of_the_same_name_are_refused(gaps):
    names = [write_agent(f"{folder}/agent.py", 64, "import my_helper") for folder in "ab"]
    for folder in "ab":
        Path(folder, "my_helper.py").touch()
    assert gaps("evaluate --games 1", *names).fails_with("the same name")


@pytest.mark.parametrize(
    "statement",
    [
        "import os, late",
        "from late import move",
        "if True: import late as helper",
        "import importlib; importlib.import_module('late')",
    ],
)
def test_so_is_a_helper_that_the_first_agent_has_not_imported_yet(gaps, statement):
    first = write_agent("a/agent.py", "later()", f"def later():\n    {statement}\n    return 64")
    second = write_agent("b/agent.py", 64)
    for folder in "ab":
        Path(folder, "late.py").write_text("move = 64")
    assert gaps("evaluate --games 1", first, second).fails_with("the same name")


def test_an_import_in_a_docstring_is_no_clash(gaps):
    first = write_agent("a/agent.py", 64, '"""To draw it:\nimport drawing\n"""')
    second = write_agent("b/agent.py", 64)
    Path("a/drawing.py").touch(), Path("b/drawing.py").touch()
    assert gaps("evaluate --games 1 --max-steps 1 --workers 1", first, second).status == 0


@pytest.mark.parametrize("helper", ["rival.py", "rival/__init__.py"])
@pytest.mark.parametrize("imports", ["import rival", "def later():\n    import rival"])
def test_a_helper_that_the_scripts_folder_would_stand_in_for_is_refused(
    gaps, monkeypatch, helper, imports
):
    name = write_agent("a/agent.py", 64, imports)
    for folder in ["a", "script"]:
        Path(folder, helper).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, helper).write_text(f"folder = {folder!r}")
    monkeypatch.syspath_prepend("script")
    for _ in range(2):
        assert gaps("evaluate --games 1", name).fails_with("the same name")
    sys.modules.pop("rival", None)


def test_a_copy_of_a_helper_may_stand_in_for_it(gaps, monkeypatch):
    name = write_agent("code/agent.py", "copied.move", "import copied")
    for folder in [".", "code"]:
        Path(folder, "copied.py").write_text("move = 64")
    monkeypatch.syspath_prepend(".")
    assert gaps("evaluate --games 1 --max-steps 1 --workers 1", name).status == 0


def test_a_file_may_wrap_a_module_of_its_own_name(gaps, monkeypatch):
    name = write_agent("a/wrapped.py", "wrapped.move", "import wrapped")
    Path("wrapped.py").write_text("move = 64")
    monkeypatch.syspath_prepend(".")
    assert gaps("evaluate --games 1 --max-steps 1 --workers 1", name).status == 0


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("bug", ["max([])", "game.play(99)", "open('absent')"])
def test_a_bug_in_an_agent_keeps_its_traceback(gaps, workers, bug):
    with pytest.raises((ValueError, OSError)) as caught:
        gaps("evaluate --games 20 --workers", workers, write_agent("mine.py", bug))
    assert "line 3, in act" in "".join(traceback.format_exception(caught.value))


def test_only_an_agent_can_be_evaluated():
    with pytest.raises(ValueError, match="a str is not an agent"):
        evaluate("greedy", 1)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("evaluate nobody", "no agent 'nobody'"),
        ("evaluate mine.py", "mine.py:Class"),
        ("evaluate random --games 0", "games must be"),
        ("evaluate random --games 1000001", "to 1000000"),
        ("evaluate random --deals train", "--deals takes"),
        ("evaluate random --ranks 20", "ranks must be"),
        ("evaluate random --gmes 5", "--games"),
        ("evaluate random --csv .", "is a folder"),
        ("evaluate random --workers 0", "workers"),
        ("evalute", "unknown command"),
    ],
)
def test_mistakes_get_a_message(gaps, line, reason):
    assert gaps(line).fails_with(reason)


def test_a_missing_extra_names_the_install_command(gaps, monkeypatch):
    monkeypatch.setattr("gaps_env.extras.find_spec", lambda module: None)
    for line, extra in (("train", "train"), ("evaluate ppo", "train"), ("play", "web")):
        assert gaps(line).fails_with(f'pip install ".[{extra}]"')


def test_the_games_are_a_record_array():
    assert evaluate(load("random"), 3, max_steps=2, batch_size=2).games.truncated.all()


def test_compiling_is_no_part_of_an_agents_cpu_time():
    started = time.process_time()
    results = evaluate(Scripted(lambda game: numba.njit(lambda: 64)()), 1, max_steps=5)
    assert results.cpu_seconds < (time.process_time() - started) / 2
