"""The benchmark: the same agents on the four puzzles and on Gaps-v1."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gaps_env.checks import InputError, check_choice, check_int
from gaps_env.deals import ORDERED_SETS
from gaps_env.options import STEP_LIMIT
from gaps_env.puzzles import PUZZLE_RANKS, PUZZLES_PER_SET

from ..core.setup import Setup
from .choosing import choose_setup
from .comparison import Comparison
from .journal import Journal
from .lineup import Agents, Name, line_up
from .report import STANDARD_ENV
from .reporting import benchmark_report

ENVS = (*(f"GapsPuzzle-{ranks}-v0" for ranks in PUZZLE_RANKS), "Gaps-v1")


def benchmark(
    agents: Agents,
    games: int = PUZZLES_PER_SET,
    *,
    envs: Sequence[str] | None = None,
    score: bool = False,
    deals: str = "test",
    seed: int = 0,
    vary: Mapping[str, Sequence[Any]] | None = None,
    max_steps: int = STEP_LIMIT,
    batch_size: int | None = None,
    out: Name | None = None,
    workers: int | None = 1,
    ray: str | None = None,
) -> dict[str, Any]:
    """Play `games` deals of each env, and return what `gaps benchmark --json` prints.

    `agents` lists names as the command takes them, or maps each method's name to an agent, or to
    a list with one for each training seed. `vary` maps options to values, and a named agent that
    takes such an option plays with each. The file `out` keeps the games of agents that are given
    by name, and a later call plays only what it lacks.

    With `score`, the control plays too, and each cell says what its method `saves`. The envs are
    then by default only GapsPuzzle-13-v0, and otherwise the four puzzles and Gaps-v1.
    """
    setups = setups_of(envs, deals, max_steps, score)
    games = check_int("games", games, 2)
    comparison = Comparison(line_up(agents, vary), setups, games, seed, score=score)
    with Journal(None if out is None else Path(out)) as journal:
        comparison.play(journal, batch_size=batch_size, workers=workers, ray=ray)
    return benchmark_report(comparison, vary or ()).as_benchmark()


def setups_of(envs: Sequence[str] | None, deals: str, max_steps: int, score: bool) -> list[Setup]:
    if envs is None:
        envs = [STANDARD_ENV] if score else ENVS
    if isinstance(envs, str) or not envs:
        raise InputError("envs must be a list of env ids")
    check_choice("deals", deals, ORDERED_SETS)
    return [choose_setup([], env, deals=deals, max_steps=max_steps) for env in envs]
