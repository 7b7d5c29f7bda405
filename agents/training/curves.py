"""Learning curves."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gaps_env import InputError, Rules
from gaps_env.ids import options_of

from ..core import run_folder
from ..core.legends import add_legend_below
from ..core.methods import pool_seeds
from ..core.naming import drawable
from ..evaluation.lineup import baselines_for
from ..evaluation.playing import evaluate

_LONGEST_LABEL = 36
_LONGEST_IN_TWO_COLUMNS = 24


def plot_curves(paths: Sequence[Path], x: str = "steps", title: str = "") -> Figure:
    """The mean over seeds, in a band from the worst seed to the best, above the baselines."""
    folders = [folder for path in paths for folder in run_folder.runs_in(path) or [path]]
    if not folders:
        raise InputError("name at least one run's folder")
    methods = pool_seeds([(folder, run_folder.settings_of(folder)) for folder in folders])
    figure = Figure(figsize=(5, 3.4), layout="constrained")
    axes = figure.subplots()
    lines, labels = [], []
    colour_of_game: dict[tuple[str, Rules], Any] = {}
    for method in methods:
        settings = method.settings
        curves = [_points(folder, x) for folder in method.paths]
        end = min(along[-1] for along, _ in curves)
        grid = np.unique(np.concatenate([along[along <= end] for along, _ in curves]))
        rates = np.array([np.interp(grid, *curve) for curve in curves])
        lines += axes.plot(grid, rates.mean(0), linewidth=2, marker="o" if len(grid) == 1 else "")
        colour = lines[-1].get_color()
        axes.fill_between(grid, rates.min(0), rates.max(0), color=colour, alpha=0.2, linewidth=0)
        colour_of_game.setdefault((settings.env, settings.rules), colour)
        label = method.name
        if settings.held_out_sets:
            label = f"(trained on {' and '.join(settings.held_out_sets)} deals) {label}"
        labels.append(f"{label} ({len(curves)} seeds)" if len(curves) > 1 else label)

    games = max(method.settings.validation_games for method in methods)
    for (env, rules), colour in colour_of_game.items():
        variant = f", {rules.differences(Rules()) or env}"[:_LONGEST_LABEL]
        if len(colour_of_game) == 1:
            variant, colour = "", "0.4"
        own = [m.settings for m in methods if (m.settings.env, m.settings.rules) == (env, rules)]
        baselines = {b.name: b.agent for settings in own for b in baselines_for(settings.beam)}
        for name in sorted(baselines):
            dashes = {"greedy": "--", "random": ":"}.get(name, "-.")
            deals = (options_of(env, rules=rules, deals="validation").numbers or [])[:games]
            rate = evaluate(baselines[name], env=env, deals=deals, rules=rules).win_rate
            lines.append(axes.axhline(rate, color=colour, linestyle=dashes, linewidth=1))
            labels.append(name + variant)

    columns = 2 if max(map(len, labels)) <= _LONGEST_IN_TWO_COLUMNS else 1
    add_legend_below(
        figure, lines, [textwrap.fill(drawable(label), 50) for label in labels], columns
    )
    axes.set_title(drawable(title), parse_math=False)
    axes.set_xlabel("million decisions" if x == "steps" else "minutes")
    axes.set_ylabel("wins on validation deals")
    axes.set_xlim(left=0)
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    return figure


def _points(folder: Path, x: str) -> tuple[np.ndarray, np.ndarray]:
    curve = run_folder.curve_of(folder)
    if not curve:
        raise InputError(f"{folder} has no measurements yet")
    along = [point.steps / 1e6 if x == "steps" else point.seconds / 60 for point in curve]
    return np.array(along), np.array([point.win_rate for point in curve])
