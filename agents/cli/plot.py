"""`gaps plot`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import tyro

from gaps_env.extras import require_extra

from .arguments import PICTURES, check_output_file, parse


@dataclass
class Plot:
    """Draw the validation win rate of runs. Runs that differ only in their seed share a band."""

    runs: tyro.conf.Positional[tuple[Path, ...]]
    """Run folders, or folders of them."""
    out: Path = Path("curves.png")
    """The picture: .png, .svg or .pdf."""
    x: Literal["steps", "minutes"] = "steps"
    """What the horizontal axis counts."""
    title: str = ""
    """The heading of the picture."""


def run(args: Sequence[str]) -> None:
    command = parse(Plot, "plot", args)
    check_output_file(command.out, *PICTURES)
    require_extra("plot")
    from ..training.curves import plot_curves

    plot_curves(command.runs, command.x, command.title).savefig(command.out, dpi=130)
    print(command.out)
