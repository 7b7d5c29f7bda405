"""`gaps benchmark` for the quick shipped agents, and the stock learners, which it trains first.

Usage: leaderboard.py [FILE], where FILE keeps the shipped agents' games.
"""

import runpy
import sys
from pathlib import Path

from gaps_agents import as_agent, benchmark
from gaps_agents.core.interface import Agent
from gaps_agents.evaluation.tables import benchmark_sheet

EXAMPLES = Path(__file__).parents[2] / "examples"
SHIPPED = ("search", "ppo", "ppo-grid", "greedy", "random")
GAMES = 500
STOCK = {"MaskablePPO": "features_maskable_ppo", "PPO": "features_ppo", "DQN": "features_dqn"}


def trained_by(example: str) -> Agent:
    return as_agent(runpy.run_path(f"{EXAMPLES / example}.py")["model"], "GapsFeatures-v0")


if __name__ == "__main__":
    out = sys.argv.pop() if sys.argv[1:] else None  # the examples read the arguments too
    methods: dict[str, Agent | str] = {name: name for name in SHIPPED}
    methods |= {f"stock {name}": trained_by(example) for name, example in STOCK.items()}
    print(benchmark_sheet(benchmark(methods, GAMES, out=out, workers=None)).as_markdown())
