"""Stepping, solving and starting, beside the last release. A result of 2 is twice as fast."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
from side_by_side import Row, main
from startup import FIRST_STEP
from timers import Timer, record_actions, single_timer, vector_timer

import gaps_agents
import gaps_env

HARD_DEAL, NODES = 1_000_028, 500_000


def batch_timer(envs: int, steps: int, env_id: str = "Gaps-v0", **keywords: Any) -> Timer:
    batch = gym.make_vec(env_id, envs, **keywords)
    return vector_timer(batch, record_actions(batch, steps))


def sampling_timer(envs: int = 1024, steps: int = 20) -> Timer:
    """The loop of the docs. The release takes masks only as a tuple, so both sides get one."""
    batch = gym.make_vec("Gaps-v1", envs)

    def run() -> float:
        info = batch.reset(seed=0)[1]
        started = time.process_time()
        for _ in range(steps):
            info = batch.step(batch.action_space.sample(mask=tuple(info["action_mask"])))[4]
        return envs * steps / (time.process_time() - started)

    return run


def own_reward(step: Any) -> Any:
    return step.rewards


class FirstLegal:
    def reset(self, seed: int | None = None) -> None:
        pass

    def act(self, game: gaps_env.Game) -> int:
        return game.legal_actions()[0]


def call_timer(call: Callable[[], object]) -> Timer:
    def run() -> float:
        started = time.process_time()
        call()
        return 1 / (time.process_time() - started)

    return run


def evaluation_timer(games: int = 30) -> Timer:
    return call_timer(partial(gaps_agents.evaluate, FirstLegal(), games))


def starts_timer(boards: int = 100_000) -> Timer:
    starts = gaps_env.Simulator().deal(range(boards))
    return call_timer(lambda: gym.make("Gaps-v1", starts=starts).reset(seed=0))


def making_timer(envs: int = 10_000) -> Timer:
    return call_timer(lambda: gym.make_vec("Gaps-v1", envs).reset(seed=0))


def dealing_timer(deals: int = 50_000) -> Timer:
    return call_timer(partial(gaps_env.Simulator().deal, range(deals)))


def listing_timer(deals: int = 50_000) -> Timer:
    return call_timer(partial(gym.make, "Gaps-v1", deals=list(range(deals))))


def reading_timer(boards: int = 100) -> Timer:
    texts = [gaps_env.Game.deal(deal).to_text() for deal in range(boards)]
    return call_timer(lambda: list(map(gaps_env.Game.from_text, texts)))


def solver_timer() -> Timer:
    def run() -> float:
        started = time.perf_counter()
        result = gaps_agents.solve(gaps_env.Game.deal(HARD_DEAL), nodes=NODES)
        return result.nodes / (time.perf_counter() - started)

    return run


def start_timer(*arguments: str, is_cold: bool = False) -> Timer:
    def run() -> float:
        with tempfile.TemporaryDirectory() as empty:
            env = os.environ | ({"NUMBA_CACHE_DIR": empty} if is_cold else {})
            started = time.perf_counter()
            subprocess.run([sys.executable, *arguments], env=env, check=True, capture_output=True)
            return 1 / (time.perf_counter() - started)

    return run


ROWS = [
    Row("one env", partial(single_timer, "Gaps-v0", 3000)),
    Row("1,024 envs, `planes`", partial(batch_timer, 1024, 300)),
    Row("1,024 envs, `cards`", partial(batch_timer, 1024, 300, observation="cards")),
    Row("1,024 envs, `features`", partial(batch_timer, 1024, 100, "GapsFeatures-v0")),
    Row("16,384 envs, `planes`, 2 threads", partial(batch_timer, 16_384, 50, threads=2)),
    Row(
        "16,384 envs, `cards`, 2 threads",
        partial(batch_timer, 16_384, 50, observation="cards", threads=2),
    ),
    Row("1,024 envs, with `action_space.sample`", sampling_timer, 15),
    Row("one env, a reward function", partial(single_timer, "Gaps-v1", 3000, reward=own_reward), 2),
    Row("`evaluate` of a trivial agent", evaluation_timer, 2),
    Row("`gym.make` with 100,000 `starts`", starts_timer),
    Row("`gym.make` with 50,000 listed deals", listing_timer, seconds=3),
    Row("`gym.make_vec` of 10,000 envs, and a reset", making_timer, seconds=3),
    Row("`Simulator.deal` of 50,000 deals", dealing_timer, seconds=3),
    Row("`Game.from_text`", reading_timer, seconds=3),
    Row("the solver's nodes", solver_timer),
    Row("first step, cold", partial(start_timer, "-c", FIRST_STEP, is_cold=True)),
    Row("first step, warm", partial(start_timer, "-c", FIRST_STEP)),
    Row("`gaps train --help`", partial(start_timer, "-m", "gaps_agents", "train", "--help")),
]

if __name__ == "__main__":
    main(ROWS)
