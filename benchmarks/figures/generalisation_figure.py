"""Wins on training deals and on test deals, against the number of training deals."""

import tempfile

from charts import IMAGES, draw_results, in_words, win_chart

from gaps_agents import evaluate, train

FIRST, COUNTS = 2**32, (16, 128, 1024, 8192)

if __name__ == "__main__":
    seen, unseen = [], []
    for count in COUNTS:
        deals = range(FIRST, FIRST + count)
        with tempfile.TemporaryDirectory() as folder:
            # With one validation, the policy is that of the last step.
            run = train(
                folder, deals=deals, steps=1_000_000, validations=1, test_games=0, threads=1
            )
            agent = run.agent()
        seen.append(evaluate(agent, env="Gaps-v1", deals=deals))
        unseen.append(evaluate(agent, 10_000, env="Gaps-v1"))
        print(f"| {count:,} | {in_words(seen[-1])} | {in_words(unseen[-1])} |", flush=True)
    figure, axes = win_chart(
        "A million steps of PPO, with 95% intervals", "training deals", xscale="log"
    )
    draw_results(axes, COUNTS, seen, "on its training deals")
    draw_results(axes, COUNTS, unseen, "on 10,000 test deals")
    axes.set_xticks(COUNTS, [f"{count:,}" for count in COUNTS])
    axes.minorticks_off()
    axes.set_ylim(0, 1.02)
    axes.legend(frameon=False)
    figure.savefig(IMAGES / "generalisation.png", dpi=110)
