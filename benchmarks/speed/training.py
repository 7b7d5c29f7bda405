"""Training: what a second core, a second run and a reward function cost or gain, and memory."""

import subprocess
import sys
import tempfile
from typing import Any

import numpy as np
from timers import Report, take_turns
from training_vs_release import command_timer, run_timer

import gaps_agents
from gaps_env import Step

STEPS = 600_000


class WithReplayBuffer(gaps_agents.PPO):
    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self.buffer = np.ones(10**9, np.uint8)

    def state_dict(self) -> dict[str, Any]:
        return {"buffer": self.buffer}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.buffer[:] = state["buffer"]


def cheap_reward(step: Step) -> np.ndarray:
    gaps = step.next_cards[:, :-1] == 48
    return step.rewards - 0.001 * (gaps[:, 1:] & gaps[:, :-1]).sum(1)


def peak_gigabytes(*flags: str) -> float:
    """Of `gaps train` with these flags, on Linux."""
    program = "import resource, sys; from gaps_agents.cli import main; assert not main()"
    program += "; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    command = [sys.executable, "-c", program, "train", *flags]
    return int(subprocess.check_output(command, stderr=subprocess.DEVNULL).split()[-1]) * 1024 / 1e9


def main() -> None:
    report = Report()
    timers = {
        "default": command_timer(STEPS),
        "one thread": command_timer(STEPS, "--threads", "1"),
        "two at once": command_timer(STEPS, at_once=2),
    }
    speed = take_turns(timers, rounds=3)
    report.ratio("the default run / one thread", speed["default"], speed["one thread"])
    report.ratio("one of two runs at once / alone", speed["two at once"], speed["default"], 0.4)
    with tempfile.TemporaryDirectory() as folder:
        peak = peak_gigabytes("--out", f"{folder}/default", "--steps", str(STEPS))
        report.row("peak memory, in GB", peak, "", most=2)
        own = "--algorithm", f"{__file__}:WithReplayBuffer"
        peak = peak_gigabytes("--out", f"{folder}/buffer", "--steps", "1", *own)
        report.row("the same with a replay buffer of 1 GB", peak, "", most=2.5)
        peak = peak_gigabytes("--resume", f"{folder}/buffer", "--steps", "20000", *own)
        report.row("the same on a resume", peak, "", most=2.5)
    rewards = {"function": cheap_reward, "named": "locked"}
    timers = {name: run_timer(reward=rewards[name]) for name in rewards}
    by_reward = take_turns(timers, rounds=30)
    report.ratio(
        "a cheap reward function / `locked`", by_reward["function"], by_reward["named"], 0.9
    )


if __name__ == "__main__":
    main()
