"""The learning curves of the three networks against CPU time. Usage: network_figure.py [FOLDER]"""

import sys
import time
from pathlib import Path
from typing import Any

from figures import IMAGES, win_chart

from gaps_agents import train
from gaps_agents.training.trainer import Run

RUNS: dict[str, dict[str, Any]] = {
    "chains: features that look ahead": {"network": "chains", "minutes": 5},
    "grid: the planes, and their wiring": {"network": "grid", "minutes": 5},
    "mlp: the planes": {"network": "mlp", "minutes": 5},
}


def curve(folder: Path, settings: dict[str, Any]) -> tuple[list[float], list[float]]:
    """CPU minutes, and the wins on validation deals by then."""
    started, minutes = time.process_time(), [0.0]

    def note_time(run: Run) -> None:
        if len(run.curve) > len(minutes):
            minutes.append((time.process_time() - started) / 60)

    run = train(folder / settings["network"], on_update=note_time, **settings)
    assert run.report is not None
    result = run.report["agents"][0]
    print(settings, f"{run.steps:,} steps, {minutes[-1]:.1f} CPU minutes:", result, flush=True)
    return minutes, [point.win_rate for point in run.curve]


if __name__ == "__main__":
    figure, axes = win_chart("PPO from scratch, on validation deals", "CPU minutes")
    for label, settings in RUNS.items():
        axes.plot(*curve(Path(*sys.argv[1:2] or ["runs/networks"]), settings), ".-", label=label)
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.legend(frameon=False, loc="center right")
    figure.savefig(IMAGES / "networks.png", dpi=110)
