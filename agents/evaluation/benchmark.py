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
    """Play several agents on the same deals of several envs, and compare them.

    Args:
        agents: A list of names as `gaps benchmark` takes them, such as `"expert,beam=16"`. Or a
            mapping from each method's name to an agent, or to a list with one for each training
            seed.
        games: How many deals of each env to play, at least 2.
        envs: The ids to play. By default the four puzzles and `Gaps-v1`, but with `score` only
            `GapsPuzzle-13-v0`.
        score: Also play the control, a beam search with no guide. Each result then has `saves`,
            which says what width and CPU time the control needs to win as often.
        deals: The set of deals, `"test"` or `"validation"`.
        seed: For the agents' own randomness.
        vary: Options and their values, as in `{"beam": [1, 4, 16]}`. Each named agent that takes
            such an option plays with each value.
        max_steps: A longer game is truncated, and counts as lost.
        batch_size: The number of games in one job. By default it is chosen for each agent.
        out: A file that keeps the games of the agents that are given by name. A later call plays
            only what the file lacks.
        workers: The number of processes, or None for one on each core.
        ray: The address of a Ray cluster to play on. By default it plays on this machine.

    Returns:
        The report that `gaps benchmark --json` prints. `"methods"` has each method's results by
        env, and `"pairs"` their differences.

    Examples:
        >>> import gaps_agents
        >>> report = gaps_agents.benchmark(["greedy", "random"], 20, envs=["GapsPuzzle-5-v0"])
        >>> greedy = report["methods"][0]["results"]["GapsPuzzle-5-v0"]
        >>> low, high = greedy["interval"]
        >>> low < greedy["win_rate"] < high
        True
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
