"""Seconds from the start of Python to the first step, and to `--help`."""

import os
import subprocess
import sys
import tempfile
import time
from statistics import median

from timers import Report

FIRST_STEP = "import gymnasium as g; e = g.make('gaps_env:Gaps-v0'); e.reset(); e.step(0)"


def seconds(*arguments: str, runs: int = 1) -> float:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return median(times)


def main() -> None:
    report = Report()
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        report.row("first step, cold", seconds("-c", FIRST_STEP), "seconds", most=20)
        report.row("first step, warm", seconds("-c", FIRST_STEP, runs=5), "seconds", most=2)
    for command in ([], ["train"], ["evaluate"]):
        taken = seconds("-m", "gaps_agents", *command, "--help", runs=7)
        report.row(f"`{' '.join(['gaps', *command])} --help`", taken, "seconds", most=0.5)


if __name__ == "__main__":
    main()
