"""Training steps a second, beside the last release. A result of 2 is twice as fast."""

import json
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from side_by_side import Row, main
from timers import Timer
from torch import Tensor, nn

import gaps_agents
from gaps_env import Rules

ENDLESS: dict[str, Any] = {"steps": 10**12, "validation_games": 1, "checkpoint_seconds": 1e9}


class Transformer(nn.Module):
    """A network as a user would write it, with a token for each cell."""

    observation = "planes"

    def __init__(self, rules: Rules, width: int = 32) -> None:
        super().__init__()
        self.embed = nn.Linear(19, width)
        self.places = nn.Embedding(4 * rules.ranks, width)
        self.block = nn.TransformerEncoderLayer(width, 2, 2 * width, 0, batch_first=True)
        self.head = nn.Linear(4 * rules.ranks * width, rules.num_actions + 1)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        cells = self.embed(planes.flatten(2).mT.float()) + self.places.weight
        outputs = self.head(self.block(cells).flatten(1))
        return outputs[:, 1:], outputs[:, 0]


def start_command(folder: Path, steps: int, *flags: str) -> subprocess.Popen[bytes]:
    line = f"-m gaps_agents train --steps {steps} --validations 1 --validation-games 1"
    command = [sys.executable, *line.split(), "--test-games", "0", "--out", str(folder), *flags]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def command_timer(steps: int, *flags: str, at_once: int = 1) -> Timer:
    """Times `gaps train` by its own clock, which leaves out the start. Of several, the slowest."""

    def run() -> float:
        with tempfile.TemporaryDirectory() as scratch:
            folders = [Path(scratch, str(number)) for number in range(at_once)]
            processes = [start_command(folder, steps, *flags) for folder in folders]
            assert {process.wait() for process in processes} == {0}
            curves = [json.loads((folder / "curve.json").read_text()) for folder in folders]
        ends = [curve["points"][-1] for curve in curves]
        return float(min(end["steps"] / end["seconds"] for end in ends))

    return run


def two_processes_timer() -> Timer:
    """In 0.4.0, each thread was a process."""
    has_flag = hasattr(gaps_agents.PPO.Settings, "processes")
    return command_timer(600_000, "--processes" if has_flag else "--threads", "2")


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
            gaps_agents.train(out, on_update=wait_for_a_turn, **ENDLESS | settings)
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


PLAIN = "--network", f"{__file__}:Transformer", "--envs", "256", "--batch-size", "512"
ROWS = [
    Row("the default run", partial(command_timer, 600_000), 0.8, 60),
    Row("a user's plain torch network", partial(command_timer, 30_000, *PLAIN), 1, 60),
    Row("`graph`", partial(command_timer, 150_000, "--network", "graph"), 2, 60),
    Row("two processes", two_processes_timer, 0.9, 60),
]

if __name__ == "__main__":
    main(ROWS)
