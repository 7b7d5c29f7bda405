"""Several agents' results on the same deals, as JSON data, tables and CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np

from gaps_env import Rules
from gaps_env.ids import options_of

from ..core.statistics import paired_comparison, spread
from .results import OUTCOME, Results
from .terminal import MOST_PAIRS_SHOWN, as_text, defused, in_digits, in_seconds, make_table, waits

FORMAT, VERSION = "gaps-evaluation", 1


def make_report(
    results: Mapping[str, Results],
    *,
    deals: str,
    seed: int,
    max_steps: int,
    seed_groups: Mapping[str, Sequence[str]] | None = None,
    unfinished: Sequence[str] = (),
) -> dict[str, Any]:
    """`seed_groups` names each set of runs that differ in their training seed alone."""
    first = next(iter(results.values()))
    won = {name: one.games["won"] for name, one in results.items()}
    return {
        "format": FORMAT,
        "version": VERSION,
        "env": first.env,
        "rules": asdict(first.rules),
        "deals": deals,
        "first_deal": int(first.games["deal"][0]),
        "games": len(first.games),
        "seed": seed,
        "max_steps": max_steps,
        "agents": [{"name": name} | _summary(one) for name, one in results.items()],
        "pairs": [
            {"first": one, "second": other} | paired_comparison(won[one], won[other])
            for one, other in combinations(results, 2)
        ],
        "seed_groups": [
            {"name": label, "runs": list(names)}
            | spread([results[name].win_rate for name in names])
            for label, names in (seed_groups or {}).items()
            if results.keys() >= set(names)
        ],
        **({"unfinished": list(unfinished)} if unfinished else {}),
    }


def _summary(results: Results) -> dict[str, Any]:
    games, rounds = results.games, results.rules.redeals + 1
    return {
        "games": len(games),
        "wins": results.wins,
        "win_rate": results.win_rate,
        "interval": list(results.interval),
        "wins_by_round": np.bincount(games["round"][games["won"]] - 1, minlength=rounds).tolist(),
        "mean_locked": float(games["locked"].mean()),
        "mean_steps": float(games["steps"].mean()),
        "truncations": int(games["truncated"].sum()),
        "illegal_actions": int(games["illegal_actions"].sum()),
        **results.costs,
    }


def report_text(report: Mapping[str, Any]) -> str:
    variant = (
        Rules(**report["rules"]).differences(options_of(report["env"]).rules) or "standard rules"
    )
    rows = [
        (
            agent["name"],
            f"{agent['win_rate']:.2%}",
            "{:.2%}-{:.2%}".format(*agent["interval"]).replace("%-", "-"),
            "/".join(map(str, agent["wins_by_round"])),
            f"{agent['mean_locked']:.1f}",
            f"{agent['mean_steps']:.0f}",
            str(agent["truncations"]),
            str(agent["illegal_actions"]),
        )
        for agent in report["agents"]
    ]
    headers = ("agent", "wins", "95% interval", "by round", "locked", "steps", "trunc.", "illegal")
    blocks: list[Any] = [make_table(headers, rows)]
    if costs := [
        _costs_in_words(agent)
        for agent in report["agents"]
        if agent.get("counters") or waits(agent, agent["games"])
    ]:
        blocks.append("\n".join(costs))
    pairs = report["pairs"]
    if len(pairs) > MOST_PAIRS_SHOWN:
        blocks.append(f"These are the first agent's pairs; --json lists all {len(pairs)}.")
        pairs = pairs[: len(rows) - 1]
    if pairs:
        rows_of_pairs = [
            (
                f"{pair['first']} - {pair['second']}",
                f"{100 * pair['difference']:+.2f}",
                "{:+.2f} to {:+.2f}".format(*(100 * end for end in pair["interval"])),
                f"{pair['mcnemar_p']:.2g}" if pair["mcnemar_p"] >= 1e-9 else "<1e-9",
            )
            for pair in pairs
        ]
        blocks.append(make_table(("pair", "points", "95% interval", "McNemar p"), rows_of_pairs))
    if report["seed_groups"]:
        columns = ("mean", "std", "min", "max")
        rows_of_groups = [
            (group["name"], str(len(group["runs"])), *(f"{group[key]:.2%}" for key in columns))
            for group in report["seed_groups"]
        ]
        blocks.append(make_table(("settings", "training seeds", *columns), rows_of_groups))
    if "unfinished" in report:
        blocks.append(f"Not finished: {', '.join(report['unfinished'])}")
    title = f"{report['games']:,} {report['deals']} deals of {report['env']}, {variant}"
    return as_text(title, *blocks)


def _costs_in_words(agent: Mapping[str, Any]) -> str:
    costs = [f"{in_digits(mean)} {name}" for name, mean in agent["counters"].items()]
    if waits(agent, agent["games"]):
        costs.append(f"{in_seconds(agent['wall_seconds_per_game'])} of wall time")
    return f"{agent['name']} takes {' and '.join(costs)} a game."


def games_as_csv(results: Mapping[str, Results]) -> str:
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(["agent", *(OUTCOME.names or ()), "format_version"])
    for name, one in results.items():
        writer.writerows([defused(name), *map(int, game), VERSION] for game in one.games.tolist())
    return output.getvalue()
