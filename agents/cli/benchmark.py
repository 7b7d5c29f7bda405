"""`gaps benchmark`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from gaps_env.checks import check_int
from gaps_env.puzzles import PUZZLES_PER_SET

from .arguments import Switch, Varied, parse, read_varied
from .comparing import Comparing, Showing
from .streams import prints_to_stderr


@dataclass
class Benchmark(Showing, Comparing):
    """Play agents on the four puzzles and on Gaps-v1, and print one table.

    The seeds of one method make one row. After a stop, the same command resumes.
    """

    games: int = PUZZLES_PER_SET
    """Deals of each env."""
    envs: tuple[str, ...] = ()
    """Play only these ids."""
    deals: Literal["test", "validation"] = "test"
    """Tune on validation deals only."""
    vary: Varied = ()
    """Options and their values, as in beam=1,4,16. Each applies to the agents that take it."""
    score: Switch = False
    """Also say what width and CPU time the control, unguided, needs to win as often. Without
    --envs, this plays GapsPuzzle-13-v0 alone, which is the standard setting."""


def run(args: Sequence[str]) -> None:
    command = parse(Benchmark, "benchmark", args)
    command.check_outputs(out=command.out)
    from ..evaluation.benchmark import setups_of
    from ..evaluation.comparison import Comparison
    from ..evaluation.journal import Journal
    from ..evaluation.lineup import line_up
    from ..evaluation.reporting import benchmark_report
    from ..evaluation.scaling import known_cost

    key = (command.agents, command.deals, command.seed, command.max_steps)
    journal = Journal.for_command(command.out, "benchmark", *key)
    setups = setups_of(command.envs or None, command.deals, command.max_steps, command.score)
    games = check_int("games", command.games, 2)
    varied = read_varied(command.vary)
    with prints_to_stderr():
        contestants = line_up(command.agents, varied)
        comparison = Comparison(contestants, setups, games, command.seed, score=command.score)
    if command.against is not None:
        command.against = known_cost(command.against, comparison.contestants)
    command.play(comparison, journal, lambda: command.deliver(benchmark_report(comparison, varied)))
