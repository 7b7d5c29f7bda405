"""`gaps train`."""

import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gaps_env.checks import check_int
from gaps_env.extras import require_extra

from .endings import run_to_an_end
from .flags import filed_settings, parse_with_settings

if TYPE_CHECKING:
    from ..training.trainer import Run

MAX_PROCESSES = 256


@dataclass
class Train:
    """Train a network, and then compare it with baselines on test deals."""

    out: Path | None = None
    """The run's folder, by default runs/run-N. The same command again goes on with that run."""
    resume: Path | None = None
    """Go on with this run. --minutes or --steps then set its new total."""
    config: Path | None = None
    """A JSON or TOML file of settings, such as a run's settings.json. Flags override it."""


def run(args: Sequence[str]) -> int | None:
    command, settings = parse_with_settings(Train, "train", args)
    require_extra("train")
    from ..training.experiment import compare_with_baselines
    from ..training.opening import open_run
    from ..training.processes import is_launched, launch

    processes = (filed_settings(args) | settings).get("processes", 1)
    if check_int("processes", processes, 1, MAX_PROCESSES) > 1 and not is_launched():
        return launch(partial(_main_of_a_process, args), processes)
    run = open_run(command.out, command.resume or False, command.config, settings)
    if run.rank == 0:
        _train_and_show(run)
    else:
        run.train()
        compare_with_baselines(run)
    return None


def _main_of_a_process(args: Sequence[str]) -> int:
    """The first process tells the user what all of them know."""
    is_first = os.environ["RANK"] == "0"
    return run_to_an_end("train", partial(run, args), is_quiet=not is_first)


def _train_and_show(run: "Run") -> None:
    from ..core.run_folder import short_name
    from ..core.signals import Interrupted
    from ..evaluation.tables import evaluation_sheet
    from ..training.experiment import compare_with_baselines
    from .progress import ProgressBar

    folder = short_name(run.folder)
    start = f", going on from step {run.steps:,}" if run.steps else ""
    print(f"Training in {folder}{start}", file=sys.stderr)
    try:
        with ProgressBar("training", 1, run.share_done) as bar:
            run.train(on_progress=lambda run: bar.show(run.share_done, _status(run)))
    except Interrupted:
        with suppress(OSError):  # After a hang-up there is no terminal.
            print(f"Stopped and saved. To go on: {_resume_command(run, folder)}", file=sys.stderr)
        raise
    with ProgressBar("playing the test deals", 1):
        report = compare_with_baselines(run)
    print(f"Trained on {run.steps:,} steps in {run.seconds:.0f} s: {folder}")
    best = run.best
    print(
        f"Its policy is from step {best.steps:,}, "
        f"which won {best.wins:,} of {best.games:,} validation deals"
    )
    if report is not None:
        print(evaluation_sheet(report).as_text())


def _resume_command(run: "Run", folder: str) -> str:
    words = ["gaps", "train", "--resume", folder]
    for role, code in run.context.codes.items():
        if ":" in code.name:
            words += [f"--{role}", code.name]
    return shlex.join(words)


def _status(run: "Run") -> str:
    return f"winning {run.recent_win_rate:.1%} after {run.steps / 1e6:.2f}M steps"
