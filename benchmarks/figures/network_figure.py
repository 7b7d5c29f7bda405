"""The learning curves of the three networks against CPU time. Usage: network_figure.py [FOLDER]"""

import sys
import time
from pathlib import Path
from typing import Any

from charts import IMAGES, win_chart

from gaps_agents import train
from gaps_agents.evaluation.statistics import wilson_interval
from gaps_agents.run_folder import Measurement

RUNS: dict[str, dict[str, Any]] = {
    "chains: features that look ahead": {"network": "chains", "minutes": 5},
    "grid: the planes, and their wiring": {"network": "grid", "minutes": 5},
    "mlp: the planes": {"network": "mlp", "minutes": 5},
}


def trained(folder: Path, settings: dict[str, Any]) -> tuple[list[Measurement], float]:
    """The learning curve, and the CPU minutes of the training."""
    times = [time.process_time()]
    run = train(folder, on_update=lambda _: times.append(time.process_time()), **settings)
    assert run.report is not None
    minutes, result = (times[-1] - times[0]) / 60, run.report["agents"][0]
    print(settings, f"{run.steps:,} steps, {minutes:.1f} CPU minutes:", result, flush=True)
    return run.curve, minutes


def draw(curves: dict[str, tuple[list[Measurement], float]]) -> None:
    figure, axes = win_chart("PPO from scratch: validation deals, with 95% bands", "CPU minutes")
    for label, (curve, total) in curves.items():
        minutes = [total * point.seconds / curve[-1].seconds for point in curve]
        axes.plot(minutes, [point.win_rate for point in curve], ".-", label=label)
        low, high = zip(*(wilson_interval(one.wins, one.games) for one in curve), strict=True)
        axes.fill_between(minutes, low, high, alpha=0.15, linewidth=0)
    axes.set(xlim=(0, None), ylim=(0, None))
    figure.legend(frameon=False, loc="outside lower center", ncols=3, fontsize=9)
    figure.savefig(IMAGES / "networks.png", dpi=110)


if __name__ == "__main__":
    folder = Path(*sys.argv[1:2] or ["runs/networks"])
    draw({label: trained(folder / one["network"], one) for label, one in RUNS.items()})
