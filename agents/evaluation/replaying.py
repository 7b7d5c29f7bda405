"""Doing more work on the games of an evaluation."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from gaps_env import Game, Rules
from gaps_env.checks import InputError
from gaps_env.ids import options_of

from ..jobs.running import run_jobs
from .playing import Results

Result = TypeVar("Result")


def for_each_game(
    work: Callable[[Game], Result],
    results: Results,
    workers: int | None = 1,
    ray: str | None = None,
    on_progress: Callable[[int], None] = lambda done: None,
) -> list[Result]:
    """`work` on each game, played to its last action, in the order of the deals."""
    if results.actions is None:
        raise InputError("these results hold no actions; evaluate with keep_actions=True")
    jobs, finished = list(zip(results.games["deal"].tolist(), results.actions, strict=True)), {}
    replay = partial(_replay, work, results.rules, options_of(results.env).stop_loops)
    for index, result in run_jobs(replay, jobs, workers=workers, ray=ray):
        finished[index] = result
        on_progress(1)
    return [finished[index] for index in range(len(jobs))]


def _replay(
    work: Callable[[Game], Result], rules: Rules, stop_loops: bool, job: tuple[int, list[int]]
) -> Result:
    game = Game.deal(job[0], rules, stop_loops=stop_loops)
    for action in job[1]:
        game.play(action)
    return work(game)
