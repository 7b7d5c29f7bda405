"""The legend of a plot."""

from collections.abc import Sequence
from typing import Any


def add_legend_below(
    figure: Any, lines: Sequence[Any], labels: Sequence[str], columns: int, title: str | None = None
) -> None:
    """The figure grows to hold it, and stays narrow enough for a phone or a paper's column."""
    legend = figure.legend(
        lines, labels, loc="outside lower center", ncols=columns, title=title, frameon=False
    )
    for text in (*legend.get_texts(), legend.get_title()):
        text.set_parse_math(False)
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)
