import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BOARD, WON, any_deal, any_rules, play_randomly

import gaps_agents
from gaps_agents import evaluate, load
from gaps_env import Game, Rules

AGENTS = {"random": {}, "greedy": {}, "search": {"nodes": 3000}, "ppo": {}}


@pytest.fixture(scope="module", params=AGENTS)
def agent(request):
    return load(request.param, **AGENTS[request.param])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:these weights were trained")
@given(rules=any_rules, deal=any_deal)
@settings(max_examples=15)
def test_agents_play_legally_under_any_rules_and_leave_the_game_alone(agent, rules, deal):
    game = Game.deal(deal, rules)
    agent.reset(seed=0)
    while not game.over and len(game.history) < 150:
        before = game.to_text(), game.history
        action = agent.act(game)
        assert (game.to_text(), game.history) == before
        game.play(action)


@pytest.mark.slow
@given(deal=st.integers(0, 1000))
@settings(max_examples=5)
def test_choices_do_not_depend_on_the_hidden_shuffles(agent, deal):
    def first_round(game):
        agent.reset(seed=1)
        while game.redeals_left == 2 and not game.over:
            game.play(agent.act(game))
        return game.history

    start = play_randomly(Game.deal(deal), moves=2)
    assert first_round(start.copy(seed=1)) == first_round(start.copy(seed=2))


def test_a_finished_game_has_no_action(agent):
    with pytest.raises(ValueError, match="over"):
        agent.act(Game.from_text(WON))


@pytest.mark.slow
def test_random_play_wins_about_three_percent_and_greedy_about_eight():
    assert evaluate(load("random"), 20_000).win_rate == pytest.approx(0.030, abs=0.004)
    assert evaluate(load("greedy"), 5000).win_rate == pytest.approx(0.079, abs=0.015)


def test_greedy_avoids_opening_a_dead_gap():
    # The 3 of clubs would leave a gap behind a 4, the top rank here; the 3 of hearts would not.
    game = Game.from_text("3D 2C -- 4H\n4S 3C 2H --\n4D 2D 3H 4C\n3S 2S -- --", Rules(ranks=4))
    agent = load("greedy")
    assert game.legal_actions() == [5, 13, 26]
    for seed in range(10):
        agent.reset(seed)
        assert agent.act(game) != 5


@pytest.mark.slow
def test_the_shipped_policy_is_strong_small_and_finishes_its_games():
    from gaps_agents.networks.storage import POLICY_FILE, SHIPPED

    results = evaluate(load("ppo"), 1500, deals="validation")
    assert results.win_rate > 0.40
    assert not results.games["truncated"].any()
    assert (SHIPPED / "ppo" / POLICY_FILE).stat().st_size < 5e6


def test_a_network_explains_itself():
    agent, game = load("ppo"), Game.from_text(BOARD)
    chances, value = agent.explain(game)
    assert list(chances) == [15, 27, 38]
    assert sum(chances.values()) == pytest.approx(1)
    assert max(chances, key=chances.get) == agent.act(game)
    assert 0 < value < 2


@pytest.mark.slow
def test_the_search_agent_wins_more_with_more_nodes():
    few, many = (evaluate(load("search", nodes=n), 40, deals="validation") for n in (1000, 200_000))
    assert few.wins < many.wins >= 32


def test_the_search_agent_prefers_even_runs_to_more_locked_cards():
    from gaps_agents.planning.search.tables import shipped_tables

    chances = shipped_tables().chances  # by the cards that each row is missing
    assert chances[4, 4, 4, 4] > 2 * chances[8, 0, 0, 0]
    assert chances[1, 2, 3, 9] == chances[9, 3, 1, 2]


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("gredy", {}, "greedy"),
        ("search", {"node": 5}, "did you mean 'nodes'"),
        ("search", {"nodes": 0}, "nodes"),
        ("search", {"tables": __file__}, "cannot load search tables"),
        ("random", {"nodes": 5}, "unknown option"),
        ("no_such_module:Agent", {}, "cannot load"),
        ("collections:Counter", {}, "not an agent"),
        (".", {}, "holds no policy"),
    ],
)
def test_a_wrong_agent_is_named(name, options, reason):
    with pytest.raises(ValueError, match=reason):
        gaps_agents.load(name, **options)


@pytest.mark.slow
def test_only_networks_load_torch_only_training_sb3_and_help_no_numba():
    script = """
import contextlib, sys
from gaps_agents.cli import COMMANDS, main
for command in COMMANDS:
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
assert "numba" not in sys.modules
assert main("evaluate random greedy search,nodes=999 --games 3 --workers 1".split()) == 0
assert main("solve --deal 1 --nodes 999".split()) == 0
assert "torch" not in sys.modules and "pygame" not in sys.modules
assert main("evaluate ppo --games 3 --workers 1".split()) == 0
assert "stable_baselines3" not in sys.modules
"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("nodes", [100, 1000, 10_000])
def test_the_search_agent_keeps_to_a_small_budget(nodes):
    results = evaluate(load("search", nodes=nodes), 10, env="GapsPuzzle-13-v0", deals="validation")
    assert nodes / 4 < results.counters["nodes"] <= nodes
