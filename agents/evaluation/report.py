"""A comparison as data, in its two stored formats: by agent on one env, and by method on many."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np

from gaps_env.options import STEP_LIMIT
from gaps_env.puzzles import PUZZLES_PER_SET

from ..core.interface import offers_of
from ..core.methods import differences_of
from ..core.statistics import compare_methods, method_interval, paired_comparison, spread
from ..core.versions import versions
from .comparison import Comparison
from .results import Results, joined, wins_by_seed
from .savings import STANDARD_ENV, Ladder, is_enough, savings

EVALUATION = {"format": "gaps-evaluation", "version": 1}
BENCHMARK = {"format": "gaps-benchmark", "version": 1}

Report = dict[str, Any]


def evaluation_report(comparison: Comparison, deals: str) -> Report:
    """`deals` is what the user called them."""
    ((env, terms),) = comparison.terms.items()
    finished = {name: results for (name, _), results in comparison.results.items()}
    unfinished = [one.name for one in comparison.entrants if one.name not in finished]
    report: Report = EVALUATION | {
        "env": env,
        "rules": asdict(terms.setup.rules),
        "deals": deals,
        "first_deal": comparison.deals[env][0],
        "games": len(comparison.deals[env]),
        "seed": terms.seed,
        "max_steps": terms.setup.max_steps,
        "agents": [{"name": name} | _in_detail(one) for name, one in finished.items()],
        "pairs": [
            {"first": one, "second": other}
            | paired_comparison(finished[one].games["won"], finished[other].games["won"])
            for one, other in combinations(finished, 2)
        ],
        "seed_groups": [
            {"name": method, "runs": names} | spread([finished[name].win_rate for name in names])
            for method, names in comparison.methods.items()
            if len(names) > 1 and finished.keys() >= set(names)
        ],
        "runs": _runs_of(comparison),
    }
    return report | {"unfinished": unfinished} if unfinished else report


def benchmark_report(comparison: Comparison, varied: Collection[str] = ()) -> Report:
    env, terms = next(iter(comparison.terms.items()))
    methods = comparison.methods
    finished = {env: comparison.finished(env) for env in comparison.terms}
    ladders = comparison.ladders

    def cell(method: str, env: str) -> Report:
        if method in finished[env]:
            by_seed = finished[env][method]
            figures = {"status": "finished"} | _figures(by_seed)
            if is_enough(ladders.get(env, {}), by_seed):
                figures["saves"] = savings(ladders[env], by_seed)
            return figures
        for name in methods[method]:
            if (name, env) in comparison.refusals:
                return {"status": "cannot play", "reason": str(comparison.refusals[name, env])}
        return {"status": "unfinished"}

    report: Report = BENCHMARK | {
        "deals": terms.setup.deals,
        "games": len(comparison.deals[env]),
        "seed": terms.seed,
        "max_steps": terms.setup.max_steps,
        "envs": list(comparison.terms),
        "versions": versions(),
        "runs": _runs_of(comparison),
        "methods": [
            {
                "name": method,
                "curve": _curve_of(method, varied),
                "agents": names,
                "results": {env: cell(method, env) for env in comparison.terms},
            }
            for method, names in methods.items()
        ],
        "pairs": [
            {"env": env, "first": one, "second": other}
            | compare_methods(wins_by_seed(by_method[one]), wins_by_seed(by_method[other]))
            for one, other in combinations(methods, 2)
            for env, by_method in finished.items()
            if {one, other} <= by_method.keys()
        ],
    }
    if ladders:
        report["control"] = _control(ladders)
        report["departures"] = _departures(report)
    return report


def _control(ladders: Mapping[str, Ladder]) -> list[Report]:
    """Each width in the shape of a method."""
    return [
        {
            "name": f"unguided,beam={width}",
            "curve": "unguided",
            "agents": [f"unguided,beam={width}"],
            "results": {
                env: {"status": "finished"} | _figures([ladder[width]])
                for env, ladder in ladders.items()
                if width in ladder
            },
        }
        for width in max(ladders.values(), key=len)
    ]


def _departures(report: Report) -> list[str]:
    """From the standard setting."""
    standard = {"deals": "test", "games": PUZZLES_PER_SET, "seed": 0, "max_steps": STEP_LIMIT}
    return [
        *(f"{env}, not {STANDARD_ENV}" for env in report["envs"] if env != STANDARD_ENV),
        *(f"{key} {report[key]}, not {one}" for key, one in standard.items() if report[key] != one),
    ]


def _runs_of(comparison: Comparison) -> Report:
    """For each agent that is a run: the step of its weights, and what sets it apart."""
    offers = {one.name: offers_of(one.agent) for one in comparison.entrants}
    runs = {
        name: (one.settings, one.training)
        for name, one in offers.items()
        if one.settings and one.training
    }
    apart = dict(
        zip(runs, differences_of([settings for settings, _ in runs.values()]), strict=True)
    )
    return {
        name: {
            "steps": training.steps,
            "parents_steps": training.parents_steps,
            "differences": apart[name],
        }
        for name, (_, training) in runs.items()
    }


def _curve_of(method: str, varied: Collection[str]) -> str:
    """Its name without the option that sets its budget: one of ours, or the first varied number."""
    ours = ("beam", "nodes")
    for option in (*(one for one in ours if one in varied), *varied, *ours):
        if option != "seed" and re.search(rf",{option}=[\d.]+(,|$)", method):
            return re.sub(f",{option}=[^,]*", "", method)
    return method


def _figures(by_seed: Sequence[Results]) -> Report:
    whole = joined(by_seed)
    return {
        "wins": [results.wins for results in by_seed],
        "win_rate": whole.win_rate,
        "interval": list(method_interval(wins_by_seed(by_seed))),
        "truncations": int(whole.games["truncated"].sum()),
        "illegal_actions": int(whole.games["illegal_actions"].sum()),
        **whole.costs,
    }


def _in_detail(results: Results) -> Report:
    games = results.games
    winning_rounds = games["round"][games["won"]] - 1
    return _figures([results]) | {
        "games": len(games),
        "wins": results.wins,
        "wins_by_round": np.bincount(winning_rounds, minlength=results.rules.redeals + 1).tolist(),
        "mean_locked": float(games["locked"].mean()),
        "mean_steps": float(games["steps"].mean()),
    }
