"""The guided beam's own work, beside the last release. A result of 2 is twice as fast."""

import time
from functools import partial

from side_by_side import Row, main
from timers import Timer

import gaps_agents


def beam_timer(env: str, width: int, games: int) -> Timer:
    agent = gaps_agents.load("unguided", beam=width)

    def run() -> float:
        started = time.process_time()
        gaps_agents.evaluate(agent, games, env=env, deals="validation", batch_size=games)
        return games / (time.process_time() - started)

    return run


ROWS = [
    Row(f"the beam alone, width {width}, `{env}`", partial(beam_timer, env, width, games))
    for env, width, games in (("GapsPuzzle-13-v0", 64, 40), ("Gaps-v1", 16, 30))
]

if __name__ == "__main__":
    main(ROWS)
