"""Training steps a second: on two cores against one, and against stock `MaskablePPO`."""

import resource
import time
from dataclasses import replace

import gymnasium as gym
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv
from timers import Report, Timer, take_turns

from gaps_agents.networks.building import NETWORKS
from gaps_agents.networks.devices import keep_freed_memory
from gaps_agents.ppo.model import make_model
from gaps_agents.settings import Settings
from gaps_agents.training.trainer import Run


def timer(model: MaskablePPO) -> Timer:
    def run() -> float:
        started = time.perf_counter()
        model.learn(1, reset_num_timesteps=False)  # one rollout and its update
        return model.n_steps * model.n_envs / (time.perf_counter() - started)

    run()
    return run


def compare_threads(report: Report, network: str) -> None:
    base = Settings.new({"network": network, "device": "cpu"})
    models = {n: Run(replace(base, threads=n), NETWORKS[network]).model for n in (1, 2)}
    speed = take_turns({count: timer(model) for count, model in models.items()}, rounds=5)
    report.ratio(f"`{network}`: 2 threads / 1", speed[2], speed[1], 1.6)


def main() -> None:
    torch.set_num_threads(1)
    report, ours = Report(), Settings(device="cpu")
    keep_freed_memory()
    for network in ("chains", "grid"):
        compare_threads(report, network)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    report.row("peak memory of those, in GB", peak, "", most=2)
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
