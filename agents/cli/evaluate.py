"""`gaps evaluate`."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import tyro

from gaps_env.checks import InputError
from gaps_env.options import STEP_LIMIT

from .arguments import (
    EnvId,
    RayAddress,
    Switch,
    Workers,
    check_output_file,
    parse,
    require_distinct,
)
from .flags import RuleFlags
from .streams import prints_to_stderr, show

if TYPE_CHECKING:
    from ..core.interface import Agent
    from ..evaluation.results import Results

Agents = Mapping[str, "Agent"]
Finished = Mapping[str, "Results"]


@dataclass
class Evaluate:
    """Play agents on the same numbered deals, and compare them.

    If all the runs given were trained under the same rules or on the same puzzle, that is the
    default. After a stop, the same command resumes.
    """

    agents: tyro.conf.Positional[tuple[str, ...]] = ("greedy", "random")
    """random, greedy, ppo, ppo-grid, expert, unguided, guided, search, solver, a run's or a sweep's
    folder, or module:Class. Options follow a comma: expert,beam=16 or guided,by=mine.py:f."""
    games: int | None = None
    """How many deals: by default 1,000 of a named set, or all of a range."""
    env: EnvId = None
    deals: str = "test"
    """test, validation, START:STOP, or a survey's file for its winnable deals."""
    seed: int = 0
    """For the agents' own randomness."""
    max_steps: int = STEP_LIMIT
    """A longer game is truncated, and counts as lost."""
    json: Switch = False
    """Print JSON in place of the tables."""
    csv: Path | None = None
    """Write a row for each game of each agent to this file."""
    save_lost: Path | None = None
    """Write a record of each lost game into this folder."""
    save_won: Path | None = None
    """Likewise for each game won."""
    out: Path | None = None
    """Keep every game in this file, so that a later command plays only what the file lacks."""
    batch_size: int | None = None
    """Games in one job. It does not change the results."""
    workers: Workers = None
    ray: RayAddress = None
    rules: RuleFlags = field(default_factory=RuleFlags)


def run(args: Sequence[str]) -> None:
    command = parse(Evaluate, "evaluate", args)
    check_output_file(command.csv)
    check_output_file(command.out)
    require_distinct(out=command.out, csv=command.csv)
    if not command.agents:
        raise InputError("name at least one agent")
    from ..core.interface import offers_of
    from ..evaluation.choosing import first_deals
    from ..evaluation.deal_sets import spell_out_deals
    from ..evaluation.journal import Journal
    from ..evaluation.lineup import fingerprint, with_sweeps_opened
    from ..loading.names import load_from_text
    from .games import setup_for
    from .progress import ProgressBar

    with prints_to_stderr():
        agents = {name: load_from_text(name) for name in with_sweeps_opened(command.agents)}
        env, rules = setup = setup_for(agents, command, command.deals, command.games)
        deals = first_deals(setup, spell_out_deals(command.deals, rules), command.games)
        for agent in agents.values():  # so that none fails after the others have played
            offers_of(agent).prepare(rules)
    folders = [folder for folder in (command.save_lost, command.save_won) if folder]
    terms = {"env": env, "rules": rules, "seed": command.seed, "max_steps": command.max_steps}
    terms["keep_actions"] = bool(folders)
    journal = Journal.for_command(command.out, list(agents), command.deals, terms)
    entries = {name: journal.entry(name, fingerprint(name), **terms) for name in agents}
    # An agent that had finished before a stop has had its records written.
    labels = [
        label for name, label in _file_labels(agents).items() if entries[name].unplayed(deals)
    ]
    for folder in folders:
        _prepare_for_records(folder, labels)

    how = {"batch_size": command.batch_size, "workers": command.workers, "ray": command.ray}
    finished: dict[str, Results] = {}
    with journal, ExitStack() as however_it_ends:  # which calls these from the last to the first
        for deliver in (_show_report, _save_records, _save_csv):
            however_it_ends.callback(deliver, command, agents, finished)
        for name, agent in agents.items():
            with prints_to_stderr(), ProgressBar(name, len(deals)) as bar:
                finished[name] = entries[name].play(agent, deals, bar.advance, **how)


def _file_labels(names: Collection[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for name in names:
        label = re.sub(r"[^\w=]+", "-", name).strip("-")[-100:] or "agent"
        labels[name] = label if label not in labels.values() else f"{label}-{len(labels)}"
    return labels


def _prepare_for_records(folder: Path, labels: Collection[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for path in folder.glob("*.json"):
        if path.stem.rpartition("-")[0] in labels:
            raise InputError(f"{path} is an earlier record of the same agent; use another folder")


def _save_csv(command: Evaluate, agents: Agents, finished: Finished) -> None:
    from gaps_env.formats.files import write_atomically

    from ..evaluation.report import games_as_csv

    if finished and command.csv is not None:
        write_atomically(command.csv, games_as_csv(finished))


def _save_records(command: Evaluate, agents: Agents, finished: Finished) -> None:
    from gaps_env import save_record

    labels = _file_labels(agents)
    for name, results in finished.items():
        for index, outcome in enumerate(results.games if results.actions else ()):
            folder = command.save_won if outcome["won"] else command.save_lost
            if folder and not (path := folder / f"{labels[name]}-{outcome['deal']}.json").exists():
                save_record(results.game(index), path)


def _show_report(command: Evaluate, agents: Agents, finished: Finished) -> None:
    from ..evaluation.lineup import seed_groups
    from ..evaluation.report import make_report, report_text

    if finished:
        report = make_report(
            finished,
            deals=command.deals,
            seed=command.seed,
            max_steps=command.max_steps,
            seed_groups=seed_groups(agents),
            unfinished=[name for name in agents if name not in finished],
        )
        show(json.dumps(report, indent=2) if command.json else report_text(report))
