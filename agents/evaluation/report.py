"""A comparison as data, in its two stored formats: by agent on one env, and by method on many."""

import re
from collections.abc import Collection, Sequence
from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np

from ..core.interface import offers_of
from ..core.run_folder import describe_settings, group_by_seed
from ..core.statistics import compare_methods, method_interval, paired_comparison, spread
from ..core.versions import versions
from .comparison import Comparison
from .results import Results, joined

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
    finished = {
        (method, env): [comparison.results[name, env] for name in names]
        for method, names in methods.items()
        for env in comparison.terms
        if all((name, env) in comparison.results for name in names)
    }

    def cell(method: str, env: str) -> Report:
        if (method, env) in finished:
            return {"status": "finished"} | _figures(finished[method, env])
        for name in methods[method]:
            if (name, env) in comparison.refusals:
                return {"status": "cannot play", "reason": str(comparison.refusals[name, env])}
        return {"status": "unfinished"}

    return BENCHMARK | {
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
            | compare_methods(_won(finished[one, env]), _won(finished[other, env]))
            for one, other in combinations(methods, 2)
            for env in comparison.terms
            if {(one, env), (other, env)} <= finished.keys()
        ],
    }


def _runs_of(comparison: Comparison) -> Report:
    """For each agent that is a run: the step of its weights, and what sets it apart."""
    offers = {one.name: offers_of(one.agent) for one in comparison.entrants}
    runs = {
        name: (one.settings, one.training)
        for name, one in offers.items()
        if one.settings and one.training
    }
    kinds = group_by_seed((name, settings) for name, (settings, _) in runs.items())
    apart = {name: describe_settings(kind, list(kinds)) for kind in kinds for name in kinds[kind]}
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


def _won(by_seed: Sequence[Results]) -> np.ndarray:
    return np.stack([results.games["won"] for results in by_seed])


def _figures(by_seed: Sequence[Results]) -> Report:
    whole = joined(by_seed)
    return {
        "wins": [results.wins for results in by_seed],
        "win_rate": whole.win_rate,
        "interval": list(method_interval(_won(by_seed))),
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
