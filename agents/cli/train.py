"""`gaps train`."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from gaps_env.checks import InputError
from gaps_env.extras import require_extra

from ..settings import SETTING_NAMES, Settings, read_settings
from .arguments import parse, was_given

if TYPE_CHECKING:
    from ..training.trainer import Run


@dataclass
class Train:
    """Train a policy with masked PPO, then compare it with the baselines on test deals."""

    out: Path | None = None
    """The run's folder, which must be new or empty. By default runs/run-N."""
    resume: Path | None = None
    """Go on with this run. --minutes or --steps then set its new total."""
    config: Path | None = None
    """A JSON or TOML file of settings, such as a run's settings.json. Flags override it."""
    settings: Settings = field(default_factory=Settings)


def with_flags(base: Settings, command: type, name: str, args: Sequence[str]) -> Settings:
    """The settings that the flags make of `base`. A budget in the flags replaces either kind."""
    if was_given("minutes", args) or was_given("steps", args):
        base = base.changed({"minutes": None})
    return parse(command, name, args, command(settings=base)).settings


def run(args: Sequence[str]) -> int:
    command = parse(Train, "train", args)
    if command.resume and (command.out or command.config):
        raise InputError("--resume keeps the run's folder and settings; drop --out and --config")
    require_extra("train")
    training = _resume(command.resume, args) if command.resume else _start(command, args)
    from ..training.trainer import Interrupted
    from .progress import ProgressBar

    print(f"Training in {training.folder}", file=sys.stderr)
    try:
        with ProgressBar("training", 1, training.share_done) as bar:
            training.train(lambda run: bar.show(run.share_done, _status(run)))
    except Interrupted as stop:
        print(f"Stopped and saved. To go on: {_resume_command(training)}", file=sys.stderr)
        return 128 + stop.signal_number
    print(f"Trained on {training.steps:,} decisions in {training.seconds:.0f} s: {training.folder}")
    best = training.best
    print(
        f"Its policy is from step {best.steps:,}, "
        f"which won the most validation deals: {best.wins:,} of {best.games:,}"
    )
    if training.settings.test_games:
        _compare_with_baselines(training)
    return 0


def _start(command: Train, args: Sequence[str]) -> "Run":
    from ..training.runs import require_unused

    settings = command.settings
    if command.config is not None:
        settings = with_flags(read_settings(command.config), Train, "train", args)
    if command.out is not None:
        require_unused(command.out)  # before torch takes seconds to load
    from ..training.trainer import Run

    return Run.start(settings, command.out)


def _resume(folder: Path, args: Sequence[str]) -> "Run":
    from ..training.runs import settings_of

    saved = settings_of(folder)
    wanted = with_flags(saved, Train, "train", args)
    changes = {
        name: getattr(wanted, name)
        for name in SETTING_NAMES
        if name != "network" and getattr(wanted, name) != getattr(saved, name)
    }
    from ..training.trainer import Run

    return Run.resume(folder, wanted.network if was_given("network", args) else None, **changes)


def _resume_command(run: "Run") -> str:
    from ..plugins import is_plugin_name

    network = ["--network", run.settings.network] if is_plugin_name(run.settings.network) else []
    return shlex.join(["gaps", "train", "--resume", str(run.folder), *network])


def _status(run: "Run") -> str:
    return f"winning {run.recent_win_rate:.1%} after {run.steps / 1e6:.2f}M decisions"


def _compare_with_baselines(run: "Run") -> None:
    from gaps_env.options import STEP_LIMIT

    from ..evaluation.report import make_report, print_report
    from ..loading import load
    from ..training.runs import RESULTS_FILE, save_json
    from .evaluate import evaluate_all

    settings = run.settings
    name = str(run.folder) if str(run.folder) not in ("greedy", "random") else f"./{run.folder}"
    agents = {name: load(run.folder, network=settings.network)}
    agents |= {baseline: load(baseline) for baseline in ("greedy", "random")}
    results = evaluate_all(agents, settings.test_games, rules=settings.rules)
    report = make_report(results, deals="test", seed=0, max_steps=STEP_LIMIT)
    print_report(report)
    save_json(run.folder / RESULTS_FILE, report)
