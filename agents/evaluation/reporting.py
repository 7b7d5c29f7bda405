"""From the games of a comparison to its report."""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from msgspec import UNSET

from ..core.interface import capabilities_of
from ..core.methods import differences_of
from ..core.naming import Spec
from ..core.statistics import compare_methods, method_interval, paired_comparison, spread
from ..core.versions import versions
from .comparison import Comparison
from .lineup import Contestant, control_spec
from .report import (
    CONTROL,
    CannotPlay,
    Finished,
    Method,
    Pair,
    Report,
    Result,
    RunNote,
    SeedGroup,
    Unfinished,
)
from .results import Results, joined, wins_by_seed
from .savings import is_enough, savings

_OUR_BUDGETS = ("beam", "nodes")


def benchmark_report(comparison: Comparison, varied: Collection[str] = ()) -> Report:
    """It has a row for each method. One of the `varied` options may set their budgets."""
    report = _report_of(comparison, comparison.methods, varied)
    ladders = comparison.ladders
    if ladders:
        report.control = [
            Method(
                name=str(control_spec(width)),
                curve=CONTROL,
                agents=[str(control_spec(width))],
                results={
                    env: _finished([ladders[env][width]])
                    for env in ladders
                    if width in ladders[env]
                },
            )
            for width in max(ladders.values(), key=len)
        ]
        if not all(result.saves for row in report.methods for result in row.finished.values()):
            report.unfinished = [*(report.unfinished or ()), "the control"]
    return report


def evaluation_report(comparison: Comparison, deals: str) -> Report:
    """It has a row for each agent on the one env. `deals` is what the user called them."""
    ((env, config),) = comparison.configs.items()
    alone = {c.name: [c._replace(method=c.spec)] for c in comparison.contestants}
    report = _report_of(comparison, alone)
    report.deals = deals
    report.rules = config.setup.rules
    report.first_deal = comparison.deals[env][0]
    report.seed_groups = []
    for name, seeds in comparison.methods.items():
        if len(seeds) > 1 and (by_seed := comparison.games_of(seeds, env)):
            rates = spread([results.win_rate for results in by_seed])
            report.seed_groups.append(SeedGroup(name, [seed.name for seed in seeds], **rates))
    return report


def _report_of(
    comparison: Comparison, rows: dict[str, list[Contestant]], varied: Collection[str] = ()
) -> Report:
    envs = list(comparison.configs)
    config = comparison.configs[envs[0]]
    methods = []
    for name, seeds in rows.items():
        first = seeds[0]
        beam = first.spec.options.get("beam")
        methods.append(
            Method(
                name=name,
                curve=first.marked(_without_budget(first.method, varied)),
                agents=[seed.name for seed in seeds],
                control=str(control_spec(beam)) if beam else UNSET,
                results={env: _result_of(comparison, seeds, env) for env in envs},
            )
        )
    wins = {
        (name, env): wins_by_seed(by_seed)
        for name in rows
        for env in envs
        if (by_seed := comparison.games_of(rows[name], env))
    }
    return Report(
        deals=str(config.setup.deals),
        games=len(comparison.deals[envs[0]]),
        seed=config.seed,
        max_steps=config.setup.max_steps,
        envs=envs,
        versions=versions(),
        runs=_notes_on_runs(comparison.contestants),
        methods=methods,
        pairs=[
            Pair(env, first, second, **_compared(wins[first, env], wins[second, env]))
            for first, second in combinations(rows, 2)
            for env in envs
            if (first, env) in wins and (second, env) in wins
        ],
        unfinished=[row.name for row in methods if Unfinished() in row.results.values()] or UNSET,
    )


def _compared(first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    are_single = len(first) == len(second) == 1
    return paired_comparison(first[0], second[0]) if are_single else compare_methods(first, second)


def _result_of(comparison: Comparison, seeds: Sequence[Contestant], env: str) -> Result:
    by_seed = comparison.games_of(seeds, env)
    if not by_seed:
        refusals = (comparison.refusals.get((seed.name, env)) for seed in seeds)
        refusal = next(filter(None, refusals), None)
        return CannotPlay(str(refusal)) if refusal else Unfinished()
    result = _finished(by_seed)
    ladder = comparison.ladders.get(env, {})
    if is_enough(ladder, by_seed):
        result.saves = savings(ladder, by_seed)
        is_on_cpu = all(seed.spec.texts.get("device", "cpu") == "cpu" for seed in seeds)
        # On a busy machine the control waits too, and CPU time is still a fair measure.
        waits_more = _busy_share(joined(by_seed)) < min(map(_busy_share, ladder.values())) / 1.5
        if not is_on_cpu or (waits_more and result.has_hidden_time(len(by_seed[0].games))):
            result.saves.cpu_seconds = result.saves.intervals.cpu_seconds = None
    return result


def _busy_share(results: Results) -> float:
    return results.cpu_seconds / max(results.wall_seconds, 1e-9)


def _finished(by_seed: Sequence[Results]) -> Finished:
    whole = joined(by_seed)
    games = whole.games
    winning_rounds = games["round"][games["won"]] - 1
    return Finished(
        wins=[results.wins for results in by_seed],
        win_rate=whole.win_rate,
        interval=method_interval(wins_by_seed(by_seed)),
        truncations=int(games["truncated"].sum()),
        illegal_actions=int(games["illegal_actions"].sum()),
        wins_by_round=np.bincount(winning_rounds, minlength=whole.rules.redeals + 1).tolist(),
        mean_locked=float(games["locked"].mean()),
        mean_steps=float(games["steps"].mean()),
        **whole.costs,
    )


def _notes_on_runs(contestants: Sequence[Contestant]) -> dict[str, RunNote]:
    runs = [
        (contestant.name, known.settings, known.training)
        for contestant in contestants
        if (known := capabilities_of(contestant.agent)).settings and known.training
    ]
    differences = differences_of([settings for _, settings, _ in runs])
    return {
        name: RunNote(training.steps, training.parents_steps, own)
        for (name, _, training), own in zip(runs, differences, strict=True)
    }


def _without_budget(method: Spec, varied: Collection[str]) -> Spec:
    """Its budget is a number: one of ours that was varied, any that was, or else one of ours."""
    ours_varied = [option for option in _OUR_BUDGETS if option in varied]
    for option in (*ours_varied, *varied, *_OUR_BUDGETS):
        value = method.options.get(option)
        if option != "seed" and isinstance(value, int | float) and not isinstance(value, bool):
            return method.without(option)
    return method
