"""Does `ppo-attention` gain from thinking longer? It prints wins against ticks, and draws them."""

import warnings

import numpy as np
from charts import DPI, IMAGES
from matplotlib.figure import Figure

from gaps_agents import evaluate, load

TICKS, TRAINED_TICKS = (1, 2, 3, 4, 6, 8, 12, 24), 6
GAMES = 2000
ENVS = {
    "Gaps-v1": "the full game, which it learned",
    "GapsPuzzle-7-v0": "7-rank puzzle, which it learned",
    "GapsPuzzle-9-v0": "9-rank puzzle",
    "GapsPuzzle-13-v0": "13-rank puzzle",
}

if __name__ == "__main__":
    warnings.filterwarnings("ignore", "these weights were trained with")
    figure = Figure(figsize=(5, 3.9), layout="constrained")
    axes = figure.subplots()
    for env, label in ENVS.items():
        agents = [load("ppo-attention", **{"network.ticks": ticks}) for ticks in TICKS]
        results = [evaluate(agent, GAMES, env=env) for agent in agents]
        print(f"| {env} | " + " | ".join(f"{row.win_rate:.1%}" for row in results) + " |")
        rates = 100 * np.array([row.win_rate for row in results])
        lows, highs = 100 * np.transpose([row.interval for row in results])
        errors = np.clip([rates - lows, highs - rates], 0, None)
        axes.errorbar(TICKS, rates, errors, marker="o", ms=4, capsize=2, label=label)
    axes.axvline(TRAINED_TICKS, color="0.4", linestyle=":", label="ticks in training")
    axes.set(xscale="log", xlabel="ticks in play", ylabel="wins", ylim=(0, None))
    axes.set_title(f"{GAMES:,} test deals, with 95% intervals")
    axes.set_xticks(TICKS, map(str, TICKS))
    axes.minorticks_off()
    axes.yaxis.set_major_formatter("{x:g}%")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize="small")
    figure.savefig(IMAGES / "ticks.png", dpi=DPI)
