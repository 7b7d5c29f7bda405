"""Winnable positions with their winning lines, to learn from."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gaps_env import Game, Rules
from gaps_env.checks import InputError, check_choice, check_int
from gaps_env.deals import FIRST_TRAINING_DEAL, ORDERED_SETS, hash_words
from gaps_env.lines import play_legal_part
from gaps_env.puzzles import one_round

from ...jobs.running import map_jobs
from .solving import solve

MAX_PUZZLES = 500_000  # over half of the million deals of a set can be won, at any size
_NODES = 1_500_000  # for each deal
_DEALS_PER_JOB = 50


class Puzzles(NamedTuple):
    """Positions that can be won, each with a line that wins it."""

    rules: Rules
    """One round, with fixed 2s."""
    cards: np.ndarray
    """`uint8 (count, 4 * ranks + 1)`, as `starts=` and the simulator take them."""
    lines: list[list[int]]
    """The actions, which are few but may not be the fewest."""
    deals: np.ndarray
    """`int64 (count,)`: the deal that each comes from."""


def make_puzzles(
    count: int,
    ranks: int = 7,
    moves: int | None = None,
    deals: str = "train",
    seed: int = 0,
    *,
    workers: int | None = 1,
) -> Puzzles:
    """The first `count` deals that the solver can win in one round with fixed 2s.

    Args:
        count: How many puzzles to make, up to 500,000.
        ranks: The size of the board, 7 by default.
        moves: If given, each puzzle starts so many moves before the end of its line, or at the
            deal if the line is shorter.
        deals: `"train"`, the default, or `"validation"` or `"test"`, which go in order.
        seed: Picks the training deals.
        workers: The number of processes, 1 by default. None means one for each core.

    Returns:
        The positions, each with a winning line and the number of its deal.
    """
    count, seed = check_int("count", count, 1, MAX_PUZZLES), check_int("seed", seed, 0)
    rules = one_round(ranks)
    work = partial(_solve_deals, rules, None if moves is None else check_int("moves", moves, 1))
    first = FIRST_TRAINING_DEAL + hash_words("puzzles", seed) % 2**52  # so any JSON reader holds it
    sets = {"train": range(first, first + 2**32)} | ORDERED_SETS
    left = sets[check_choice("deals", deals, sets)]
    found: list[tuple[np.ndarray, list[int], int]] = []
    while missing := count - len(found):
        if not left:
            raise InputError(f"the {deals} deals hold only {len(found):,} puzzles of {ranks} ranks")
        tried, left = left[:missing], left[missing:]
        jobs = [tried[i : i + _DEALS_PER_JOB] for i in range(0, len(tried), _DEALS_PER_JOB)]
        found += (puzzle for part in map_jobs(work, jobs, workers) for puzzle in part)
    cards, lines, numbers = zip(*found, strict=True)
    return Puzzles(rules, np.array(cards), list(lines), np.array(numbers))


def _solve_deals(
    rules: Rules, moves: int | None, deals: Sequence[int]
) -> list[tuple[np.ndarray, list[int], int]]:
    found = []
    for deal in deals:
        game = Game.deal(deal, rules)
        if line := solve(game, nodes=_NODES).actions:
            played = max(len(line) - (moves or len(line)), 0)
            play_legal_part(game, line[:played])
            found.append((game.cards, line[played:], deal))
    return found
