"""What `gaps evaluate` and `gaps benchmark` share."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import tyro

from gaps_env.options import STEP_LIMIT

from .arguments import RayAddress, Switch, Workers
from .streams import prints_to_stderr

if TYPE_CHECKING:
    from ..evaluation.comparison import Comparison
    from ..evaluation.journal import Journal


@dataclass
class Comparing:
    agents: tyro.conf.Positional[tuple[str, ...]] = ("greedy", "random")
    """random, greedy, ppo, ppo-grid, expert, puzzle-guide, unguided, guided, search, solver, a
    run's or a sweep's folder, or module:Class. Options follow a comma: expert,beam=16 or
    guided,by=mine.py:f."""
    seed: int = 0
    """For the agents' own randomness."""
    max_steps: int = STEP_LIMIT
    """A longer game is truncated, and counts as lost."""
    json: Switch = False
    """Print JSON in place of the tables."""
    out: Path | None = None
    """Keep every game in this file, so that a later command plays only what the file lacks."""
    batch_size: int | None = None
    """Games in one job. It does not change the results."""
    workers: Workers = None
    ray: RayAddress = None

    def play(
        self, comparison: "Comparison", journal: "Journal", *outputs: Callable[[], None]
    ) -> None:
        """However the play ends, and whichever output fails, the others show what has finished."""
        from .progress import ProgressBar

        with journal, ExitStack() as at_the_end:
            try:
                with prints_to_stderr(), ProgressBar("playing", comparison.total_games or 1) as bar:
                    how = {"batch_size": self.batch_size, "workers": self.workers, "ray": self.ray}
                    comparison.play(journal, bar.advance, **how)
            finally:
                if comparison.results or not comparison.total_games:
                    for output in reversed(outputs):
                        at_the_end.callback(output)
