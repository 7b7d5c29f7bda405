"""`gaps train`."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from gaps_env.extras import require_extra

from .arguments import parse
from .flags import SettingFlags, given

if TYPE_CHECKING:
    from ..training.trainer import Run


@dataclass
class Train:
    """Train a network by PPO or from a search, then compare it with baselines on test deals."""

    out: Path | None = None
    """The run's folder, which must be new or empty. By default runs/run-N."""
    resume: Path | None = None
    """Go on with this run. --minutes or --steps then set its new total."""
    config: Path | None = None
    """A JSON or TOML file of settings, such as a run's settings.json. Flags override it."""
    settings: SettingFlags = field(default_factory=SettingFlags)


def run(args: Sequence[str]) -> int:
    command = parse(Train, "train", args)
    require_extra("train")
    from ..core.run_folder import require_unused

    if command.out is not None:
        require_unused(command.out)  # before torch takes seconds to load
    from ..core.signals import Interrupted
    from ..evaluation.tables import evaluation_sheet
    from ..training.experiment import compare_with_baselines, open_run
    from .progress import ProgressBar

    training = open_run(command.out, command.resume, command.config, given(command.settings))
    print(f"Training in {training.folder}", file=sys.stderr)
    try:
        with ProgressBar("training", 1, training.share_done) as bar:
            training.train(lambda run: bar.show(run.share_done, _status(run)))
    except Interrupted as stop:
        with suppress(OSError):  # after a hang-up there is no terminal
            print(f"Stopped and saved. To go on: {_resume_command(training)}", file=sys.stderr)
        return 128 + stop.signal_number
    with ProgressBar("playing the test deals", 1):
        compare_with_baselines(training)
    print(f"Trained on {training.steps:,} decisions in {training.seconds:.0f} s: {training.folder}")
    best = training.best
    print(
        f"Its policy is from step {best.steps:,}, "
        f"which won {best.wins:,} of {best.games:,} validation deals"
    )
    if training.report is not None:
        print(evaluation_sheet(training.report).as_text())
    return 0


def _resume_command(run: "Run") -> str:
    from ..core.plugins import is_plugin_name

    network = ["--network", run.settings.network] if is_plugin_name(run.settings.network) else []
    return shlex.join(["gaps", "train", "--resume", str(run.folder), *network])


def _status(run: "Run") -> str:
    return f"winning {run.recent_win_rate:.1%} after {run.steps / 1e6:.2f}M decisions"
