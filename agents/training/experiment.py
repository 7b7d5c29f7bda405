"""`train`: a whole run, from its settings to the comparison with the baselines."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from gaps_env import InputError

from ..core import run_folder
from ..core.code import named_code
from ..core.naming import Spec
from ..core.plugins import is_users_file
from ..core.setup import Setup
from ..evaluation.comparison import Comparison
from ..evaluation.journal import Journal
from ..evaluation.lineup import Contestant, baselines_for
from ..evaluation.report import Report
from ..evaluation.reporting import evaluation_report
from ..loading.names import parse_agent
from .opening import open_run
from .trainer import Run


def train(
    out: str | os.PathLike[str] | None = None,
    *,
    resume: str | os.PathLike[str] | bool | None = None,
    config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    on_update: Callable[[Run], object] | None = None,
    **settings: Any,
) -> Run:
    """Train a network in this process, and compare it with baselines on test deals.

    It never starts a process. Under torchrun, every process calls it, and they train together.

    Args:
        out: The run's folder, by default the first free `runs/run-N`. The same call again goes
            on with the run there, unless it is given a function or a class as an object.
        resume: True goes on with the run in `out` even then, and starts it if it is not there.
            A run's folder goes on with that run, without being told its settings.
        config: A JSON or TOML file of settings, or a mapping. `settings` override it.
        on_update: Called with the run after each update, whose figures are in `run.metrics`.
            If it raises, the run saves and stops.
        **settings: The flags of `gaps train`, and `starts`. `reward` may also be a function, and
            `network` and `algorithm` classes.

    Returns:
        The run, finished or stopped.
    """
    if on_update is not None and not callable(on_update):
        raise InputError(f"on_update must be a function of the run, not {on_update!r}")
    files = {} if on_update is None else named_code("on_update", on_update, {}).files()
    script = getattr(sys.modules["__main__"], "__file__", "")
    if is_users_file(script) and os.path.isfile(script):
        files[run_folder.SCRIPT_FILE] = Path(script).read_bytes()
    run = open_run(out, resume or False, config, settings, on_update is not None, files)
    run.train(on_update)
    compare_with_baselines(run)
    return run


def compare_with_baselines(run: Run) -> Report | None:
    """Play the test deals of a finished run, and keep the report in it and in its folder."""
    if not run.settings.test_games or run.share_done < 1:
        return None
    group = run.context.group
    with group.failing_together():
        report = group.from_first("the test deals", lambda: _closing_report(run))
    run.report = report.as_evaluation()
    return report


def _closing_report(run: Run) -> Report:
    settings = run.settings
    spec = parse_agent(Spec(run_folder.short_name(run.folder)))
    if settings.beam is not None:
        spec = spec.plus({"beam": str(settings.beam)})
    contestants = [Contestant(run.agent(), spec, spec), *baselines_for(settings.beam)]
    setup = Setup(settings.env, settings.rules)
    games = len(setup.first_deals(None, settings.test_games))
    comparison = Comparison(contestants, [setup], games)
    comparison.play(Journal(None))
    report = evaluation_report(comparison, "test")
    run_folder.save_json(run.folder / run_folder.RESULTS_FILE, report.as_evaluation())
    return report
