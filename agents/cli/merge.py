"""`gaps merge`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tyro

from .arguments import parse
from .comparing import Showing


@dataclass
class Merge(Showing):
    """Show the results of one or more benchmarks together, without playing again."""

    files: tyro.conf.Positional[tuple[Path, ...]]
    """Each holds what `gaps benchmark --json` printed."""


def run(args: Sequence[str]) -> None:
    command = parse(Merge, "merge", args)
    for path in command.files:
        command.check_outputs(files=path)
    from ..evaluation.merging import merge

    command.deliver(merge(command.files))
