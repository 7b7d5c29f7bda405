"""Training steps a second: on two cores against one, and against stock `MaskablePPO`."""

import multiprocessing
import re
import time
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv
from timers import Report, Timer, take_turns
from training_vs_release import CHAINS, GRID, run_timer

from gaps_agents.networks.building import NETWORKS
from gaps_agents.networks.devices import keep_freed_memory
from gaps_agents.ppo.model import make_model
from gaps_agents.settings import Settings


def timer(model: MaskablePPO) -> Timer:
    def run() -> float:
        started = time.perf_counter()
        model.learn(1, reset_num_timesteps=False)  # one rollout and its update
        return model.n_steps * model.n_envs / (time.perf_counter() - started)

    run()
    return run


def peak_gigabytes(process: int | str | None) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    assert found is not None
    return int(found[1]) * 1024 / 1e9


def main() -> None:
    torch.set_num_threads(1)
    report, ours = Report(), Settings(device="cpu")
    keep_freed_memory()
    for settings in (CHAINS, GRID):
        speed = take_turns({n: run_timer(threads=n, **settings) for n in (1, 2)}, rounds=25)
        report.ratio(f"`{settings['network']}`: 2 cores / 1", speed[2], speed[1], 1.7)
    worker = max(peak_gigabytes(one.pid) for one in multiprocessing.active_children())
    report.row("peak memory on two cores, in GB", peak_gigabytes("self") + worker, "", most=2)
    like_for_like = replace(ours, optimizer="adam", skip_forced=False)
    stock_tuned = MaskablePPO(
        "MlpPolicy",
        DummyVecEnv([lambda: gym.make("Gaps-v0")] * ours.envs),
        n_steps=ours.rollout_steps,
        batch_size=ours.batch_size,
        n_epochs=ours.epochs,
        policy_kwargs={"net_arch": [64, 64]},
        device="cpu",
    )
    models = {
        "stock": MaskablePPO("MlpPolicy", DummyVecEnv([lambda: gym.make("Gaps-v0")]), device="cpu"),
        "stock tuned": stock_tuned,
        "mlp": make_model(replace(like_for_like, width=128), NETWORKS["mlp"]),
        "default": make_model(ours, NETWORKS["chains"]),
    }
    speed = take_turns({name: timer(model) for name, model in models.items()}, rounds=3)
    report.ratio("our defaults / stock at its defaults", speed["default"], speed["stock"])
    report.ratio(
        "our defaults / stock with our batch sizes", speed["default"], speed["stock tuned"]
    )
    report.ratio("our MLP of the same size / the same", speed["mlp"], speed["stock tuned"])


if __name__ == "__main__":
    main()
