"""`gaps train`."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gaps_env.extras import require_extra

from .flags import parse_with_settings

if TYPE_CHECKING:
    from ..training.trainer import Run


@dataclass
class Train:
    """Train a network, and then compare it with baselines on test deals."""

    out: Path | None = None
    """The run's folder, by default runs/run-N. The same command again goes on with that run."""
    resume: Path | None = None
    """Go on with this run. --minutes or --steps then set its new total."""
    config: Path | None = None
    """A JSON or TOML file of settings, such as a run's settings.json. Flags override it."""


def run(args: Sequence[str]) -> None:
    command, settings = parse_with_settings(Train, "train", args)
    require_extra("train")
    from ..training.experiment import conduct

    conduct(_lead, command.out, command.resume, command.config, settings)


def _lead(run: "Run") -> None:
    from ..core.run_folder import short_name
    from ..core.signals import Interrupted
    from ..evaluation.tables import evaluation_sheet
    from ..training.experiment import compare_with_baselines
    from .progress import ProgressBar

    folder = short_name(run.folder)
    print(f"Training in {folder}", file=sys.stderr)
    try:
        with ProgressBar("training", 1, run.share_done) as bar:
            run.train(lambda run: bar.show(run.share_done, _status(run)))
    except Interrupted:
        with suppress(OSError):  # after a hang-up there is no terminal
            print(f"Stopped and saved. To go on: {_resume_command(run, folder)}", file=sys.stderr)
        raise
    with ProgressBar("playing the test deals", 1):
        compare_with_baselines(run)
    print(f"Trained on {run.steps:,} steps in {run.seconds:.0f} s: {folder}")
    best = run.best
    print(
        f"Its policy is from step {best.steps:,}, "
        f"which won {best.wins:,} of {best.games:,} validation deals"
    )
    if run.report is not None:
        print(evaluation_sheet(run.report).as_text())


def _resume_command(run: "Run", folder: str) -> str:
    words = ["gaps", "train", "--resume", folder]
    for role, code in run.context.codes.items():
        if ":" in code.name:
            words += [f"--{role}", code.name]
    return shlex.join(words)


def _status(run: "Run") -> str:
    return f"winning {run.recent_win_rate:.1%} after {run.steps / 1e6:.2f}M steps"
