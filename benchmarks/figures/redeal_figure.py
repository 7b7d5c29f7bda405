"""The chance to win the round after a redeal, from the search's table."""

import numpy as np
from charts import DPI, IMAGES
from matplotlib.figure import Figure

from gaps_agents.planning.search.tables import shipped_tables


def redeal_chances() -> Figure:
    figure = Figure(figsize=(5, 9.6), layout="constrained")
    by_runs = shipped_tables().chances[::-1, ::-1, ::-1, ::-1]
    up, along = np.indices((13, 13))
    panels = {
        ("two rows", "the other two rows"): by_runs[along, along, up, up],
        ("three rows", "the fourth row"): by_runs[along, along, along, up],
    }
    for axes, (labels, chances) in zip(figure.subplots(2), panels.items(), strict=True):
        axes.imshow(chances, origin="lower", vmin=0, vmax=1, cmap="viridis")
        for (y, x), chance in np.ndenumerate(chances):
            ink = "black" if chance > 0.6 else "white"
            axes.text(x, y, f"{100 * chance:.0f}", ha="center", va="center", size=10, color=ink)
        axes.set(xlabel=f"locked cards in each of {labels[0]}", ylabel=f"in {labels[1]}")
        axes.set(xticks=range(13), yticks=range(13))
    figure.suptitle("Chance (%) that a beam of width 300\nwins the round after a redeal")
    return figure


if __name__ == "__main__":
    redeal_chances().savefig(IMAGES / "redeal-chances.png", dpi=DPI)
