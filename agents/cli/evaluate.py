"""`gaps evaluate`."""

import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tyro

from gaps_env.checks import InputError
from gaps_env.options import STEP_LIMIT
from gaps_env.rules import Rules

from .arguments import (
    EnvId,
    RayAddress,
    RuleFlags,
    Switch,
    Workers,
    check_output_file,
    parse,
    rules_from,
)
from .streams import prints_to_stderr

if TYPE_CHECKING:
    from ..evaluation.play import Results
    from ..interface import Agent


@dataclass
class Evaluate:
    """Play agents on the same numbered deals, and compare them.

    If all the runs given were trained under the same rules, those are the default.
    """

    agents: tyro.conf.Positional[tuple[str, ...]] = ("greedy", "random")
    """random, greedy, ppo, search, a run's or a sweep's folder, or module:Class. Options follow a
    comma: search,nodes=100000."""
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
    batch_size: int | None = None
    """Games in one job. It does not change the results."""
    workers: Workers = None
    ray: RayAddress = None
    rules: RuleFlags = field(default_factory=Rules)


def run(args: Sequence[str]) -> None:
    command = parse(Evaluate, "evaluate", args)
    if command.deals == "train":
        raise InputError("--deals takes a set with an end, such as test; train has none")
    check_output_file(command.csv)
    if not command.agents:
        raise InputError("name at least one agent")
    from gaps_env.formats.files import write_atomically

    from ..deal_sets import spell_out_deals
    from ..evaluation.play import first_deals
    from ..evaluation.report import games_as_csv, make_report, print_report
    from ..loading import load_from_text
    from ..training.runs import group_by_seed

    names = _with_sweeps_opened(command.agents)
    labels = _file_labels(names)
    folders = {False: command.save_lost, True: command.save_won}
    for folder in filter(None, folders.values()):
        _prepare_for_records(folder, labels.values())
    with prints_to_stderr():
        agents = {name: load_from_text(name) for name in names}
        trained = trained_settings(agents)
        env, rules = env_and_rules(agents, command.env, command.rules, args)
        numbers = first_deals(spell_out_deals(command.deals, rules), command.games, env)
        results = evaluate_all(
            agents,
            len(numbers),
            env=env,
            rules=rules,
            deals=numbers,
            seed=command.seed,
            max_steps=command.max_steps,
            batch_size=command.batch_size,
            workers=command.workers,
            ray=command.ray,
            keep_actions=any(folders.values()),
        )
    groups = [
        names
        for names in group_by_seed(trained.items()).values()
        if len({trained[name].seed for name in names}) == len(names)
    ]
    report = make_report(
        results,
        deals=command.deals,
        seed=command.seed,
        max_steps=command.max_steps,
        seed_groups=groups,
    )
    if command.json:
        print(json.dumps(report, indent=2))
    else:
        print_report(report)
    if command.csv is not None:
        write_atomically(command.csv, games_as_csv(results))
    if any(folders.values()):
        _save_records(results, labels, folders)


def _with_sweeps_opened(names: Sequence[str]) -> list[str]:
    from ..loading import BUILT_IN
    from ..training.runs import runs_in

    opened: list[str] = []
    for name in names:
        inside = runs_in(Path(name)) if name not in BUILT_IN and os.path.isdir(name) else []
        opened += [str(run) for run in inside] or [name]
    return opened


def trained_settings(agents: Mapping[str, Any]) -> dict[str, Any]:
    from ..settings import Settings

    found = {name: getattr(agent, "settings", None) for name, agent in agents.items()}
    return {name: settings for name, settings in found.items() if isinstance(settings, Settings)}


def env_and_rules(
    agents: Mapping[str, Any], env: str | None, flags: Rules, args: Sequence[str]
) -> tuple[str, Rules]:
    """What the flags ask for. By default, what all the trained agents learned, if they agree."""
    from ..evaluation.play import DEFAULT_ENV
    from ..policies import PolicyAgent

    policies = [agent for agent in agents.values() if isinstance(agent, PolicyAgent)]
    envs = {agent.env for agent in policies}
    learned = {one.rules for one in (*policies, *trained_settings(agents).values())}
    rules = rules_from(flags, args, env, learned.pop() if len(learned) == 1 else None)
    return env or (envs.pop() if len(envs) == 1 else DEFAULT_ENV), rules


def evaluate_all(
    agents: Mapping[str, "Agent"], games: int, *, rules: Rules, **options: Any
) -> dict[str, "Results"]:
    from ..evaluation.play import evaluate
    from .progress import ProgressBar

    for agent in agents.values():  # so that none fails after the others have played
        if hasattr(agent, "prepare"):
            agent.prepare(rules)
    results = {}
    for name, agent in agents.items():
        with ProgressBar(name, games) as bar:
            results[name] = evaluate(agent, games, rules=rules, on_progress=bar.advance, **options)
    return results


def _file_labels(names: Sequence[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for name in dict.fromkeys(names):
        label = re.sub(r"[^\w=]+", "-", name).strip("-")[-100:] or "agent"
        labels[name] = label if label not in labels.values() else f"{label}-{len(labels)}"
    return labels


def _prepare_for_records(folder: Path, labels: Collection[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for path in folder.glob("*.json"):
        if path.stem.rpartition("-")[0] in labels:
            raise InputError(f"{path} is an earlier record of the same agent; use another folder")


def _save_records(
    results: Mapping[str, "Results"], labels: Mapping[str, str], folders: dict[bool, Path | None]
) -> None:
    """`folders` says where the won games go, and where the lost ones."""
    from gaps_env import Game, save_record

    for name, one in results.items():
        for outcome, actions in zip(one.games, one.actions or [], strict=True):
            if folder := folders[bool(outcome["won"])]:
                game = Game.deal(outcome["deal"], one.rules)
                for action in actions:
                    game.play(action)
                save_record(game, folder / f"{labels[name]}-{outcome['deal']}.json")
