"""Steps a second under legal random play, as ratios within one run."""

import functools
import multiprocessing
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import gymnasium as gym
import numpy as np
from timers import Report, Timer, record_actions, single_timer, take_turns, vector_timer

from gaps_env import Rules

sys.path.append(str(Path(__file__).parents[2] / "tests"))
import oracle


def plain_python() -> float:
    rules, rng, steps, started = Rules(), random.Random(0), 0, time.perf_counter()
    for deal in range(30):
        board, left = oracle.first_layout(deal, rules), rules.redeals
        while legal := oracle.legal_actions(board, left, rules):
            action, steps = rng.choice(legal), steps + 1
            if action == rules.redeal_action:
                left -= 1
                board = oracle.numbered_redeal(board, rules, deal, rules.redeals - left)
            else:
                board = oracle.after(board, oracle.fills(board, rules)[action])
    return steps / (time.perf_counter() - started)


def floor_timer(envs: gym.vector.VectorEnv) -> Timer:
    """Only allocate and fill arrays like those that a step returns."""
    *arrays, info = envs.step(np.zeros(envs.num_envs, np.int64))
    outputs = [(array.shape, array.dtype) for array in (*arrays, *info.values())]

    def run() -> float:
        started = time.perf_counter()
        for _ in range(1000):
            for shape, dtype in outputs:
                np.empty(shape, dtype).fill(1)
        return 1000 * envs.num_envs / (time.perf_counter() - started)

    return run


@functools.cache
def large_batch(observation: str, threads: int) -> tuple[gym.vector.VectorEnv, Timer]:
    envs = gym.make_vec("Gaps-v0", num_envs=16_384, observation=observation, threads=threads)
    return envs, vector_timer(envs, record_actions(envs, 200))


def time_large_batch(observation: str, threads: int) -> float:
    return large_batch(observation, threads)[1]()


def compare_threads(report: Report, observation: str) -> None:
    """Two processes that share nothing show how much the machine's second core can give."""
    one, two = (functools.partial(time_large_batch, observation, threads) for threads in (1, 2))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:

        def two_processes() -> float:
            other = pool.submit(one)
            return one() + other.result()

        two_processes()
        speeds = take_turns({1: one, 2: two, "apart": two_processes}, rounds=11)
    actions = np.zeros(16_384, np.int64)
    alone, shared = (large_batch(observation, threads)[0].step(actions) for threads in (1, 2))
    np.testing.assert_equal(alone, shared)
    report.ratio(f"16,384 envs, `{observation}`: 2 threads / 1", speeds[2], speeds[1], 1.6)
    report.ratio("the machine's limit: 2 such processes / 1", speeds["apart"], speeds[1])


def main() -> None:
    report = Report()
    timers = {"one": single_timer("Gaps-v0"), "one cart": single_timer("CartPole-v1")}
    carts = gym.make_vec("CartPole-v1", num_envs=1024, vectorization_mode="vector_entry_point")
    timers["carts"], timers["plain"] = (
        vector_timer(carts, record_actions(carts, 1000)),
        plain_python,
    )
    for kind in ("planes", "cards"):
        envs = gym.make_vec("Gaps-v0", num_envs=1024, observation=kind)
        timers[kind] = vector_timer(envs, record_actions(envs, 1000))
        timers[f"{kind} floor"] = floor_timer(envs)
        guarded = gym.make_vec("Gaps-v1", num_envs=1024, observation=kind)
        timers[f"{kind} v1"] = vector_timer(guarded, record_actions(guarded, 1000))
    features = gym.make_vec("GapsFeatures-v0", num_envs=1024)
    timers["features"] = vector_timer(features, record_actions(features, 300))
    timers["one v1"] = single_timer("Gaps-v1")
    speed = take_turns(timers)
    report.ratio("one env / CartPole", speed["one"], speed["one cart"], 1.0)
    report.ratio(
        "1,024 envs, `planes` / CartPole's vector env", speed["planes"], speed["carts"], 0.5
    )
    report.ratio("1,024 envs, `cards` / the same", speed["cards"], speed["carts"], 1.0)
    report.ratio("1,024 envs, `features` / the same", speed["features"], speed["carts"], 0.05)
    for kind in ("one", "planes", "cards"):
        name = "one env" if kind == "one" else f"1,024 envs, `{kind}`"
        report.ratio(f"{name}: `Gaps-v1` / `Gaps-v0`", speed[f"{kind} v1"], speed[kind], 0.9)
    for kind in ("planes", "cards"):
        compare_threads(report, kind)
    report.ratio("one env / plain-Python rules", speed["one"], speed["plain"])
    report.ratio("1,024 envs, `cards` / plain-Python rules", speed["cards"], speed["plain"])
    for kind in ("planes", "cards"):
        report.ratio(f"1,024 envs, `{kind}` / its floor", speed[kind], speed[f"{kind} floor"])


if __name__ == "__main__":
    main()
