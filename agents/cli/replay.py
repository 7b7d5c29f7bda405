"""`gaps replay`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tyro

from gaps_env.checks import InputError, check_real
from gaps_env.extras import require_extra

from .arguments import check_output_file, parse


@dataclass
class Replay:
    """Step through a game record in a window, or make a GIF of it."""

    record: tyro.conf.Positional[Path]
    """A record, from gaps play or from gaps evaluate --save-lost."""
    gif: Path | None = None
    """Write this file, and open no window."""
    fps: float = 4.0
    """Moves a second."""


def run(args: Sequence[str]) -> None:
    command = parse(Replay, "replay", args)
    fps = check_real("fps", command.fps, 0.1, 50)
    if command.gif is not None and command.gif.suffix.lower() != ".gif":
        raise InputError(f"--gif takes a name that ends in .gif, not {command.gif}")
    require_extra("render")
    from gaps_env import load_record
    from gaps_env.rendering import write_gif

    from ..ui.window.replay import ReplayWindow

    game = load_record(command.record)
    if command.gif is None:
        ReplayWindow(game, fps).run()
    else:
        check_output_file(command.gif)
        write_gif(game, command.gif, fps)
        print(f"{game}\nWrote {command.gif}")
