"""Wins for a budget: the plots and the tables of results.md, from the JSON in `docs/data`.

Usage: scaling_figure.py [PART ...]. Parts that are named are first played anew, on one core.
"""

import json
import sys
import warnings
from typing import Any

from charts import IMAGES

import gaps_agents

DATA = IMAGES.parent / "data"
ENVS = ["GapsPuzzle-9-v0", "GapsPuzzle-13-v0", "Gaps-v1"]
GAMES, BEAMS, NODES = 500, [1, 4, 16, 64], [1000, 10_000, 100_000, 1_000_000]
PARTS: dict[str, tuple[list[str], dict[str, Any]]] = {
    "expert": (["expert"], {"beam": BEAMS}),
    "ppo": (["ppo"], {"beam": BEAMS}),
    "unguided": (["unguided"], {"beam": [*BEAMS, 256]}),
    "search": (["search", "search,score=false"], {"nodes": NODES}),
}


def play(part: str) -> None:
    agents, vary = PARTS[part]
    report = gaps_agents.benchmark(agents, GAMES, envs=ENVS, vary=vary)
    (DATA / f"{part}.json").write_text(json.dumps(report) + "\n")


def stored_methods() -> list[dict[str, Any]]:
    reports = [json.loads((DATA / f"{part}.json").read_text()) for part in PARTS]
    return [method for report in reports for method in report["methods"]]


def draw(methods: list[dict[str, Any]]) -> None:
    report = {"methods": methods, "envs": ENVS, "games": GAMES, "deals": "test"}
    for against in ("evaluations", "cpu-seconds"):
        with warnings.catch_warnings(action="ignore"):  # that `search` counts only nodes
            figure = gaps_agents.plot_benchmark(report, against)
        figure.savefig(IMAGES / f"wins-by-{against}.png", dpi=90)


def table(methods: list[dict[str, Any]]) -> str:
    def cell(result: dict[str, Any]) -> str:
        low, high = result["interval"]
        count = result["counters"].get("evaluations") or result["counters"]["nodes"]
        wins = f"{result['win_rate']:.0%} ({100 * low:.0f}-{100 * high:.0f})"
        return f"{wins}; {count:,.0f}; {1000 * result['cpu_seconds_per_game']:.0f} ms"

    rows = [["agent", *(f"`{env}`" for env in ENVS)], ["---"] * (1 + len(ENVS))]
    rows += [[f"`{one['name']}`", *map(cell, one["results"].values())] for one in methods]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    for part in sys.argv[1:]:
        play(part)
    draw(stored_methods())
    print(table(stored_methods()))
