"""Wins on training deals and on test deals, against the number of training deals."""

import tempfile

from gaps_agents import Results, evaluate, train

FIRST, COUNTS = 2**32, (16, 128, 1024, 8192)


def cells_of(results: Results) -> str:
    low, high = results.interval
    return f"{results.win_rate:.1%} | {100 * low:.1f}-{high:.1%}"


if __name__ == "__main__":
    for count in COUNTS:
        deals = range(FIRST, FIRST + count)
        with tempfile.TemporaryDirectory() as folder:
            # With one validation, the policy is that of the last step.
            run = train(
                folder, deals=deals, steps=1_000_000, validations=1, test_games=0, threads=1
            )
            agent = run.agent()
        seen = evaluate(agent, env="Gaps-v1", deals=deals)
        unseen = evaluate(agent, 10_000, env="Gaps-v1")
        print(f"| {count:,} | {cells_of(seen)} | {cells_of(unseen)} |", flush=True)
