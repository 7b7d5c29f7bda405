"""The studies of expert.md: training time, the two teachers, a larger board, and fewer wires.

Usage: expert_figures.py FOLDER, which keeps the runs. They take 20 minutes of one core.
"""

import sys
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from charts import IMAGES, win_chart

from gaps_agents import evaluate, load, train
from gaps_agents.networks.graph import GraphNetwork
from gaps_agents.networks.storage import SHIPPED
from gaps_agents.networks.wires.graph_kernel import FIRST_ROWS
from gaps_agents.networks.wires.layout import WANTED
from gaps_agents.training.curves import plot_curves

SMALL, FULL = "GapsPuzzle-9-v0", "GapsPuzzle-13-v0"
SEEDS, GAMES, WIDTHS = range(3), 1000, (1, 4, 16)
BUDGET: dict[str, Any] = {"minutes": 1.5, "threads": 1, "validations": 6, "test_games": 0}
CUT = {"mixes": np.s_[:, WANTED:], "facts": np.s_[FIRST_ROWS[4] : FIRST_ROWS[6]]}


class FourWires(GraphNetwork):
    """Only left, right, successor and predecessor, and no count along the other wires."""

    def __getattr__(self, name: str) -> Any:
        weights: Any = super().__getattr__(name)
        if name in CUT:
            weights = weights.clone()
            weights[CUT[name]] = 0
        return weights


ARMS: dict[str, dict[str, Any]] = {
    "the defaults": {"env": SMALL},
    "--teacher search": {"env": SMALL, "teacher": "search"},
    "four wires": {"env": SMALL, "network": FourWires},
    "trained on 13 ranks": {"env": FULL},
}


@cache
def runs_of(arm: str) -> list[Path]:
    folders = [Path(sys.argv[1], f"{arm.split()[-1]}-{seed}") for seed in SEEDS]
    for seed, folder in enumerate(folders):
        train(folder, algorithm="expert", seed=seed, **BUDGET | ARMS[arm])
    return folders


@cache
def win_rates(arm: str, env: str, width: int) -> list[float]:
    if arm == "unguided":
        agents = [load(arm, beam=width)]
    else:
        agents = [load(run, beam=width, network=ARMS[arm].get("network")) for run in runs_of(arm)]
    return [evaluate(agent, GAMES, env=env).win_rate for agent in agents]


def draw_transfer() -> None:
    title = f"{GAMES:,} test deals of {FULL}, with the range over seeds"
    figure, axes = win_chart(title, "width of the beam", xscale="log")
    for arm in ("the defaults", "trained on 13 ranks", "unguided"):
        rates = np.array([win_rates(arm, FULL, width) for width in WIDTHS])
        label = arm.replace("the defaults", "trained on 9 ranks")
        axes.plot(WIDTHS, rates.mean(1), marker="o", label=label)
        axes.fill_between(WIDTHS, rates.min(1), rates.max(1), alpha=0.2)
    axes.set_xticks(WIDTHS, map(str, WIDTHS))
    axes.minorticks_off()
    axes.legend(frameon=False)
    figure.savefig(IMAGES / "transfer.png", dpi=90)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "these weights were trained with")
    for arm in (*ARMS, "unguided"):
        cells = (win_rates(arm, *game) for game in ((SMALL, 4), (FULL, 16)))
        rates = (", ".join(f"{rate:.1%}" for rate in cell) for cell in cells)
        print(f"| {arm} | {' | '.join(rates)} |", flush=True)
    draw_transfer()
    teachers = runs_of("the defaults") + runs_of("--teacher search")
    for name, runs, title in (
        ("teachers", teachers, f"{SMALL}, with a beam of 4"),
        ("expert-training", [SHIPPED / "expert"], "Gaps-v1, with a beam of 4"),
    ):
        plot_curves(runs, "minutes", title).savefig(IMAGES / f"{name}.png", dpi=90)
