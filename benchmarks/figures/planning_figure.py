"""Wins against network evaluations, for `ppo` with beams of 1 to 256."""

from typing import Any

from charts import IMAGES, draw_results, in_words, win_chart

from gaps_agents import evaluate, load

GAMES_BY_WIDTH = {1: 1000, 4: 1000, 16: 2000, 64: 250, 256: 80}
SEARCH_GAMES = 200

if __name__ == "__main__":
    costs, results = [], []
    for width, games in GAMES_BY_WIDTH.items():
        agent: Any = load("ppo", beam=width)
        results.append(evaluate(agent, games, env="Gaps-v1"))
        costs.append(agent.evaluations / games)
        seconds = results[-1].cpu_seconds / games
        print(
            f"| {width} | {in_words(results[-1])} | {costs[-1]:,.0f} | {seconds:.3f} |", flush=True
        )
    search = evaluate(load("search"), SEARCH_GAMES, env="Gaps-v1")
    print("search:", in_words(search))

    figure, axes = win_chart(
        "Test deals of Gaps-v1, with 95% intervals",
        "network evaluations a game (labels: width)",
        xscale="log",
    )
    draw_results(axes, costs, results, "ppo with a beam")
    for width, cost, one in zip(GAMES_BY_WIDTH, costs, results, strict=True):
        axes.annotate(str(width), (cost, one.win_rate), (7, -12), textcoords="offset points")
    axes.axhline(search.win_rate, color="C1", label="search, with up to 5 million boards a round")
    axes.axhspan(*search.interval, color="C1", alpha=0.15, linewidth=0)
    axes.set_ylim(None, 1)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(IMAGES / "planning.png", dpi=110)
