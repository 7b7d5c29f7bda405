"""`gaps solve`."""

import json
import re
import shlex
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tyro

from gaps_env import InputError

from .arguments import EnvId, RayAddress, Switch, Workers, check_output_file, parse
from .flags import RuleFlags

if TYPE_CHECKING:
    from gaps_env import Game

    from ..core.setup import Setup
    from ..planning.solver.solving import Budget

_UNITS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9, "KI": 2**10, "MI": 2**20, "GI": 2**30}


@dataclass
class Solve:
    """Decide whether one round can be won, with no redeal."""

    board: tyro.conf.Positional[Path | None] = None
    """A board file or a game record, or - for standard input."""
    deal: int | None = None
    """Solve this numbered deal."""
    deals: str | None = None
    """Survey the deals START:STOP, or the first 1,000 of test or validation."""
    out: Path | None = None
    """Save a survey here as it goes; the same command then resumes it. By default, a file in
    runs/ that is named after the rules and the budget."""
    retry: Path | None = None
    """Take the verdicts of this earlier survey, and search only the deals that it left unknown."""
    seconds: float | None = None
    """Time for each board. With neither this nor --nodes: 5."""
    nodes: int | None = None
    """Positions to look at for each board. Unlike a time, this repeats exactly."""
    memory: str = "2GB"
    """For each board being searched."""
    confidence: float = 0.95
    """Of a survey's interval."""
    json: Switch = False
    """Print JSON."""
    env: EnvId = None
    workers: Workers = None
    ray: RayAddress = None
    rules: RuleFlags = field(default_factory=RuleFlags)


def run(args: Sequence[str]) -> None:
    command = parse(Solve, "solve", args)
    if sum(source is not None for source in (command.board, command.deal, command.deals)) != 1:
        raise InputError("give one of: a board file, --deal NUMBER, or --deals START:STOP")
    if command.deals is None and (command.out or command.retry or command.ray):
        raise InputError("--out, --retry and --ray are for surveys; add --deals START:STOP")
    from gaps_env import Game

    from ..planning.solver.solving import Budget
    from .games import game_from_file, setup_for

    budget = Budget(command.seconds, command.nodes, _read_bytes(command.memory))
    setup = setup_for(command, deals="train" if command.deals is None else command.deals)
    if command.deals is not None:
        _survey(command, setup, budget)
    elif command.board is not None:
        _solve_one(game_from_file(command, setup.rules), budget, command.json)
    elif command.deal is not None:
        _solve_one(Game.deal(command.deal, setup.rules, stop_loops=False), budget, command.json)


def _read_bytes(text: str) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([KMG]I?|)B?", text.upper())
    if match is None:
        raise InputError(f"--memory takes a size such as 500MB or 2GB, not {text!r}")
    return int(float(match[1]) * _UNITS[match[2]])


def _solve_one(game: "Game", budget: "Budget", as_json: bool) -> None:
    from gaps_env import write_moves

    from ..planning.solver.solving import solve

    result = solve(game, budget.seconds, nodes=budget.nodes, memory=budget.memory)
    if as_json:
        answer = {"format": "gaps-solution", "version": 1, "board": game.to_text()}
        print(json.dumps(answer | vars(result)))
        return
    print(f"{game.to_text()}\n\n{result.verdict} ({result.nodes:,} nodes, {result.seconds:.2f} s)")
    if result.barred:
        print("But the only win found moves a 2 that stop_loops has barred.")
    if result.actions:
        line = write_moves(game, result.actions)
        print(textwrap.fill(f"Move these {len(result.actions)} cards: {line}", 80))


def _survey(command: Solve, setup: "Setup", budget: "Budget") -> None:
    from gaps_env.checks import check_real

    from ..planning.solver.survey import Survey
    from .progress import ProgressBar

    deals = setup.first_deals(None)
    check_real("confidence", command.confidence, 0.5, 0.999999)
    path = command.out or Survey.default_path(setup.rules, budget)
    check_output_file(path)
    with Survey(path, setup.rules, budget) as survey:
        if command.retry is not None:
            survey.adopt_verdicts(command.retry)
        done = len(deals) - len(survey.unsearched(deals))
        print(f"Saving to {shlex.quote(str(path))}; {done:,} deals done before", file=sys.stderr)
        with ProgressBar("solving", len(deals), done) as bar:
            survey.search(deals, command.workers, command.ray, bar.advance)
        summary = survey.summary(deals, command.confidence)
    print(json.dumps(summary, indent=2) if command.json else _describe(summary))


def _describe(summary: dict[str, Any]) -> str:
    low, high = summary["interval"]
    return (
        "{deals:,} deals: {winnable:,} winnable, {unwinnable:,} unwinnable, {unknown:,} unknown "
        "({decided:.2%} decided)\n".format(**summary)
        + f"winnable: {low:.2%} to {high:.2%} "
        f"({100 * summary['confidence']:g}% interval, with the unknowns counted both ways)\n"
        "for each deal: {mean_nodes:,.0f} nodes, {mean_seconds:.2f} s".format(**summary)
    )
