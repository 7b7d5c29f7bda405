"""`gaps analyse`."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import tyro

from gaps_env import InputError
from gaps_env.extras import require_extra

from ..core.naming import drawable
from .arguments import PICTURES, EnvId, RayAddress, Switch, Workers, check_output_file, parse
from .flags import RuleFlags

_DEFAULT_GAMES = 100


@dataclass
class Analyse:
    """Say where a recorded game was lost, or why an agent loses its games."""

    subject: tyro.conf.Positional[str]
    """A game's record (.json), or an agent, named as in gaps evaluate."""
    seconds: float | None = None
    """Time for each game. With neither this nor --nodes: 8 for a record."""
    nodes: int | None = None
    """Positions to look at for each game, which repeats exactly. With neither this nor --seconds:
    5,000,000 for an agent."""
    json: Switch = False
    """Print JSON."""
    games: int | None = None
    """How many deals an agent plays: 100 by default."""
    env: EnvId = None
    deals: str = "test"
    """test, validation, START:STOP, or a survey's file for its winnable deals."""
    plot: Path | None = None
    """Draw an agent's losses and fatal moves in this .png, .svg or .pdf."""
    workers: Workers = None
    ray: RayAddress = None
    rules: RuleFlags = field(default_factory=RuleFlags)


def run(args: Sequence[str]) -> None:
    command = parse(Analyse, "analyse", args)
    if command.subject.lower().endswith(".json"):
        if command != Analyse(command.subject, command.seconds, command.nodes, command.json):
            raise InputError("a record takes only --seconds, --nodes and --json")
        _analyse_record(command)
    else:
        _analyse_agent(command)


def _analyse_record(command: Analyse) -> None:
    from gaps_env import load_record

    from ..analysis.fatal_moves import analyse
    from ..analysis.narration import describe_analysis

    game = load_record(command.subject)
    analysis = analyse(game, command.seconds, nodes=command.nodes)
    if command.json:
        found = {"rounds": list(map(asdict, analysis.rounds)), "nodes": analysis.nodes}
        print(json.dumps({"format": "gaps-analysis", "version": 1} | found))
    else:
        print(describe_analysis(game, analysis))


def _analyse_agent(command: Analyse) -> None:
    check_output_file(command.plot, *PICTURES)
    if command.plot is not None:
        require_extra("plot")
    from ..analysis.mistakes import review_budget, review_games
    from ..analysis.narration import describe_review
    from ..loading.names import parse_agent
    from .games import play_one
    from .progress import ProgressBar

    budget = review_budget(command.seconds, command.nodes)
    name = parse_agent(command.subject)
    results = play_one(command, name, command.deals, _DEFAULT_GAMES)
    games = len(results.games)
    with ProgressBar("analysing", games) as bar:
        review = review_games(results, budget, command.workers, command.ray, bar.advance)
    if command.plot is not None:
        from ..analysis.plotting import plot_mistakes

        title = f"{name} won {review['wins']:,} of {games:,} games of {results.env}"
        plot_mistakes(review, drawable(title)).savefig(command.plot, dpi=110)
    if command.json:
        about = {"agent": str(name), "env": results.env, "deals": command.deals}
        terms = {"rules": asdict(results.rules), "budget": vars(budget)}
        print(json.dumps({"format": "gaps-review", "version": 1} | about | terms | review))
    else:
        print(describe_review(review))
