"""A benchmark's wins against their cost."""

import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gaps_env import InputError
from gaps_env.extras import require_extra

from ..core.interface import capabilities_of
from ..core.legends import add_legend_below
from ..core.naming import drawable
from .lineup import Contestant
from .report import CONTROL, Report, read_report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TIMES = ("seconds", "cpu-seconds")
_PANELS_A_ROW, _MARKERS = 3, "osD^vP"

Points = list[tuple[float, float, float, float]]  # a cost, a win rate and its interval


def plot_benchmark(report: Mapping[str, Any], against: str = "evaluations") -> "Figure":
    """Draw wins against a cost, with a curve for each agent and a panel for each env.

    It needs the `plot` extra.

    Args:
        report: What `benchmark` or `merge_benchmarks` returned.
        against: The cost, which is `"seconds"`, `"cpu-seconds"` or a counter's name. Agents that
            have none of it are left out, with a warning.

    Returns:
        A Matplotlib figure, which its `savefig` writes to a file.
    """
    return plot_report(read_report(report, "the report"), against)


def plot_report(report: Report, against: str) -> "Figure":
    require_extra("plot")
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    curves, left_out = _curves(report, against)
    envs = report.envs
    controls = {CONTROL, *(row.curve for row in report.control or ())}
    columns, rows = min(len(envs), _PANELS_A_ROW), math.ceil(len(envs) / _PANELS_A_ROW)
    figure = Figure(layout="constrained")
    handles: dict[str, Any] = {}
    for number, env in enumerate(envs, 1):
        axes = figure.add_subplot(rows, columns, number, title=env, xscale="log", ylim=(0, 1.02))
        for index, (name, by_env) in enumerate(curves.items()):
            if env in by_env:
                costs, rates, lows, highs = np.transpose(sorted(by_env[env]))
                errors = np.clip([rates - lows, highs - rates], 0, None)
                look: dict[str, Any] = {
                    "color": f"C{index % 10}",
                    "marker": _MARKERS[index % len(_MARKERS)],
                }
                if name in controls:
                    look |= {"color": "0.25", "linestyle": "--"}
                handles[name] = axes.errorbar(costs, rates, errors, capsize=2, ms=4, **look)
        least, most = axes.get_xlim()
        if most < 300 * least:  # powers of ten alone would be too few
            axes.xaxis.set_major_locator(
                LogLocator(subs=(1, 3) if most > 15 * least else (1, 2, 3, 5))
            )
            axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")  # or they would stand one over another
        axes.set_xlabel(f"{against.replace('cpu-', 'CPU ')} a game", parse_math=False)
        if (number - 1) % columns == 0:
            axes.set_ylabel("wins")
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
    labels = [textwrap.fill(drawable(name), 24) for name in handles]
    note = f"Left out, as they count no {against}: {', '.join(left_out)}"
    if left_out:
        warnings.warn(note, stacklevel=2)
    title = textwrap.fill(drawable(note), 50 * columns, max_lines=3) if left_out else None
    figure.suptitle(f"{report.games:,} {report.deals} deals, with 95% intervals")
    figure.set_size_inches(3.6 * columns + 1.2, 3.4 * rows + 0.3)
    add_legend_below(figure, [*handles.values()], labels, columns + 1, title)
    return figure


def known_cost(against: str, contestants: Sequence[Contestant]) -> str:
    """Refuse, before any game, a cost that no agent will have. Tables call evaluations `evals`."""
    counters = [capabilities_of(contestant.agent).counters for contestant in contestants]
    known = [*_TIMES, *dict.fromkeys(name for own in counters for name in own or ()), "boards"]
    if against not in known and against == "evals":
        return known_cost("evaluations", contestants)
    if against not in known and {} not in counters:  # an empty one may yet count anything
        raise InputError(f"no agent counts {against}; plot against {' or '.join(map(str, known))}")
    return against


def _curves(report: Report, against: str) -> tuple[dict[str, dict[str, Points]], list[str]]:
    """The points of each curve by env, and the curves that have none."""
    curves: dict[str, dict[str, Points]] = {}
    known = dict.fromkeys(_TIMES)
    own = {method.name for method in report.methods}
    control = [row for row in report.control or () if row.name not in own]
    for method in (*report.methods, *control):
        by_env = curves.setdefault(method.curve, {})
        for env, result in method.finished.items():
            times = result.wall_seconds_per_game or 0, result.cpu_seconds_per_game
            costs = result.counters | dict(zip(_TIMES, times, strict=True))
            known |= dict.fromkeys(costs)
            if costs.get(against, 0) > 0:
                by_env.setdefault(env, []).append(
                    (costs[against], result.win_rate, *result.interval)
                )
    if not any(curves.values()):
        raise InputError(f"no agent counts {against}; plot against {' or '.join(known)}")
    return {k: v for k, v in curves.items() if v}, [name for name in curves if not curves[name]]
