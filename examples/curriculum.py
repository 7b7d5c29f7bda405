"""A curriculum of starts near the win, which Optuna tunes and prunes. It needs `optuna`.

Usage: curriculum.py [STEPS] [GAMES] [FOLDER]
It takes 2 minutes, and shows no gain. Of 2,000 test puzzles, the best curriculum wins 11.9%
(10.5-13.3%), and the control 11.2% (9.8-12.6%). Each is one seed.
"""

import sys
from typing import Any

import optuna

import gaps_agents

steps, games, folder = (*sys.argv[1:], *["300000", "2000", "runs/curriculum"][len(sys.argv) - 1 :])
# Only a win pays, and a beginner wins few of these puzzles.
settings: dict[str, Any] = {
    "env": "GapsPuzzle-9-v0",
    "reward": "sparse",
    "steps": steps,
    "envs": 128,
    "rollout_steps": 32,
    "batch_size": 512,
    "threads": 1,
    "validations": 4,
    "test_games": 0,
}
easy = {moves: gaps_agents.make_puzzles(300, ranks=9, moves=moves).cards for moves in (10, 25, 50)}


def objective(trial: optuna.Trial) -> float:
    starts = easy[trial.suggest_categorical("moves", list(easy))]
    switch = trial.suggest_float("switch", 0.1, 0.6)

    def on_update(run: Any) -> None:
        run.starts = starts if run.share_done < switch else None
        if "validation/win_rate" in run.metrics:  # which is always on whole deals
            trial.report(run.metrics["validation/win_rate"], len(run.curve))
            if trial.should_prune():
                run.stop()

    run = gaps_agents.train(
        f"{folder}/{trial.number}", resume=True, starts=starts, on_update=on_update, **settings
    )
    if run.share_done < 1:
        raise optuna.TrialPruned
    return run.best.win_rate


pruner = optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=3)
study = optuna.create_study(
    direction="maximize", sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner
)
study.optimize(objective, n_trials=6)
gaps_agents.train(f"{folder}/control", **settings)
for name, number in (
    (f"curriculum {study.best_params}", study.best_trial.number),
    ("control", "control"),
):
    results = gaps_agents.evaluate(gaps_agents.load(f"{folder}/{number}"), int(games))
    low, high = results.interval
    print(f"{name}: won {results.wins} of {games} ({low:.1%} to {high:.1%})")
