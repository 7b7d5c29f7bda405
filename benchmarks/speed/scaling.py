"""Cost and memory from 1,000 to 100,000 envs, and over 100 million steps."""

import resource
import tracemalloc

import gymnasium as gym
from timers import Report, record_actions, take_turns, vector_timer

SIZES = (1000, 10_000, 100_000)


def bytes_per_env(size: int, observation: str) -> float:
    tracemalloc.start()
    record_actions(gym.make_vec("Gaps-v0", num_envs=size, observation=observation), 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / size


def growth_over_a_long_run() -> float:
    """Peak resident memory after 100 million steps, against that after the first million."""
    envs = gym.make_vec("Gaps-v0", num_envs=1000, observation="cards")
    million_steps = vector_timer(envs, record_actions(envs, 1000))
    peaks = []
    for _ in range(100):
        million_steps()
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    return peaks[-1] / peaks[0]


def main() -> None:
    report = Report()
    report.row(
        "peak memory, 100 million steps / 1 million", growth_over_a_long_run(), "", most=1.02
    )
    for kind in ("cards", "planes"):
        all_envs = {size: gym.make_vec("Gaps-v0", size, observation=kind) for size in SIZES}
        timers = {n: vector_timer(envs, record_actions(envs, 150)) for n, envs in all_envs.items()}
        speed = take_turns(timers, rounds=3)
        costs = ", ".join(f"{1e9 / speed[size]:.0f}" for size in SIZES)
        ratio = speed[SIZES[0]] / speed[SIZES[-1]]
        report.row(
            f"`{kind}`: cost of a step, 100,000 envs / 1,000", ratio, f"{costs} ns", most=1.5
        )
        memory = [bytes_per_env(size, kind) for size in SIZES]
        sizes = ", ".join(f"{one:,.0f}" for one in memory)
        ratio = memory[-1] / memory[0]
        report.row(f"`{kind}`: memory of an env, likewise", ratio, f"{sizes} bytes", most=1.1)


if __name__ == "__main__":
    main()
