"""The guided beam's own work, beside the last release. A result of 2 is twice as fast."""

import time
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from side_by_side import Row, main
from timers import Timer

import gaps_agents
from gaps_agents.core.baselines import GreedyAgent
from gaps_agents.settings import Settings
from gaps_env import Rules, Simulator


class Zeros(GreedyAgent):
    """A guide that costs next to nothing, in the form that the release's beam takes."""

    settings = Settings()

    def prepare(self, rules: Rules) -> None:
        pass

    def policy_and_value(self, cards: np.ndarray, rules: Rules, masks: Any = None) -> Any:
        masks = Simulator(rules).mask(cards) if masks is None else masks
        return masks / masks.sum(1, keepdims=True), np.zeros(len(cards))


def beam_timer(env: str, width: int, games: int) -> Timer:
    if hasattr(gaps_agents, "with_beam"):
        agent = gaps_agents.load("unguided", beam=width)
    else:
        agent = import_module("gaps_agents.search.guided").BeamAgent(Zeros(), width)

    def run() -> float:
        started = time.process_time()
        gaps_agents.evaluate(agent, games, env=env, deals="validation", batch_size=games)
        return games / (time.process_time() - started)

    return run


ROWS = [
    Row(f"the beam alone, width {width}, `{env}`", partial(beam_timer, env, width, games), 2, 3)
    for env, width, games in (("GapsPuzzle-13-v0", 64, 40), ("Gaps-v1", 16, 30))
]

if __name__ == "__main__":
    main(ROWS)
