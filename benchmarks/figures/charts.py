"""What the scripts that draw the pictures in `docs/images` share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gaps_agents import Results

IMAGES = Path(__file__).parents[2] / "docs" / "images"


def win_chart(title: str, along: str, **options: Any) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, xlabel=along, ylabel="wins", **options)
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    return figure, axes


def draw_results(
    axes: Axes, along: Sequence[float], results: Sequence[Results], label: str
) -> None:
    """Win rates with their 95% intervals."""
    rates, lows, highs = np.transpose([(one.win_rate, *one.interval) for one in results])
    axes.errorbar(along, rates, [rates - lows, highs - rates], marker="o", capsize=3, label=label)


def in_words(results: Results) -> str:
    low, high = results.interval
    return f"{results.win_rate:.1%} ({100 * low:.1f}-{high:.1%}) of {len(results.games):,}"
