"""`train`: a whole run, from its settings to the comparison with the baselines."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from gaps_env.checks import InputError

from ..core import run_folder
from ..core.setup import Setup
from ..core.signals import stop_signals
from ..evaluation.comparison import Comparison
from ..evaluation.journal import Journal
from ..evaluation.lineup import Entrant, marked
from ..evaluation.report import evaluation_report
from ..jobs.failures import Failure
from ..learners.group import Group
from ..loading.names import as_shown, load_baseline
from ..settings import layer_of, read_layer
from .opening import open_run, resume_run
from .trainer import Run
from .workers import pack_context, torchrun_group, unpack_context

Place = str | os.PathLike[str]
_FOR_FOLLOWERS = ("folder", "seconds", "curve", "metrics", "report", "best_weights", "parents")


def train(
    out: Place | None = None,
    *,
    resume: Place | None = None,
    config: Place | Mapping[str, Any] | None = None,
    on_update: Callable[[Run], object] | None = None,
    **settings: Any,
) -> Run:
    """What `gaps train` does. `settings` are its flags, and `starts`.

    `reward` may also be a function, and `network` and `algorithm` classes. `on_update(run)` is
    called after each update, with its figures in `run.metrics`. If it raises, the run saves and
    stops. The same call again goes on from the checkpoint in `out`, or returns the finished run.
    """

    def lead(run: Run) -> None:
        run.train(on_update)
        compare_with_baselines(run)

    return conduct(lead, out, resume, config, settings)


def conduct(
    lead: Callable[[Run], None],
    out: Place | None,
    resume: Place | None,
    config: Place | Mapping[str, Any] | None,
    changes: dict[str, Any],
) -> Run:
    """Open the run and give it to `lead`. Under torchrun, only the first process does that."""
    if resume is not None and (out is not None or config is not None):
        raise InputError(
            "--resume keeps the run's folder and settings, so drop --out and --config. "
            "Or drop --resume: with the same --out and settings, a run goes on by itself"
        )
    torchrun = torchrun_group(changes.get("device", "auto"))
    if torchrun is not None:
        if changes.get("threads", torchrun.size) != torchrun.size:
            raise InputError("torchrun decides the number of processes, so give no threads")
        if torchrun.rank > 0:
            return _follow(torchrun)
        changes = changes | {"threads": torchrun.size}
    followers = torchrun or Group()
    try:
        if resume is not None:
            run = resume_run(Path(resume), changes, torchrun)
        else:
            file = Path(config) if isinstance(config, str | os.PathLike) else None
            filed = read_layer(file) if file else layer_of({} if config is None else config)
            run = open_run(None if out is None else Path(out), [filed, changes], torchrun, file)
        followers.broadcast(torchrun and pack_context(run.context))
        lead(run)
    except BaseException as error:
        if followers.is_in_step and not isinstance(error, ChildProcessError):
            followers.broadcast(Failure(error))
        raise
    facts = {name: getattr(run, name) for name in _FOR_FOLLOWERS}
    followers.broadcast((facts, run.steps, run.learner.network.state_dict()))
    return run


def _follow(group: Group) -> Run:
    """It ends as the leader's call does, with the same run or the same error."""
    with stop_signals(deferred=1) as signals:
        message = group.broadcast()
        if not isinstance(message, Failure):
            run = Run(unpack_context(message, group), Path())
            run.replica.signals = signals
            message = run.replica.follow()
    if isinstance(message, Failure):
        raise message.error
    facts, run.learner.steps, weights = message
    vars(run).update(facts)
    run.learner.network.load_state_dict(weights)
    return run


def compare_with_baselines(run: Run) -> None:
    """Play the test deals of a finished run, and keep the report in it and in its folder."""
    settings = run.settings
    if not settings.test_games or run.share_done < 1:
        return
    name = as_shown(run_folder.short_name(run.folder)) + f",beam={settings.beam}" * (
        settings.beam is not None
    )
    agents = {name: run.agent()}
    agents |= {text: load_baseline(text) for text in settings.baselines}
    setup = Setup(settings.env, settings.rules)
    games = len(setup.first_deals(None, settings.test_games))
    comparison = Comparison(
        [marked(Entrant(name, agents[name], name)) for name in agents], [setup], games
    )
    comparison.play(Journal(None))
    run.report = evaluation_report(comparison, "test")
    run_folder.save_json(run.folder / run_folder.RESULTS_FILE, run.report)
