"""The simulator's speed beside the vector env's, and its memory."""

import time
import timeit
import tracemalloc

import gymnasium as gym
import numpy as np
from timers import Report, record_actions, take_turns, vector_timer

from gaps_env import Simulator
from gaps_env.counting import boards

SIM = Simulator()


def bytes_per_state(cards: np.ndarray, count: int) -> float:
    cards = np.resize(cards, (count, cards.shape[1]))
    actions = SIM.mask(cards).argmax(1)
    tracemalloc.start()
    SIM.step(cards, actions, seeds=0), SIM.expand(cards)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / count


def main() -> None:
    report, envs = Report(), gym.make_vec("Gaps-v0", 1024, observation="cards")
    actions = record_actions(envs, 500)
    states = [envs.reset(seed=0)[0], *(envs.step(batch)[0] for batch in actions[:-1])]

    def step() -> float:
        started = time.perf_counter()
        for cards, batch in zip(states, actions, strict=True):
            SIM.step(cards, batch, seeds=0)
        return 1024 * len(states) / (time.perf_counter() - started)

    def expand() -> float:
        started = time.perf_counter()
        children = sum(len(SIM.expand(cards).parents) for cards in states)
        return children / (time.perf_counter() - started)

    speed = take_turns({"step": step, "expand": expand, "env": vector_timer(envs, actions)})
    report.ratio(
        "`step` on 1,024 states / the vector env with `cards`", speed["step"], speed["env"], 0.4
    )
    report.ratio("`expand`, in children / the same", speed["expand"], speed["env"])
    one = {"cards": states[0][:1], "actions": actions[0][:1], "SIM": SIM, "boards": boards}
    counting, stepping = (
        min(timeit.repeat(code, number=10_000, globals=one))
        for code in ("boards.total += len(cards)", "SIM.step(cards, actions, seeds=0)")
    )
    report.row("counting boards / `step` on one state", counting / stepping, "", most=0.03)
    few, many = (bytes_per_state(states[-1], count) for count in (1024, 102_400))
    report.row(
        "memory of a state, 102,400 states / 1,024",
        many / few,
        f"{few:.0f}, {many:.0f} bytes",
        most=1.1,
    )


if __name__ == "__main__":
    main()
