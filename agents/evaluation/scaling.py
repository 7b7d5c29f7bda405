"""A benchmark's wins against their cost."""

import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gaps_env.checks import InputError
from gaps_env.extras import require_extra

from ..core.interface import offers_of
from ..core.legends import add_legend_below
from ..core.naming import drawable
from .lineup import Entrant

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TIMES = {"seconds": "wall_seconds_per_game", "cpu-seconds": "cpu_seconds_per_game"}
_PANELS_A_ROW, _MARKERS = 3, "osD^vP"

Points = list[tuple[float, float, float, float]]  # a cost, a win rate and its interval


def plot_benchmark(report: Mapping[str, Any], against: str = "evaluations") -> "Figure":
    """Wins against a cost, with a curve for each agent and a panel for each env.

    `report` is from `benchmark`. `against` is `seconds`, `cpu-seconds`, or any counter's name.
    Agents that have none of that cost are left out, with a warning.
    """
    require_extra("plot")
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    curves, left_out = _curves(report, against)
    envs = report["envs"]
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
                if name.split(" (")[0] == "unguided":  # a merged report adds whose it is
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
        axes.set_ylabel("wins" * (number % columns == 1 % columns))
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
    labels = [textwrap.fill(drawable(name), 24) for name in handles]
    note = f"Left out, as they count no {against}: {', '.join(left_out)}"
    if left_out:
        warnings.warn(note, stacklevel=2)
    title = textwrap.fill(drawable(note), 50 * columns, max_lines=3) if left_out else None
    figure.suptitle(f"{report['games']:,} {report['deals']} deals, with 95% intervals")
    figure.set_size_inches(3.6 * columns + 1.2, 3.4 * rows + 0.3)
    add_legend_below(figure, [*handles.values()], labels, columns + 1, title)
    return figure


def known_cost(against: str, entrants: Sequence[Entrant]) -> str:
    """Refuse, before any game, a cost that no agent will have. Tables call evaluations `evals`."""
    counters = [offers_of(one.agent).counters for one in entrants]
    known = [*_TIMES, *dict.fromkeys(name for own in counters for name in own or ()), "boards"]
    if against not in known and against == "evals":
        return known_cost("evaluations", entrants)
    if against not in known and {} not in counters:  # an empty one may yet count anything
        raise InputError(f"no agent counts {against}; plot against {' or '.join(map(str, known))}")
    return against


def _curves(
    report: Mapping[str, Any], against: str
) -> tuple[dict[str, dict[str, Points]], list[str]]:
    """The points of each curve by env, and the curves that have none."""
    curves: dict[str, dict[str, Points]] = {}
    known = dict.fromkeys(_TIMES)
    own = {method["name"] for method in report["methods"]}
    control = [one for one in report.get("control", ()) if one["name"] not in own]
    for method in (*report["methods"], *control):
        by_env = curves.setdefault(method.get("curve", method["name"]), {})
        for env, result in method["results"].items():
            costs = result.get("counters", {}) | {k: result.get(v, 0) for k, v in _TIMES.items()}
            known |= dict.fromkeys(costs)
            if costs.get(against, 0) > 0:
                by_env.setdefault(env, []).append(
                    (costs[against], result["win_rate"], *result["interval"])
                )
    if not any(curves.values()):
        raise InputError(f"no agent counts {against}; plot against {' or '.join(known)}")
    return {k: v for k, v in curves.items() if v}, [name for name in curves if not curves[name]]
