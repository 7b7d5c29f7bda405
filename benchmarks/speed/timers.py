"""What the speed tests share. It uses only names that the last release has."""

import platform
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median
from typing import Any

import gymnasium as gym
import numpy as np

import gaps_env  # noqa: F401

Timer = Callable[[], float]  # runs once, and returns steps a second


def choose(space: Any, info: dict[str, Any], rng: np.random.Generator) -> Any:
    """Random legal actions for a Gaps env, or random ones for CartPole."""
    if "action_mask" in info:
        masks = info["action_mask"]
        return ((rng.random(masks.shape, np.float32) + 1e-6) * masks).argmax(-1)
    return rng.integers(2, size=space.shape)


def single_timer(env_id: str, steps: int = 30_000, **keywords: Any) -> Timer:
    """Actions are chosen in a first pass. The timed passes replay them, resets included."""
    env, rng, actions = gym.make(env_id, **keywords), np.random.default_rng(0), []
    info = env.reset(seed=0)[1]
    for _ in range(steps):
        actions.append(int(choose(env.action_space, info, rng)))
        *_, terminated, truncated, info = env.step(actions[-1])
        if terminated or truncated:
            info = env.reset()[1]

    def run() -> float:
        env.reset(seed=0)
        started = time.perf_counter()
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps / (time.perf_counter() - started)

    return run


def record_actions(envs: gym.vector.VectorEnv, steps: int) -> list[np.ndarray]:
    rng, actions = np.random.default_rng(0), []
    info = envs.reset(seed=0)[1]
    for _ in range(steps):
        actions.append(choose(envs.action_space, info, rng))
        info = envs.step(actions[-1])[4]
    return actions


def vector_timer(envs: gym.vector.VectorEnv, actions: list[np.ndarray]) -> Timer:
    def run() -> float:
        envs.reset(seed=0)
        started = time.perf_counter()
        for batch in actions:
            envs.step(batch)
        return envs.num_envs * len(actions) / (time.perf_counter() - started)

    return run


def take_turns(timers: Mapping[Any, Timer], rounds: int = 7) -> dict[Any, float]:
    """Median speeds. The timers alternate, so that a busy moment slows them all alike."""
    speeds = [{name: timer() for name, timer in timers.items()} for _ in range(rounds)]
    return {name: median(one[name] for one in speeds) for name in timers}


class Report:
    """Prints Markdown rows. A missed goal is shown, and fails nothing."""

    def __init__(self) -> None:
        cpu_info = Path("/proc/cpuinfo")
        lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
        names = [line.split(": ")[1] for line in lines if line.startswith("model name")]
        print(
            f"{names[0] if names else platform.processor()}, Python {platform.python_version()}\n"
        )
        print("| measure | result | goal | details |\n| --- | --- | --- | --- |")

    def row(
        self, name: str, value: float, details: str, least: float = 0, most: float = np.inf
    ) -> None:
        goal = f"at least {least:g}" if least else f"at most {most:g}" if most < np.inf else ""
        is_met = least <= value <= most
        print(
            f"| {name} | {value:.2f} | {goal}{': missed' * (not is_met)} | {details} |", flush=True
        )

    def ratio(self, name: str, ours: float, theirs: float, least: float = 0) -> None:
        self.row(name, ours / theirs, f"{ours:,.0f} against {theirs:,.0f} steps/s", least)
