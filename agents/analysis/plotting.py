"""The picture of why an agent loses."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..core.statistics import wilson_interval

_BINS = 6


def plot_mistakes(review: dict[str, Any], title: str) -> Figure:
    """`review` is from `review_games`."""
    figure = Figure(figsize=(5, 6), layout="constrained")
    figure.suptitle(title, parse_math=False)
    upper, lower = figure.subplots(2)
    _plot_losses(upper, review["losses"])
    _plot_fatal_moves(lower, review["choices_by_locked"])
    for axes in (upper, lower):
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _plot_losses(axes: Axes, losses: dict[str, int]) -> None:
    axes.bar_label(axes.barh(list(losses), list(losses.values())), padding=3)
    axes.invert_yaxis()
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(title="Losses by cause", xlabel="games", xlim=(0, 1.1 * max(1, *losses.values())))


def _plot_fatal_moves(axes: Axes, by_locked: list[dict[str, int]]) -> None:
    width = max((row["locked"] for row in by_locked), default=0) // _BINS + 1
    counts = np.zeros((_BINS, 2), int)
    for row in by_locked:
        counts[row["locked"] // width] += row["fatal"], row["fatal"] + row["kept"]
    for index, (fatal, choices) in enumerate(counts.tolist()):
        if choices:
            share, (low, high) = fatal / choices, wilson_interval(fatal, choices)
            span = f"{index * width}-{(index + 1) * width - 1}" if width > 1 else index
            error = [[max(share - low, 0)], [max(high - share, 0)]]
            axes.bar(f"{span}\n({choices:,})", share, yerr=error, color="C3", capsize=3)
    axes.yaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(title="Fatal moves (95% intervals)", ylim=(0, None))
    axes.set(xlabel="cards locked (real choices)")
