"""`gaps sweep`."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import tyro

from gaps_env.checks import InputError
from gaps_env.extras import require_extra

from ..settings import Settings, read_layer
from .arguments import RayAddress, Workers, parse, read_varied
from .endings import show_error
from .flags import SettingFlags, given
from .streams import show


@dataclass
class Sweep:
    """Train every combination of some settings, with several seeds each and one core a run.

    The same command again skips the runs that are done.
    """

    out: Path = Path("runs/sweep")
    """The folder that gets a folder for each run."""
    vary: tyro.conf.UseAppendAction[tuple[tuple[str, ...], ...]] = ()
    """Settings and their values, as in: reward=sparse,locked width=32,64."""
    seeds: tuple[int, ...] = (0, 1, 2)
    """The seeds of each combination."""
    config: Path | None = None
    """A JSON or TOML file of settings. Flags override it."""
    workers: Workers = None
    ray: RayAddress = None
    settings: SettingFlags = field(default_factory=SettingFlags)


def run(args: Sequence[str]) -> None:
    command = parse(Sweep, "sweep", args)
    if command.settings.seed is not None:
        raise InputError("a sweep takes --seeds, not --seed")
    if command.settings.test_games is not None:
        raise InputError("a sweep plays no test deals; run gaps evaluate on its folder afterwards")
    filed = {} if command.config is None else read_layer(command.config)
    layers = [filed, given(command.settings)]
    settings = Settings.new(*layers)
    require_extra("train")
    from ..evaluation.choosing import spell_out_deals
    from ..training.sweep import plan_sweep, run_sweep
    from .progress import ProgressBar

    varied = read_varied(command.vary)
    # Spelled out, so that workers need no survey's file.
    layers.append({"deals": spell_out_deals(settings.deals, settings.rules)})
    plan = plan_sweep(layers, varied, command.seeds, command.out)
    print(f"Training {len(plan)} runs in {command.out}", file=sys.stderr)
    failed: list[Path] = []

    def note_failure(folder: Path, error: Exception) -> None:
        failed.append(folder)
        show_error(f"gaps sweep: {folder} failed", error)
        bar.advance()

    with ProgressBar("sweep", len(plan)) as bar:
        for folder in run_sweep(plan, command.workers, command.ray, note_failure):
            show(str(folder))
            bar.advance()
    if failed:
        raise InputError(f"{len(failed)} of {len(plan)} runs failed: {', '.join(map(str, failed))}")
