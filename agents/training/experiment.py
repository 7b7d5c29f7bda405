"""`train`: a whole run, from its settings to the comparison with the baselines."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gaps_env.checks import InputError
from gaps_env.deals import deals_as_text, ordered_deals

from ..core import run_folder
from ..core.setup import Setup
from ..evaluation.comparison import Comparison
from ..evaluation.journal import Journal
from ..evaluation.lineup import Entrant
from ..evaluation.report import evaluation_report
from ..loading.names import as_shown, load_baseline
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
    name = as_shown(str(run.folder)) + f",beam={settings.beam}" * (settings.beam is not None)
    agents = {name: with_its_beam(run.agent())}
    agents |= {text: load_baseline(text) for text in settings.baselines}
    setup = Setup(settings.env, settings.rules)
    games = len(setup.first_deals(None, settings.test_games))
    comparison = Comparison([Entrant(name, agents[name], name) for name in agents], [setup], games)
    comparison.play(Journal(None))
    run.report = evaluation_report(comparison, "test")
    run_folder.save_json(run.folder / run_folder.RESULTS_FILE, run.report)
