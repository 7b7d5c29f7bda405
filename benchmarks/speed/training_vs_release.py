"""Training steps a second, beside the last release. A result of 2 is twice as fast."""

import tempfile
import threading
import time
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from side_by_side import Row, main
from timers import Timer

import gaps_agents

# Each side takes its own defaults, whose networks, rollouts and minibatches are equally large.
COMMON: dict[str, Any] = {"device": "cpu"}
ENDLESS: dict[str, Any] = {"steps": 10**12, "validation_games": 1, "checkpoint_seconds": 1e9}


def run_timer(**settings: Any) -> Timer:
    """Times each update of a real run, which waits in `on_update` for its next turn."""
    turns: SimpleQueue[None] = SimpleQueue()
    ends: SimpleQueue[Any] = SimpleQueue()
    scratch = tempfile.TemporaryDirectory()

    def wait_for_a_turn(run: Any) -> None:
        ends.put(run.settings.rollout_size)
        turns.get()

    def train() -> None:
        try:
            out = Path(scratch.name, "run")
            gaps_agents.train(out, on_update=wait_for_a_turn, **COMMON | ENDLESS | settings)
        except Exception as error:
            ends.put(error)

    def update() -> float:
        started = time.perf_counter()
        turns.put(None)
        if isinstance(steps := ends.get(), Exception):
            raise steps
        return float(steps / (time.perf_counter() - started))

    threading.Thread(target=train, daemon=True).start()
    if isinstance(first := ends.get(), Exception):
        raise first
    return update


ROWS = [
    Row("the default run, on two cores", partial(run_timer, threads=2), 0.75, 30),
]

if __name__ == "__main__":
    main(ROWS)
