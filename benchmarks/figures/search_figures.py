"""Draw the search's two pictures in `docs/images`. The first takes several minutes."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gaps_agents import evaluate, load
from gaps_agents.search.tables import shipped_tables

IMAGES = Path(__file__).parents[2] / "docs" / "images"
BUDGETS, GAMES = (3000, 30_000, 300_000, 1_500_000, 5_000_000), 1000


def thinking_time() -> Figure:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes, points = figure.subplots(), []
    evaluate(load("search", nodes=100), 1)  # compiles, so that no budget pays for that
    for nodes in BUDGETS:
        results = evaluate(load("search", nodes=nodes), GAMES)
        seconds, (low, high) = results.cpu_seconds / GAMES, results.interval
        print(f"| {nodes:,} | {seconds:.3f} | {results.win_rate:.1%} | {low:.1%} to {high:.1%} |")
        points.append((seconds, results.win_rate, low, high))
        axes.annotate(f"{nodes:,}", points[-1][:2], (4, -16), textcoords="offset points", size=8)
    times, rates, lows, highs = np.transpose(points)
    axes.errorbar(times, rates, [rates - lows, highs - rates], marker="o", capsize=3)
    axes.set(xscale="log", xlabel="CPU seconds a game (labels: nodes a round)", ylabel="wins")
    axes.set(ylim=(None, 1), title=f"The search agent on {GAMES:,} test deals, with 95% intervals")
    axes.margins(x=0.16, y=0.08)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.2)
    return figure


def redeal_chances() -> Figure:
    figure = Figure(figsize=(11, 5.2), layout="constrained")
    by_runs = shipped_tables().chances[::-1, ::-1, ::-1, ::-1]
    up, along = np.indices((13, 13))
    panels = {
        ("two runs", "the other two runs"): by_runs[along, along, up, up],
        ("three runs", "the fourth run"): by_runs[along, along, along, up],
    }
    for axes, (labels, chances) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        axes.imshow(chances, origin="lower", vmin=0, vmax=1, cmap="viridis")
        for (y, x), chance in np.ndenumerate(chances):
            ink = "black" if chance > 0.6 else "white"
            axes.text(x, y, f"{100 * chance:.0f}", ha="center", va="center", size=8, color=ink)
        axes.set(xlabel=f"length of {labels[0]}", ylabel=f"length of {labels[1]}")
        axes.set(xticks=range(13), yticks=range(13))
    figure.suptitle("Chance (%) that a beam of width 2,000 wins the round after a redeal")
    return figure


if __name__ == "__main__":
    redeal_chances().savefig(IMAGES / "redeal-chances.png", dpi=100)
    thinking_time().savefig(IMAGES / "thinking-time.png", dpi=110)
