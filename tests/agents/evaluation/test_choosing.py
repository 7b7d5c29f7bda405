"""Which game an agent plays."""

import json
import shutil
import warnings
from pathlib import Path

import gymnasium as gym
import minari
import pytest
from support import SAMPLES

import gaps_agents
from gaps_agents import as_agent, evaluate, load, play_deal
from gaps_agents.core.setup import Setup
from gaps_agents.evaluation.choosing import choose_setup
from gaps_agents.evaluation.lineup import baselines_for
from gaps_agents.settings import Settings
from gaps_env import Game, InputError, Rules, load_record
from gaps_env.puzzles import puzzle_deals, puzzle_rules

P5, P7 = "GapsPuzzle-5-v0", "GapsPuzzle-7-v0"
TINY = {"steps": 64, "width": 4, "envs": 8, "rollout_steps": 8, "validation_games": 5}
pytestmark = pytest.mark.filterwarnings("ignore:these weights were trained")


class Trained:
    def __init__(self, **settings):
        settings = Settings().changed(settings)
        self.setup = Setup(settings.env, settings.rules)


def policy(env, **keywords):
    return as_agent(lambda seen, masks: masks.argmax(1), env, **keywords)


@pytest.mark.parametrize(
    ("agents", "asked", "env", "rules"),
    [
        ([object()], {}, "Gaps-v1", Rules()),
        ([Trained(ranks=7)], {}, "Gaps-v1", Rules(ranks=7)),
        ([Trained(env="Gaps-v0")], {}, "Gaps-v0", Rules()),
        ([Trained(ranks=7)], {"env": "Gaps-v1"}, "Gaps-v1", Rules()),
        ([Trained(ranks=7, redeals=0)], {"rules": {"redeals": 2}}, "Gaps-v1", Rules(ranks=7)),
        ([Trained(env=P5), object()], {}, P5, puzzle_rules(5)),
        ([Trained(ranks=5), Trained(ranks=6)], {"rules": {"ranks": 7}}, "Gaps-v1", Rules(ranks=7)),
        ([Trained(), policy("GapsFeatures-v0")], {}, "Gaps-v1", Rules()),
        ([policy(P5)], {"env": f"gaps_env:{P7}"}, P7, puzzle_rules(7)),
        ([], {"env": P5, "rules": vars(Rules())}, P5, Rules()),
    ],
)
def test_the_first_source_that_applies_counts(agents, asked, env, rules):
    assert choose_setup(agents, **asked) == Setup(env, rules)


@pytest.mark.parametrize(
    ("agents", "flag"),
    [
        ([Trained(env=P5), Trained(env=P7)], "--env"),
        ([Trained(env=P5), Trained(rules=puzzle_rules(5))], "--env"),
        ([Trained(env="Gaps-v0"), Trained()], "--env"),
        ([Trained(), policy("Gaps-v1", ranks=6)], "ranks=6 and ranks=13; give --ranks"),
        ([Trained(), Trained(twos_move=False)], "--twos-move"),
    ],
)
def test_agents_that_disagree_are_refused_with_the_flag_that_settles_it(agents, flag):
    with pytest.raises(InputError, match=flag):
        choose_setup(agents)


@pytest.mark.slow
def test_a_puzzles_run_plays_its_puzzle_everywhere(gaps, monkeypatch, tmp_path):
    stored = gaps_agents.train("a", env=P5, test_games=200, threads=1, **TINY).report
    shown = gaps("evaluate a --games 200 --workers 1 --json --save-lost lost")
    results = evaluate(load("a"), 200, keep_actions=True)
    assert (results.env, json.loads(shown.out)["env"], shown.err) == (P5, P5, "")
    assert stored["agents"][0]["wins"] == json.loads(shown.out)["agents"][0]["wins"] == results.wins
    lost = int(results.games["won"].argmin())
    deal = puzzle_deals(5, "test")[lost]
    games = results.game(lost), play_deal(deal, load("a")), load_record(f"lost/a-{deal}.json")
    assert len({(game.rules, game.history) for game in games}) == 1
    assert json.loads(gaps("analyse a --games 2 --workers 1 --json").out)["env"] == P5
    assert "/16" in gaps("replay --deal 0 --agent a --html a.html").out
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "data"))
    gaps("dataset a --id a-v0 --games 2 --workers 1")
    assert minari.load_dataset("a-v0").env_spec.id == P5
    assert gaps_agents.load_model("a", gym.make(P7)).settings.env == P7

    assert gaps("evaluate a --games 2001").fails_with(
        f"{P5}, games must be an integer from 1 to 2000"
    )


def test_shipped_agents_have_no_game_of_their_own(gaps):
    shown = gaps("evaluate ppo ppo,beam=1 --games 1 --workers 1")  # it was trained on Gaps-v0
    assert ("deals of Gaps-v1\n" in shown.out, shown.err) == (True, "")
    run = SAMPLES / "66d0db5/expert-1"
    assert f"deals of {P5}" in gaps("evaluate --games 1 --workers 1 ppo", run).out


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ppo", "greedy", "search", "unguided"])
def test_a_users_run_wins_over_our_name_and_is_shown_as_a_path(gaps, name):
    run = gaps_agents.train(name, ranks=5, beam=1, test_games=50, threads=1, **TINY)
    own, *baselines = run.report["agents"]
    assert own["name"] == f"./{name},beam=1"
    ours = [evaluate(one.agent, 50, rules=Rules(ranks=5)) for one in baselines_for(beam=1)]
    assert [one["wins"] for one in baselines] == [results.wins for results in ours]
    line = f"evaluate {name},beam=1 guided,by={name},beam=1 --games 50 --workers 1 --json"
    assert [(one["name"], one["wins"]) for one in json.loads(gaps(line).out)["agents"]] == [
        (f"./{name},beam=1", own["wins"]),
        (f"guided,by=./{name},beam=1", own["wins"]),
    ]
    assert gaps_agents.load_model(name).settings.rules.ranks == load(name).settings.rules.ranks == 5


def test_only_a_run_or_weights_win_over_our_names(gaps):
    Path("search").mkdir()
    Path("greedy").write_text("what an earlier command printed")
    shutil.copy(SAMPLES / "weights-v1.safetensors", "random")
    line = "evaluate search,nodes=9 greedy random --games 1 --workers 1 --json"
    names = [one["name"] for one in json.loads(gaps(line).out)["agents"]]
    assert names == ["search,nodes=9", "greedy", "./random"]


def test_a_puzzle_id_with_another_puzzles_rules_takes_its_lists():
    with warnings.catch_warnings(action="error"):
        first = gym.make(P5, ranks=9, deals="test").reset(seed=0)[1]["deal"]
        played = evaluate(load("greedy"), 50, env=P5, rules=puzzle_rules(9)).games["deal"]
    assert (first, *played[1:]) == puzzle_deals(9, "test")[:50] != puzzle_deals(5, "test")[:50]


@pytest.mark.parametrize("change", [{"ranks": 6}, {"fixed_suits": True}])
def test_any_other_change_of_a_puzzles_rules_is_warned_of(change):
    with pytest.warns(UserWarning, match=f"not proven winnable with {next(iter(change))}"):
        gym.make(P5, deals="test", **change)


@pytest.mark.slow
def test_a_flag_counts_also_where_it_equals_the_default(gaps):
    line = "--env GapsPuzzle-13-v0 --redeals 2 --twos-move"
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in TINY.items())
    assert gaps(f"train --out a --test-games 0 --threads 1 {flags} {line}").status == 0
    assert load("a").settings.rules == Rules()
    assert json.loads(gaps(f"evaluate greedy --games 1 --json {line}").out)["rules"] == vars(
        Rules()
    )
    assert Settings(env=P5).rules == puzzle_rules(5)


def test_the_game_of_a_result_keeps_its_mask():
    results = evaluate(load("greedy"), 3, env="Gaps-v1", keep_actions=True)
    game = results.game(2)
    assert (game.stop_loops, game.locked) == (True, results.games["locked"][2])
    assert game.restarted().to_text() == Game.deal(2).to_text()
