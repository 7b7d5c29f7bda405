"""`gaps tune`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gaps_env.checks import check_real

from .arguments import Workers, check_output_file, parse


@dataclass
class Tune:
    """Rebuild the search's score and its table of chances after a redeal, from training deals."""

    out: Path
    """Where to write them. Use the file with the agent search,tables=FILE."""
    scale: float = 1.0
    """Multiplies the amount of play."""
    workers: Workers = None


def run(args: Sequence[str]) -> None:
    command = parse(Tune, "tune", args)
    scale = check_real("scale", command.scale, 0.001, 10)
    check_output_file(command.out)
    from ..planning.search.tables import save_tables
    from ..planning.search.tuning import tune

    save_tables(tune(scale, command.workers), command.out)
