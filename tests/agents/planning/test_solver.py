import itertools
import json
import random
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import oracle
import pytest
from support import BOARD, SAMPLES, STUCK, WON, reference

from gaps_agents import solve
from gaps_agents.planning.search import beam, value
from gaps_agents.planning.search.fitting import EXAMPLE
from gaps_agents.planning.search.redeals import redeal_goal
from gaps_agents.planning.search.tables import shipped_tables
from gaps_agents.planning.solver.exhaustive import EXHAUSTED, FOUND_WIN, ExhaustiveSearch
from gaps_env import Game, Rules

HARD_DEAL = 1_000_028  # undecided after millions of nodes


def replays_to_a_win(game, actions):
    game = game.copy()
    for action in actions:
        game.play(action)
    return game.won


@pytest.mark.slow
def test_it_gives_solvitaires_verdicts():
    rows = reference("verdicts.jsonl")
    assert len(rows) == 231
    for row in rows:
        rules = Rules(ranks=row["ranks"], fixed_suits=row["fixed_suits"], redeals=0)
        game = Game.from_text(row["board"], rules)
        result = solve(game, nodes=50_000_000)
        assert result.verdict == row["verdict"]
        assert result.actions is None or replays_to_a_win(game, result.actions)


def small_games(ranks, deals, options):
    """Positions all along random games, since those that are only just winnable are the test."""
    rules = Rules(ranks=ranks, redeals=0, end_when_hopeless=False, **options)
    rng = random.Random(0)
    for deal in range(deals):
        cells = Game.deal(deal, rules).to_text().split()
        if not rules.kings_move:  # or hardly a board could be won
            for row in range(4):
                king, home = (
                    cells.index(oracle.RANKS[ranks - 2] + "CDHS"[row]),
                    (row + 1) * ranks - 2,
                )
                cells[king], cells[home] = cells[home], cells[king]
        rows = [" ".join(cells[row * ranks : (row + 1) * ranks]) for row in range(4)]
        game = Game.from_text("\n".join(rows), rules, stop_loops=False)
        while len(game.legal_actions()):
            yield game.copy()
            for _ in range(3):
                if len(game.legal_actions()):
                    game.play(rng.choice(list(game.legal_actions())))


@pytest.mark.slow
@pytest.mark.parametrize("switches", list(itertools.product([True, False], repeat=3)))
def test_it_agrees_with_brute_force(switches):
    options = dict(zip(("twos_move", "fixed_suits", "kings_move"), switches, strict=True))
    verdicts = set()
    for game in itertools.chain(small_games(4, 25, options), small_games(5, 8, options)):
        winnable = oracle.winnable(oracle.parse(game.to_text()), game.rules)
        result = solve(game, nodes=10**7)
        assert result.verdict == ("winnable" if winnable else "unwinnable")
        assert replays_to_a_win(game, result.actions) if winnable else result.actions is None
        proof = ExhaustiveSearch(game.engine_board(), 10**7)  # with no beam to cover for it
        proof.run(10**7, lambda: True)
        assert proof.status == (FOUND_WIN if winnable else EXHAUSTED)
        assert not winnable or replays_to_a_win(game, proof.winning_line())
        verdicts.add(winnable)
    assert verdicts == {True, False}


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"fixed_suits": True}, {"twos_move": False}])
def test_the_exhaustive_search_never_prunes_a_win_that_a_beam_finds(options):
    outcomes = []
    for deal in range(400):
        game = Game.deal(deal, Rules(ranks=6 + deal % 2, **options), stop_loops=False)
        proof = ExhaustiveSearch(game.engine_board(), 10**8)
        proof.run(10**5, lambda: True)
        if proof.status == FOUND_WIN:
            assert replays_to_a_win(game, proof.winning_line())
        elif proof.status == EXHAUSTED:
            assert not beam.Beam(game.engine_board(), 3000, shipped_tables().weights).run().won
        outcomes.append(proof.status)
    assert {FOUND_WIN, EXHAUSTED} <= set(outcomes)


@pytest.mark.slow
@pytest.mark.parametrize("switches", list(itertools.product([True, False], repeat=3)))
def test_a_beam_that_is_wide_enough_finds_every_win_and_every_best_stop(switches):
    """Its reductions drop nothing that a goal needs, whichever runs are worth the most."""
    options = dict(zip(("twos_move", "fixed_suits", "kings_move"), switches, strict=True))
    rng = np.random.default_rng(0)
    stop = redeal_goal(rng.random((13,) * 4))
    winnable = set()
    # Shuttles make games large, and the strictest rules make wins rare.
    for game in small_games(4, 10 if options["twos_move"] else 60, options):
        rules, root = game.rules, game.engine_board()
        boards = list(oracle.reachable(oracle.parse(game.to_text()), rules))
        can_win = any(oracle.won(board, rules) for board in boards)
        winnable.add(can_win)
        stuck = [board for board in boards if not oracle.fills(board, rules)]
        anywhere = stop._replace(stop_anywhere=True)
        for goal, stops in ((beam.WIN_ONLY, []), (stop, stuck), (anywhere, boards)):
            search = beam.Beam(root, 5000, value.NO_WEIGHTS, goal).run()
            assert search.won == can_win
            assert search.won or not search.pruned
            end = game.copy()
            for action in search.best_line():
                end.play(action)
            assert end.won == can_win
            if stops and not can_win:
                missing = rules.ranks - 1 - np.array([oracle.runs(board, rules) for board in stops])
                worth = goal.worth.reshape((13,) * 4)
                assert search.best_worth == worth[tuple(missing.T)].max()
                assert search.best_worth == worth[tuple(rules.ranks - 1 - np.array(end.runs))]
    assert winnable == {True, False}


def test_updated_sums_equal_those_built_afresh():
    weights = shipped_tables().weights
    for ranks in (7, 13):
        search = beam.Beam(Game.deal(1, Rules(ranks=ranks)).engine_board(), 50, weights)
        assert all(search.advance() for _ in range(6))
        nodes = search.nodes_at(np.arange(search.size))
        examples = np.empty(len(nodes), EXAMPLE)
        value.list_features(nodes, examples)
        of_layout = examples["features"][:, -2 * 52 :]
        np.testing.assert_array_equal(nodes["sums"]["lanes"], weights[of_layout].sum(1))


def test_finished_rounds():
    assert solve(Game.from_text(WON)).actions == []
    assert solve(Game.from_text(STUCK)).verdict == "unwinnable"  # though redeals are left


@pytest.mark.slow
def test_it_keeps_to_its_budgets_and_repeats():
    game = Game.deal(HARD_DEAL)
    for nodes in (1, 1000, 100_000):
        result = solve(game, nodes=nodes)
        assert (result.verdict, result.actions, result.nodes) == ("unknown", None, nodes)
    assert solve(game, seconds=0.01).verdict == "unknown"
    tracemalloc.start()
    assert solve(game, nodes=10**9, memory=3_000_000).verdict == "unknown"
    assert tracemalloc.get_traced_memory()[1] < 3_000_000
    tracemalloc.stop()
    once, again = (solve(Game.from_text(BOARD), nodes=3_000_000) for _ in range(2))
    assert (once.verdict, once.actions, once.nodes) == ("winnable", again.actions, again.nodes)


def test_the_command_solves_a_board_file(gaps):
    Path("board.csv").write_bytes(BOARD.lower().replace(" ", ";").encode("utf-16"))
    answer = json.loads(gaps("solve board.csv --nodes 3000000 --json").out)
    assert (answer["board"], answer["verdict"]) == (BOARD, "winnable")
    assert replays_to_a_win(Game.from_text(BOARD), answer["actions"])
    Path("small.txt").write_text(STUCK)
    assert "unwinnable" in gaps("solve small.txt").out
    assert gaps("solve small.txt --ranks 13").fails_with("ranks=13")


@pytest.mark.slow
def test_an_env_id_gives_the_rules_and_the_deals(gaps):
    answer = json.loads(gaps("solve --env GapsPuzzle-5-v0 --deal 3 --json").out)
    assert answer["board"] == Game.deal(3, Rules(ranks=5)).to_text()
    assert answer["verdict"] == "unwinnable"
    summary = json.loads(gaps("solve --env GapsPuzzle-5-v0 --deals test --workers 1 --json").out)
    assert summary["winnable"] == summary["deals"] == 1000


SURVEY = "solve --fixed-suits --nodes 20000 --json --workers 1 --out survey.jsonl --deals"


@pytest.mark.slow
def test_a_survey_resumes_and_counts_unknowns_both_ways(gaps):
    gaps(SURVEY, "0:10")
    path = Path("survey.jsonl")
    path.write_bytes(path.read_bytes()[:-9])  # as after a crash
    kept = path.read_text().splitlines()[:-1]
    summary = json.loads(gaps(SURVEY, "0:40").out)
    lines = path.read_text().splitlines()
    assert lines[:10] == kept
    assert [json.loads(line)["deal"] for line in lines[1:]] == list(range(40))
    low, high = summary["interval"]
    assert summary["unknown"] > 0
    assert low < summary["winnable"] / 40 < 1 - summary["unwinnable"] / 40 < high
    assert gaps(SURVEY.replace("20000", "5"), "0:40").fails_with("another budget")
    longer = SURVEY.replace("20000", "400000").replace("survey.", "longer.")
    assert json.loads(gaps(longer, "0:40", "--retry", path).out)["unknown"] < summary["unknown"]


def test_a_stored_survey_still_opens(gaps):
    shutil.copy(SAMPLES / "survey-v1.jsonl", "survey.jsonl")
    assert json.loads(gaps(SURVEY, "0:3").out)["deals"] == 3
    assert Path("survey.jsonl").read_bytes() == (SAMPLES / "survey-v1.jsonl").read_bytes()


@pytest.mark.slow
def test_ctrl_c_stops_a_search_and_keeps_the_survey(tmp_path):
    path = tmp_path / "survey.jsonl"
    line = f"solve --deals {HARD_DEAL - 1}:{HARD_DEAL + 1} --seconds 600 --workers 2 --out {path}"
    command = [sys.executable, "-m", "gaps_agents", *line.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            while not path.exists() or len(path.read_text().splitlines()) < 2:
                assert process.poll() is None
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert (process.returncode, "Traceback" in errors) == (130, False)
    assert json.loads(path.read_text().splitlines()[1])["deal"] == HARD_DEAL - 1


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("solve", "give one of"),
        ("solve nowhere.txt", "nowhere.txt: No such file"),
        ("solve /dev/zero", "limit of 1,048,576"),
        ("solve --deal 1 --seconds 0", "seconds"),
        ("solve --deal 1 --memory 5KB", "memory"),
        ("solve --deals 5:5", "empty"),
        ("solve --deals 0:99999999999", "games must be"),
    ],
)
def test_mistakes_get_a_message(gaps, line, reason):
    assert gaps(line).fails_with(reason)


@pytest.mark.parametrize("key", ["deal", "nodes", "seconds"])
@pytest.mark.parametrize("number", [float("nan"), float("inf"), -1, True, 2**63])
def test_an_impossible_number_in_a_survey_is_named_by_its_line(gaps, key, number):
    header, row, *_ = (SAMPLES / "survey-v1.jsonl").read_text().splitlines()
    Path("survey.jsonl").write_text(f"{header}\n{json.dumps(json.loads(row) | {key: number})}\n")
    assert gaps(SURVEY, "0:1").fails_with("survey.jsonl, line 2")


def test_a_survey_never_overwrites_another_file(gaps):
    Path("survey.jsonl").write_text("my notes")
    assert gaps(SURVEY, "0:3").fails_with("survey.jsonl, line 1")
    assert Path("survey.jsonl").read_text() == "my notes"
