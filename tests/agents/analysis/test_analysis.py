"""Verdicts on moves, short lines and analyses, against the oracle's brute force."""

import oracle
import pytest
from support import ONE_FROM_WON, WON, play_randomly

from gaps_agents import analyse, evaluate, load, redeal_chance, solve, solve_moves
from gaps_agents.analysis.verdicts import MoveJudge, fills
from gaps_agents.planning.solver.exhaustive import FOUND_WIN, ExhaustiveSearch
from gaps_agents.planning.solver.shortening import shorten
from gaps_agents.planning.solver.solving import DEFAULT_MEMORY, Budget, is_winning_line
from gaps_env import Game, Rules
from gaps_env.checks import InputError

NODES = 10**7


def truth(game):
    is_winnable = oracle.winnable(oracle.parse(game.to_text()), game.rules)
    return "winnable" if is_winnable else "unwinnable"


def boards_along(game, line):
    game = game.copy(seed=0)
    for action in line:
        game.play(action)
    return [position.to_text() for position in game.positions()]


@pytest.mark.slow
def test_every_fill_gets_its_true_verdict():
    mixed = 0
    for deal in range(10):
        rules = Rules(ranks=4 + deal % 2, twos_move=deal % 2 == 0, redeal_anytime=deal % 3 == 0)
        judge = MoveJudge(Budget(None, NODES, DEFAULT_MEMORY))
        for game in play_randomly(Game.deal(deal, rules), moves=12).positions():
            expected = {action: truth(after) for action, after in fills(game)}
            assert set(expected) == set(game.legal_actions()) - {rules.redeal_action}
            assert solve_moves(game, nodes=NODES) == judge.verdicts(game) == expected
            mixed += len(set(expected.values())) == 2
    assert mixed > 5


def test_moves_without_a_proof_stay_unknown():
    assert set(solve_moves(Game.deal(38), nodes=10).values()) == {"unknown"}
    assert solve_moves(Game.from_text(WON)) == {}


def test_a_wandering_line_is_cut_short():
    game = Game.deal(38)
    proof = ExhaustiveSearch(game.engine_board(), 10**8)
    proof.run(NODES, lambda: True)
    line = solve(game, nodes=NODES).actions
    assert len(line) < 130 < 380 < len(proof.winning_line())
    assert is_winning_line(game, line)


@pytest.mark.parametrize("boards", [0, 5000])
def test_a_shortened_line_wins_and_repeats_no_board(boards):
    had_repeats = 0
    for deal in range(40):
        game = Game.deal(deal, Rules(ranks=7), stop_loops=False)
        proof = ExhaustiveSearch(game.engine_board(), 10**7)
        proof.run(10**5, lambda: True)
        if proof.status == FOUND_WIN:
            lines = proof.winning_line(), shorten(game.engine_board(), proof.winning_line(), boards)
            before, after = (boards_along(game, line) for line in lines)
            assert is_winning_line(game, lines[1])
            assert len(set(after)) == len(after) <= len(set(before))
            had_repeats += len(set(before)) < len(before)
    assert had_repeats > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [{"ranks": 4}, {"ranks": 5, "twos_move": False}, {"ranks": 4, "redeal_anytime": True}],
)
def test_an_analysis_finds_the_move_that_brute_force_blames(options):
    blamed = 0
    for deal in range(12):
        game = play_randomly(Game.deal(deal, Rules(**options), stop_loops=False), seed=deal)
        positions, rounds = game.positions(), analyse(game, nodes=NODES).rounds
        assert len(rounds) == 1 + game.rules.redeals - game.redeals_left
        for number, one in enumerate(rounds, 1):
            span = range(one.start, one.end + 1)
            alive = [index for index in span if truth(positions[index]) == "winnable"]
            assert (one.number, one.verdict) == (number, truth(positions[one.start]))
            assert one.fatal_move == (alive[-1] if alive and not one.won else None)
            assert (one.stop is None) == (one is rounds[-1])
            if one.stop:
                assert one.stop.runs == positions[one.end].runs
                assert one.best_stop.chance >= one.stop.chance
            if one.fatal_move is not None:
                assert one.better_action == one.winning_line[0] != game.history[one.fatal_move]
                assert is_winning_line(positions[one.fatal_move], one.winning_line)
                blamed += 1
    assert blamed > 3


def test_an_analysis_blames_no_move_without_a_proof():
    game = play_randomly(Game.deal(38))
    analysis = analyse(game, nodes=1000)
    first = analysis.rounds[0]
    assert (first.verdict, first.fatal_move, first.better_action) == ("unknown", None, None)
    assert analysis.nodes == 1000
    assert analyse(game, nodes=1000) == analysis


def test_a_game_in_progress_is_not_yet_lost():
    (only,) = analyse(Game.from_text(ONE_FROM_WON)).rounds
    assert (only.verdict, only.fatal_move, only.winning_line) == ("winnable", None, [5])


def test_the_chance_after_a_redeal():
    assert redeal_chance([10] * 4) > 0.9 > 0.2 > redeal_chance((4, 12, 12, 12))
    assert redeal_chance((1, 2, 3, 4)) == redeal_chance((4, 2, 3, 1))
    assert redeal_chance((4, 4, 3, 2), ranks=5) == redeal_chance((12, 12, 11, 10))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: redeal_chance((1, 2, 3)), "four numbers"),
        (lambda: redeal_chance((1, 2, 3, 5), ranks=5), "from 0 to 4"),
        (lambda: analyse("game.json"), "analyse takes a Game"),
        (lambda: analyse(Game.deal(0), nodes=0), "nodes"),
        (lambda: solve_moves(Game.deal(0), seconds=-1), "seconds"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_a_barred_win_does_not_use_up_the_budget_of_the_other_rounds():
    played = evaluate(load("random"), 12, rules=Rules(ranks=5), keep_actions=True).game(11)
    assert solve(played.positions()[8]).barred
    analysis = analyse(played, nodes=100_000)
    first, second, _ = analysis.rounds
    assert analysis.nodes < 10_000
    assert [truth(game) for game in played.positions()[1:3]] == ["winnable", "unwinnable"]
    assert first.fatal_move == 1
    assert (second.last_winnable, second.first_unwinnable) == (7, 9)
