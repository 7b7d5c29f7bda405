"""Building the puzzles' lists, with a proof for every deal that is taken or left out."""

from collections.abc import Callable
from pathlib import Path

from gaps_env import Game, InputError, Rules
from gaps_env.puzzles import CANDIDATES, puzzle_rules

from .solving import Budget, is_winning_line
from .survey import Row, Survey

# Far more than any deal has needed. Memory is taken only as a search grows.
_BUDGET = Budget(seconds=None, nodes=10**10, memory=8 * 10**9)


def prove_puzzles(
    ranks: int,
    name: str,
    count: int,
    folder: Path,
    workers: int | None = None,
    ray: str | None = None,
    on_progress: Callable[[int], None] = lambda found: None,
) -> list[int]:
    """The first `count` winnable deals of a set. A survey in `folder` keeps the proofs."""
    rules, candidates, path = puzzle_rules(ranks), CANDIDATES[name], f"{ranks}-{name}.jsonl"
    found: list[int] = []
    with Survey(folder / path, rules, _BUDGET) as survey:
        while missing := count - len(found):
            # Even if all of these are winnable, none lies beyond the list's end.
            deals, candidates = candidates[:missing], candidates[missing:]
            survey.search(deals, workers, ray)
            winnable = [deal for deal in deals if _is_puzzle(survey.rows[deal], rules)]
            found += winnable
            on_progress(len(winnable))
    return found


def _is_puzzle(row: Row, rules: Rules) -> bool:
    deal = f"deal {row['deal']} with ranks={rules.ranks}"
    if row["verdict"] == "unknown":
        raise InputError(f"{deal} is undecided, so the list cannot go on past it")
    line = row.get("actions") or ()
    if row["verdict"] == "winnable" and not is_winning_line(Game.deal(row["deal"], rules), line):
        raise InputError(f"the stored line for {deal} does not win; delete its survey")
    return row["verdict"] == "winnable"
