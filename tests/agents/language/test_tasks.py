import hashlib
import json
from pathlib import Path

import pytest
from support import SAMPLES

from gaps_agents import make_puzzles, make_tasks
from gaps_agents.language import tasks
from gaps_env import read_moves, text
from gaps_env.puzzles import puzzle_deals


def rows_of(path="tasks.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def are_all_won(rows):
    replies = [f"<answer>{row['solution']}</answer>" for row in rows]
    return text.reward(replies, [row["board"] for row in rows]) == [1] * len(rows)


def test_each_rung_holds_the_puzzles_of_make_puzzles(gaps):
    done = gaps("tasks --ranks 6 5 --moves 8 12 --count 7 --seed 3 --workers 1 --out a/b.jsonl")
    assert (done.out, done.err) == ("Wrote 28 tasks from train deals to a/b.jsonl\n", "")
    rows = iter(rows_of("a/b.jsonl"))
    for ranks, moves in [(5, 8), (5, 12), (6, 8), (6, 12)]:
        puzzles = make_puzzles(7, ranks, moves, seed=3)
        for cards, line, row in zip(puzzles.cards, puzzles.lines, rows, strict=False):
            game = text.game_of(row["board"])
            assert game.cards.tolist() == cards.tolist()
            assert read_moves(game, row["solution"]) == line
            assert (row["prompt"], row["ranks"], row["moves"]) == (text.prompt(game), ranks, moves)
    assert are_all_won(rows_of("a/b.jsonl"))
    assert make_tasks(7, 6, 12, seed=3) == rows_of("a/b.jsonl")[-7:]


@pytest.mark.slow
def test_the_sets_share_no_deal_and_no_board_on_the_first_rung(gaps):
    rows = []
    for deals in ("train", "validation", "test"):
        gaps(f"tasks --moves 8 --count 60 --deals {deals} --workers 1")
        rows += rows_of()
    assert len({row["deal"] for row in rows}) == len({row["board"] for row in rows}) == 180


@pytest.mark.slow
@pytest.mark.parametrize(("ranks", "moves"), [(5, 3), (4, 5)])
def test_no_training_task_has_a_test_tasks_board(ranks, moves):
    boards = {task["board"] for task in make_tasks(500, ranks, moves)}
    for rung in (moves, moves + 1):
        assert boards.isdisjoint(task["board"] for task in make_tasks(1000, ranks, rung, "test"))


def test_deals_survive_a_reader_that_has_only_doubles():
    deals = [task["deal"] for seed in range(3) for task in make_tasks(3, seed=seed)]
    assert [int(float(deal)) for deal in deals] == deals


@pytest.mark.parametrize(
    "edit",
    [
        lambda old: old + "mine\n",
        lambda old: old.replace("{", '{"note": 1, '),
        lambda old: old.replace("Win this", "Please win this"),
    ],
)
def test_a_file_with_anything_of_the_users_own_stays(gaps, edit):
    for _ in range(2):
        assert gaps("tasks --count 2 --workers 1").status == 0
    edited = edit(Path("tasks.jsonl").read_text())
    Path("tasks.jsonl").write_text(edited)
    assert gaps("tasks --count 2").fails_with("choose another --out")
    assert Path("tasks.jsonl").read_text() == edited


def test_a_training_puzzle_with_a_test_board_of_the_first_rung_is_passed_over(monkeypatch):
    puzzles = make_puzzles(5, 5)
    deals = puzzles.deals.tolist()
    monkeypatch.setattr(tasks, "_test_lines", lambda *_: {deals[1]: puzzles.lines[1]})
    assert [task["deal"] for task in make_tasks(4, 5, 8)] == [deals[0], *deals[2:]]


def test_without_moves_a_task_is_a_whole_deal(gaps):
    gaps("tasks --count 5 --deals test")
    assert [row["deal"] for row in rows_of()] == list(puzzle_deals(5, "test")[:5])
    assert all(row["moves"] == len(row["solution"].split()) for row in rows_of())
    assert are_all_won(rows_of())


def test_the_stored_sample_is_still_written_and_won(gaps):
    gaps("tasks --ranks 5 7 --moves 16 --count 2 --deals test")
    assert Path("tasks.jsonl").read_text() == (SAMPLES / "tasks-v1.jsonl").read_text()
    assert are_all_won(rows_of(SAMPLES / "tasks-v1.jsonl"))


def test_the_frozen_lines_never_change():
    lines = json.dumps([tasks._frozen_lines(ranks) for ranks in tasks.LADDER])
    assert hashlib.sha256(lines.encode()).hexdigest()[:16] == "078db778e49c22b7"


@pytest.mark.parametrize(
    ("count", "digest"),
    [(3, "d2e47367403fcca9"), pytest.param(1000, "bd1c5c850dddc22b", marks=pytest.mark.long)],
)
def test_the_standard_ladders_test_tasks_are_frozen_and_need_no_solver(
    gaps, monkeypatch, count, digest
):
    monkeypatch.delattr(tasks, "make_puzzles")
    assert gaps(f"tasks --ladder --deals test --count {count}").status == 0
    assert hashlib.sha256(Path("tasks.jsonl").read_bytes()).hexdigest()[:16] == digest
    assert len({row["board"] for row in rows_of() if row["moves"] == 8}) == count
    assert are_all_won(rows_of())


@pytest.mark.slow
def test_more_test_tasks_follow_the_frozen_ones(gaps):
    gaps("tasks --moves 8 --count 1003 --deals test --workers 1")
    assert [row["deal"] for row in rows_of()] == list(puzzle_deals(5, "test")[:1003])


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ("--ranks 5 14", "ranks must be"),
        ("--moves 8 0", "moves must be"),
        ("--count 0", "count must be"),
        ("--workers 0", "workers must be"),
        ("--seed -1", "seed must be"),
        ("--ladder --count 100000", "limit"),
        ("--ladder --ranks 5", "not both"),
        ("--out .", "is a folder"),
    ],
)
def test_bad_flags_are_refused_at_once(gaps, flags, says):
    assert gaps(f"tasks {flags}").fails_with(says)
    assert not Path("tasks.jsonl").exists()
