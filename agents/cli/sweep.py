"""`gaps sweep`."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gaps_env import InputError
from gaps_env.extras import require_extra

from .arguments import RayAddress, Varied, Workers, read_varied
from .endings import show_error
from .flags import parse_with_settings
from .streams import show


@dataclass
class Sweep:
    """Train every combination of some settings, with several seeds each and one core a run.

    The same command again skips the runs that are finished, and goes on with the others.
    """

    out: Path = Path("runs/sweep")
    """The folder that gets a folder for each run."""
    vary: Varied = ()
    """Settings and their values, as in: width=32,64 reward.cost=0,0.02."""
    seeds: tuple[int, ...] = (0, 1, 2)
    """The seeds of each combination."""
    config: Path | None = None
    """A JSON or TOML file of settings. Flags override it."""
    workers: Workers = None
    ray: RayAddress = None


def run(args: Sequence[str]) -> None:
    command, settings = parse_with_settings(Sweep, "sweep", args)
    if "seed" in settings:
        raise InputError("a sweep takes --seeds, not --seed")
    if settings.keys() & {"processes", "group"}:
        raise InputError("a sweep groups its runs by itself, and gives each one process")
    if "test_games" in settings:
        raise InputError("a sweep plays no test deals; run gaps evaluate on its folder afterwards")
    from ..core.run_folder import read_config

    filed = {} if command.config is None else read_config(command.config, settings)
    require_extra("train")
    from ..training.sweep import plan_sweep, run_sweep
    from .progress import ProgressBar

    plan = plan_sweep([filed, settings], read_varied(command.vary), command.seeds, command.out)
    print(f"Training {len(plan)} runs in {command.out}", file=sys.stderr)
    failed: list[Path] = []

    def note_failure(folder: Path, error: Exception) -> None:
        failed.append(folder)
        show_error(f"gaps sweep: {folder} failed", error)
        bar.advance()

    with ProgressBar("sweep", len(plan)) as bar:
        for folder in run_sweep(plan, note_failure, command.workers, command.ray):
            show(str(folder))
            bar.advance()
    if failed:
        raise InputError(f"{len(failed)} of {len(plan)} runs failed: {', '.join(map(str, failed))}")
