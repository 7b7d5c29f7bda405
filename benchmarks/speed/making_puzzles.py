"""The time and the memory of `make_puzzles`, at 1,000 puzzles of 7 ranks and at ten times that."""

import time
import tracemalloc

from timers import Report

from gaps_agents import make_puzzles


def seconds_for(count: int) -> float:
    started = time.process_time()
    make_puzzles(count, ranks=7)
    return time.process_time() - started


def peak_bytes_for(count: int) -> float:
    tracemalloc.start()
    make_puzzles(count, ranks=7)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


if __name__ == "__main__":
    report = Report()
    make_puzzles(1)  # compiles
    few, many = seconds_for(1000), seconds_for(10_000)
    report.row("CPU seconds for 1,000 puzzles", few, "", most=5)
    report.row("time of a puzzle, 10,000 / 1,000", many / few / 10, f"{many:.0f} s", most=1.2)
    few, many = peak_bytes_for(1000), peak_bytes_for(10_000)
    details = f"{few / 1e6:.0f} and {many / 1e6:.0f} MB"
    report.row("peak memory, 10,000 / 1,000", many / few, details, most=10)
