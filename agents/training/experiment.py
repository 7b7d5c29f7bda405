"""`train`: a whole run, from its settings to the comparison with the baselines."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gaps_env.checks import InputError
from gaps_env.deals import deals_as_text, ordered_deals
from gaps_env.ids import options_of
from gaps_env.options import STEP_LIMIT

from ..core import run_folder
from ..evaluation.playing import evaluate
from ..evaluation.report import make_report
from ..loading.names import load_from_text
from ..networks.building import network_name
from ..settings import Settings, read_layer
from .team import default_cores
from .trainer import Run
from .validation import with_its_beam

Place = str | os.PathLike[str]


def train(
    out: Place | None = None,
    *,
    resume: Place | None = None,
    config: Place | None = None,
    on_update: Callable[[Run], None] | None = lambda run: None,
    **settings: Any,
) -> Run:
    """What `gaps train` does. `settings` are its flags, and `network` may also be a class.

    `on_update(run)` is called after each update, with its figures in `run.metrics`. If it raises,
    the run saves and stops.
    """
    run = open_run(out, resume, config, settings)
    run.train(on_update)
    compare_with_baselines(run)
    return run


def open_run(
    out: Place | None, resume: Place | None, config: Place | None, changes: dict[str, Any]
) -> Run:
    network = changes.get("network")
    changes = dict(changes)
    if isinstance(network, type):
        changes["network"] = network_name(network)
    if not isinstance(changes.get("deals", ""), str | os.PathLike):
        changes["deals"] = deals_as_text(ordered_deals(changes["deals"]) or [])
    if resume is not None:
        if out is not None or config is not None:
            raise InputError(
                "--resume keeps the run's folder and settings; drop --out and --config"
            )
        changes.pop("network", None)
        return Run.resume(Path(resume), network, **changes)
    filed = {} if config is None else read_layer(Path(config))
    settings = Settings.new({"threads": default_cores()}, filed, changes)
    return Run.start(settings, None if out is None else Path(out), network)


def compare_with_baselines(run: Run) -> None:
    """Play the test deals, and keep the report in `run.report` and in the run's folder."""
    settings = run.settings
    if not settings.test_games:
        return
    name = str(run.folder) if str(run.folder) not in ("greedy", "random") else f"./{run.folder}"
    agents = {name: with_its_beam(run.agent())}
    if settings.beam is not None:
        agents = {f"{name},beam={settings.beam}": agents[name]}
    agents |= {text: load_from_text(text) for text in settings.baselines}
    games = min(
        settings.test_games,
        len(options_of(settings.env, rules=settings.rules, deals="test").numbers or []),
    )
    results = {
        name: evaluate(agent, games, env=settings.env, rules=settings.rules)
        for name, agent in agents.items()
    }
    run.report = make_report(results, deals="test", seed=0, max_steps=STEP_LIMIT)
    run_folder.save_json(run.folder / run_folder.RESULTS_FILE, run.report)
