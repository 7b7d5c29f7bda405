"""The agent `solver`, and lines under `stop_loops`."""

import hashlib
from collections import Counter

import oracle
import pytest
from support import play_randomly

from gaps_agents import evaluate, load, solve
from gaps_agents.planning.by_round import with_fixed_twos
from gaps_agents.planning.solver.agent import probe
from gaps_agents.planning.solver.exhaustive import SEARCHING, ExhaustiveSearch
from gaps_agents.planning.solver.solving import is_winning_line
from gaps_env import Game, Rules


def with_shuttles_barred(deal, ranks):
    """A game in which a 2 has gone to and fro, or None if none can at the deal."""
    game = Game.deal(deal, Rules(ranks=ranks, redeals=0), stop_loops=True)
    for _ in range(2):
        moves = {action: game.move(action) for action in game.legal_actions()}
        last = game.last_move
        for action, move in moves.items():
            is_back = last is None or (move.source, move.target) == (last.target, last.source)
            if move.source[1] == move.target[1] == 0 and is_back:
                game.play(action)
                break
    return game if len(game.history) == 2 else None


@pytest.mark.slow
def test_once_shuttles_are_barred_lines_do_without_them():
    agent, verdicts = load("solver"), Counter()
    for game in filter(None, (with_shuttles_barred(deal, 5) for deal in range(120))):
        solution = solve(game, nodes=10**6)
        can_win = oracle.winnable(oracle.parse(game.to_text()), with_fixed_twos(game).rules)
        assert (solution.actions is not None) == can_win
        by_the_rules = oracle.winnable(oracle.parse(game.to_text()), game.rules)
        assert (solution.verdict == "winnable") == by_the_rules
        assert not can_win or is_winning_line(game, solution.actions)
        verdicts["barred" if solution.barred else solution.verdict] += 1
        agent.reset()
        while not game.over:
            game.play(agent.act(game.copy(seed=0)))
        assert game.won == can_win
    assert verdicts["winnable"] > 5
    assert verdicts["barred"] > 0


@pytest.mark.parametrize("ranks", [5, 7, 9])
def test_it_wins_the_puzzles(ranks):
    assert evaluate(load("solver"), 20, env=f"GapsPuzzle-{ranks}-v0").wins == 20


@pytest.mark.parametrize(
    "options",
    [{"redeal_anytime": True}, {"fixed_suits": True}, {"kings_move": False}, {"redeals": 5}],
    ids=str,
)
def test_it_plays_any_rules_to_the_end(options):
    rules = Rules(ranks=7, **options)
    games = evaluate(load("solver", nodes=100_000), 8, env="Gaps-v1", rules=rules).games
    assert not games["illegal_actions"].any()
    assert not games["truncated"].any()


def test_its_plan_is_blind_to_future_shuffles():
    game = play_randomly(Game.deal(3), moves=30)
    lines = [load("solver", nodes=10**6).find_line(game.copy(seed=seed)) for seed in (1, 2)]
    assert lines[0] == lines[1]
    assert lines[0][-1] == game.rules.redeal_action


@pytest.mark.slow
def test_probes_find_a_win_that_one_long_search_misses():
    game = Game.deal(1_000_110)
    line, nodes = probe(game.engine_board(), 200, 16)
    assert is_winning_line(game, line)
    assert probe(game.engine_board(), 200, 0)[0] is None  # The beam alone misses it too.
    search = ExhaustiveSearch(game.engine_board(), 10**8)
    search.run(4 * nodes, lambda: True)
    assert search.status == SEARCHING


def test_it_keeps_its_moves():
    deals = [1_000_000, 1_000_001, 1_000_009, 1_000_018]
    results = evaluate(load("solver"), env="Gaps-v1", deals=deals, keep_actions=True)
    assert results.games["round"].tolist() == [1, 1, 1, 2]
    assert hashlib.sha256(repr(results.actions).encode()).hexdigest()[:16] == "bb271da3017784c5"
