"""`gaps evaluate`."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gaps_env import InputError
from gaps_env.formats.files import write_atomically

from .arguments import EnvId, check_output_files, parse
from .comparing import Comparing
from .flags import RuleFlags, given
from .streams import prints_to_stderr, show

if TYPE_CHECKING:
    from ..evaluation.comparison import Comparison


@dataclass
class Evaluate(Comparing):
    """Play agents on the same numbered deals, and compare them.

    By default, runs play the game that they were trained on, and other agents Gaps-v1. After a
    stop, the same command resumes.
    """

    games: int | None = None
    """How many deals: by default 1,000 of a named set, or all of a range."""
    env: EnvId = None
    deals: str = "test"
    """test, validation, START:STOP, or a survey's file for its winnable deals."""
    csv: Path | None = None
    """Write a row for each game of each agent to this file."""
    save_lost: Path | None = None
    """Write a record of each lost game into this folder."""
    save_won: Path | None = None
    """Likewise for each game won."""
    rules: RuleFlags = field(default_factory=RuleFlags)


def run(args: Sequence[str]) -> None:
    command = parse(Evaluate, "evaluate", args)
    check_output_files(out=command.out, csv=command.csv)
    from ..evaluation.choosing import choose_setup
    from ..evaluation.comparison import Comparison
    from ..evaluation.journal import Journal
    from ..evaluation.lineup import line_up

    folders = [folder for folder in (command.save_lost, command.save_won) if folder]
    with prints_to_stderr():
        contestants = line_up(command.agents)
        agents = [contestant.agent for contestant in contestants]
        rules = given(command.rules)
        setup = choose_setup(agents, command.env, rules, command.deals, command.max_steps)
        comparison = Comparison(contestants, [setup], command.games, command.seed, bool(folders))
    for refusal in comparison.refusals.values():
        raise refusal
    names = [contestant.name for contestant in contestants]
    journal = Journal.for_command(command.out, names, comparison.configs)
    labels = _file_labels(names)
    # An agent that had finished before a stop has had its records written.
    with prints_to_stderr():
        due = [labels[c.name] for c in contestants if comparison.unplayed(c, setup.env, journal)]
    for folder in folders:
        _prepare_for_records(folder, due)
    command.play(
        comparison,
        journal,
        partial(_save_csv, command.csv, comparison),
        partial(_save_records, command, comparison, labels),
        partial(_show_report, command, comparison),
    )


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


def _save_csv(path: Path | None, comparison: "Comparison") -> None:
    from ..evaluation.report import EVALUATION
    from ..evaluation.results import OUTCOME
    from ..evaluation.sheets import as_csv

    columns = ["agent", *(OUTCOME.names or ()), "format_version"]
    rows = (
        dict(zip(columns, [name, *map(int, game), EVALUATION["version"]], strict=True))
        for (name, _), results in comparison.results.items()
        for game in results.games.tolist()
    )
    if path is not None:
        write_atomically(path, as_csv(columns, rows))


def _save_records(command: Evaluate, comparison: "Comparison", labels: dict[str, str]) -> None:
    from gaps_env import save_record

    for (name, _), results in comparison.results.items():
        for index, outcome in enumerate(results.games if results.actions else ()):
            folder = command.save_won if outcome["won"] else command.save_lost
            path = folder and folder / f"{labels[name]}-{outcome['deal']}.json"
            if path and not path.exists():
                save_record(results.game(index), path)


def _show_report(command: Evaluate, comparison: "Comparison") -> None:
    from ..evaluation.reporting import evaluation_report
    from ..evaluation.tables import evaluation_sheet

    report = evaluation_report(comparison, command.deals)
    show(
        json.dumps(report.as_evaluation(), indent=2)
        if command.json
        else evaluation_sheet(report).as_text()
    )
