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

    The settings, or hyperparameters, are the flags of `gaps train` with underscores.
    `gaps train --help` and the docs' page "Training settings" give their meanings and defaults.

    - The budget: `minutes` or `steps`.
    - The game: `env`, `deals`, `starts`, `reward` and `rules`. Each rule is also a setting of its
      own: `redeals`, `ranks`, `twos_move`, `fixed_suits`, `kings_move`, `redeal_gaps`,
      `redeal_anytime` and `end_when_hopeless`.
    - The network: `network`, `width`, `layers` and `init_from`.
    - Learning: `algorithm`, `seed`, `envs`, `optimizer` and `learning_rate`.
    - Of both our learners: `rollout_steps`, `batch_size`, `epochs` and `value_weight`.
    - Of PPO: `gamma`, `gae_lambda`, `clip_range`, `entropy_weight`, `logit_weight` and
      `skip_forced`.
    - Of expert iteration: `teacher`, `teacher_width`, `teacher_doubt` and `puzzle_share`.
    - Measuring: `validations`, `validation_games`, `test_games`, `beam`, `beam_reward` and `group`.
    - The machine: `device`, `threads`, `processes` and `checkpoint_seconds`.

    Args:
        out: The run's folder, by default the first free `runs/run-N`. If it holds a run with the
            same settings, that run goes on. A run that is given a function, a class or `on_update`
            goes on only with `resume=True`.
        resume: True goes on with the run in `out`, or starts it if it is not there. A run's folder,
            given in place of `out`, goes on with that run under its stored settings.
        config: A JSON or TOML file of settings, or a mapping. `settings` override it.
        on_update: Called with the run after each update, whose figures are in `run.metrics`. If it
            raises, the run saves and stops.
        **settings: Those listed above. `reward` may also be a function, and `network` and
            `algorithm` classes. `starts` is `uint8 (boards, 4 * ranks + 1)`, the boards from which
            games are drawn in place of deals.

    Returns:
        The run, finished or stopped.

    Examples:
        >>> import gaps_agents
        >>> small = {"envs": 16, "validation_games": 10, "test_games": 0}
        >>> run = gaps_agents.train("runs/tiny", steps=256, gae_lambda=0.9, **small)
        >>> run.steps
        256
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
