import hashlib
import json
from pathlib import Path

import oracle
import pytest
from support import SAMPLES

from gaps_env.checks import InputError
from gaps_env.deals import ORDERED_SETS
from gaps_env.puzzles import (
    CANDIDATES,
    PUZZLE_RANKS,
    SHIPPED,
    puzzle_deals,
    puzzle_rules,
    read_lists,
)

REBUILD = "puzzles --ranks 5 7 --count 40 --workers 1 --out proofs"


@pytest.mark.slow
@pytest.mark.parametrize("name", CANDIDATES)
@pytest.mark.parametrize(("ranks", "count"), [(5, 100), (7, 14)])
def test_brute_force_takes_and_leaves_the_same_deals(name, ranks, count):
    rules, deals = puzzle_rules(ranks), CANDIDATES[name][:count]
    winnable = [deal for deal in deals if oracle.winnable(oracle.first_layout(deal, rules), rules)]
    assert winnable == [deal for deal in puzzle_deals(ranks, name) if deal in deals]
    assert len(winnable) < count


def test_the_lists_never_change():
    lists = [puzzle_deals(ranks, name) for ranks in PUZZLE_RANKS for name in ORDERED_SETS]
    assert [len(deals) for deals in lists] == [2000] * 8
    assert hashlib.sha256(repr(lists).encode()).hexdigest()[:16] == "26cd138361376416"


def test_the_winnable_training_deals_never_change():
    lists = [puzzle_deals(ranks, "winnable") for ranks in PUZZLE_RANKS]
    assert [len(deals) for deals in lists] == [100_000, 100_000, 100_000, 20_000]
    assert min(deals[0] for deals in lists) >= 2**32
    assert hashlib.sha256(repr(lists).encode()).hexdigest()[:16] == "1e6ef3cdd7c255b7"
    assert SHIPPED.stat().st_size < 10**6


def test_the_command_rebuilds_the_winnable_training_deals(gaps):
    finished = gaps("puzzles --sets winnable --ranks 5 7 9 --count 20 --workers 1")
    assert (finished.status, finished.out.count("; as shipped")) == (0, 3)


def test_stored_lists_still_open():
    lists = read_lists(SAMPLES / "puzzles-v1.json")
    assert tuple(lists[5, "test"]) == (0, 1, 2, 4, 5, 6, 7, 10, 13, 14)
    assert tuple(lists[5, "validation"]) == puzzle_deals(5, "validation")[:10]


def test_the_command_rebuilds_the_lists_and_resumes(gaps):
    assert gaps(REBUILD.replace("40", "10")).status == 0
    proofs = Path("proofs/7-test.jsonl").read_text()
    finished = gaps(REBUILD)
    assert (finished.status, finished.out.count("; as shipped")) == (0, 4)
    assert Path("proofs/7-test.jsonl").read_text().startswith(proofs)
    for key, deals in read_lists(Path("proofs/puzzles.json")).items():
        assert tuple(deals) == puzzle_deals(*key)[:40]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"actions": [0, 0]}, "deal 0 with ranks=5 does not win"),
        ({"actions": []}, "deal 0 with ranks=5 does not win"),
        ({"verdict": "unknown"}, "deal 0 with ranks=5 is undecided"),
        ({"verdict": "unwinnable"}, "NOT as shipped"),
    ],
)
def test_the_command_notices_a_wrong_proof(gaps, change, words):
    gaps(REBUILD)
    with open("proofs/5-test.jsonl", "r+") as survey:
        survey.write(json.dumps(json.loads(survey.readlines()[1]) | change) + "\n")
    finished = gaps(REBUILD)
    assert finished.status == 1
    assert words in finished.out + finished.err


def test_mistakes_get_a_message(gaps):
    assert gaps("puzzles --ranks 6").fails_with("puzzles have ranks of (5, 7, 9, 13), not 6")
    assert gaps("puzzles --count 0").fails_with("count must be")
    with pytest.raises(InputError, match="'test', 'validation', 'winnable', not 'train'"):
        puzzle_deals(5, "train")
