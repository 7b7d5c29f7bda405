"""This checkout's speed beside an earlier commit's, taking turns. Usage: engine_vs_release.py COMMIT"""

import functools
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import quantiles

import gymnasium as gym
from startup import FIRST_STEP
from timers import Report, Timer, record_actions, single_timer, vector_timer

import gaps_agents
import gaps_env

ROOT = Path(__file__).resolve().parents[2]
SECONDS_A_ROW, FEWEST_TURNS = 20, 3  # many short turns see through a busy host best
LEAST_SPEED = 0.9
HARD_DEAL, NODES = 1_000_028, 500_000


def batch_timer(envs: int, steps: int, observation: str, threads: int = 1) -> Timer:
    batch = gym.make_vec("Gaps-v0", num_envs=envs, observation=observation, threads=threads)
    return vector_timer(batch, record_actions(batch, steps))


def solver_timer() -> Timer:
    def run() -> float:
        started = time.perf_counter()
        result = gaps_agents.solve(gaps_env.Game.deal(HARD_DEAL), nodes=NODES)
        return result.nodes / (time.perf_counter() - started)

    return run


def training_timer() -> Timer:
    import torch

    torch.set_num_threads(1)
    model = gaps_agents.load_model("ppo", device="cpu")

    def run() -> float:
        started = time.perf_counter()
        model.learn(1, reset_num_timesteps=False)  # one rollout and its update
        return model.n_steps * model.n_envs / (time.perf_counter() - started)

    return run


# These use only names that every release has.
SPEEDS = {
    "one env": lambda: single_timer("Gaps-v0", 3000),
    "1,024 envs, `planes`": lambda: batch_timer(1024, 300, "planes"),
    "1,024 envs, `cards`": lambda: batch_timer(1024, 300, "cards"),
    "16,384 envs, `planes`, 2 threads": lambda: batch_timer(16_384, 50, "planes", 2),
    "16,384 envs, `cards`, 2 threads": lambda: batch_timer(16_384, 50, "cards", 2),
    "the solver's nodes": solver_timer,
    "training `ppo`": training_timer,
}
STARTS = {
    "first step, cold": ["-c", FIRST_STEP],
    "first step, warm": ["-c", FIRST_STEP],
    "`gaps train --help`": ["-m", "gaps_agents", "train", "--help"],
}


@functools.cache
def timer_for(name: str) -> Timer:
    return SPEEDS[name]()


def speed_in(folder: Path, name: str) -> float:
    for package in (gaps_env, gaps_agents):
        assert Path(str(package.__file__)).is_relative_to(folder), package
    return timer_for(name)()


def worker_in(folder: Path) -> ProcessPoolExecutor:
    """A process that imports the packages from `folder`."""
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    sys.path.insert(0, str(folder))  # a spawned process starts with its parent's path
    pool.submit(int).result()
    del sys.path[0]
    return pool


def starts_a_second(folder: Path, name: str) -> float:
    with tempfile.TemporaryDirectory() as empty:
        env = os.environ | ({"NUMBA_CACHE_DIR": empty} if "cold" in name else {})
        started, command = time.perf_counter(), [sys.executable, *STARTS[name]]
        subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
        return 1 / (time.perf_counter() - started)


def main(commit: str) -> int:
    report = Report()
    with tempfile.TemporaryDirectory() as scratch:
        folders = ours, theirs = Path(scratch, "ours"), Path(scratch, "theirs")
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, theirs], check=True)
        subprocess.run(["git", "checkout", "--quiet", commit], cwd=theirs, check=True)
        (theirs / "agents").rename(theirs / "gaps_agents")
        ours.mkdir()
        (ours / "gaps_env").symlink_to(ROOT / "gaps_env")
        (ours / "gaps_agents").symlink_to(ROOT / "agents")
        workers = {folder: worker_in(folder) for folder in folders}

        def speed(folder: Path, name: str) -> float:
            if name in STARTS:
                return starts_a_second(folder, name)
            return workers[folder].submit(speed_in, folder, name).result()

        for name in (*SPEEDS, *STARTS):
            if name in SPEEDS:
                speed(ours, name), speed(theirs, name)  # each may have to compile
            ratios: list[float] = []
            end = time.monotonic() + SECONDS_A_ROW
            while len(ratios) < FEWEST_TURNS or time.monotonic() < end:
                ratios.append(speed(ours, name) / speed(theirs, name))
            low, middle, high = quantiles(ratios, method="inclusive")
            spread = f"quartiles {low:.2f} and {high:.2f} of {len(ratios)} turns"
            report.row(name, middle, spread, least=LEAST_SPEED * (name in SPEEDS))
        for worker in workers.values():
            worker.shutdown()
    return 0 if report.all_met else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
