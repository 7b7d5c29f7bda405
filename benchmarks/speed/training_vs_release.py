"""Training steps a second, beside the last release. A result of 2 is twice as fast."""

import time

from side_by_side import Row, main
from timers import Timer

import gaps_agents


def update_timer() -> Timer:
    import torch

    torch.set_num_threads(1)
    model = gaps_agents.load_model("ppo", device="cpu")

    def run() -> float:
        started = time.perf_counter()
        model.learn(1, reset_num_timesteps=False)  # one rollout and its update
        return model.n_steps * model.n_envs / (time.perf_counter() - started)

    return run


ROWS = [Row("training `ppo`, on one core", update_timer, seconds=20)]

if __name__ == "__main__":
    main(ROWS)
