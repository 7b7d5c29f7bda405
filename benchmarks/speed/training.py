"""Training steps a second: on two cores against one, and with a reward function against none."""

import os
import re
from pathlib import Path

import numpy as np
from timers import Report, take_turns
from training_vs_release import run_timer

from gaps_env import Step


def cheap_reward(step: Step) -> np.ndarray:
    gaps = step.next_cards[:, :-1] == 48
    return step.rewards - 0.001 * (gaps[:, 1:] & gaps[:, :-1]).sum(1)


def peak_gigabytes(process: str) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    assert found is not None
    return int(found[1]) * 1024 / 1e9


def main() -> None:
    report = Report()
    speed = take_turns({n: run_timer(threads=n) for n in (1, 2)}, rounds=25)
    report.ratio("`chains`: 2 cores / 1", speed[2], speed[1], 1.7)
    tasks = Path(f"/proc/{os.getpid()}/task").glob("*/children")
    workers = [process for task in tasks for process in task.read_text().split()]
    report.row("peak memory, in GB", sum(map(peak_gigabytes, ["self", *workers])), "", most=2)
    rewards = {"function": cheap_reward, "named": "locked"}
    timers = {name: run_timer(threads=2, reward=rewards[name]) for name in rewards}
    by_reward = take_turns(timers, rounds=50)
    report.ratio(
        "a cheap reward function / `locked`", by_reward["function"], by_reward["named"], 0.9
    )


if __name__ == "__main__":
    main()
