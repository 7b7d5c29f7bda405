"""The JAX env's speed beside Pgx's 2048, on the CPU. Both reset through Pgx's `auto_reset`."""

import time
from typing import Any

import jax
import pgx
from pgx.experimental import act_randomly, auto_reset
from timers import Report, Timer, take_turns

from gaps_env.jax import Gaps


def timer(env: Any, games: int, steps: int = 150) -> Timer:
    """Random legal actions are chosen in a first pass, and the timed passes replay them."""
    step = jax.jit(jax.vmap(auto_reset(env.step, env.init)))
    keys = jax.random.split(jax.random.key(0), (1 + steps, games))
    state = first = jax.jit(jax.vmap(env.init))(keys[0])
    choose, script = jax.jit(act_randomly), []
    for number in range(1, 1 + steps):
        script.append((choose(jax.random.key(number), state.legal_action_mask), keys[number]))
        state = step(state, *script[-1])

    def run() -> float:
        state, started = first, time.process_time()
        for actions, chance in script:  # each call must return all of a state, planes included
            state = step(state, actions, chance)
        jax.block_until_ready(state)
        return games * steps / (time.process_time() - started)

    return run


def scan_timer(env: Any, games: int, steps: int = 60) -> Timer:
    """Random moves inside one `lax.scan`, as a training loop runs."""
    step = jax.vmap(auto_reset(env.step, env.init))

    def move(state: Any, key: jax.Array) -> tuple[Any, jax.Array]:
        for_action, for_chance = jax.random.split(key)
        actions = act_randomly(for_action, state.legal_action_mask)
        state = step(state, actions, jax.random.split(for_chance, games))
        return state, state.rewards

    play = jax.jit(lambda state, keys: jax.lax.scan(move, state, keys))
    first = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.key(0), games))
    keys = jax.random.split(jax.random.key(1), steps)
    jax.block_until_ready(play(first, keys))

    def run() -> float:
        started = time.process_time()
        jax.block_until_ready(play(first, keys))
        return games * steps / (time.process_time() - started)

    return run


def main() -> None:
    jax.config.update("jax_platforms", "cpu")
    report = Report()
    speed = take_turns(
        {
            "2048": timer(pgx.make("2048"), 1024),
            "few": timer(Gaps(), 1024),
            "many": timer(Gaps(), 10_240, 50),
            "2048 in a scan": scan_timer(pgx.make("2048"), 1024),
            "in a scan": scan_timer(Gaps(), 1024),
        }
    )
    report.ratio("`Gaps` / Pgx's 2048, with 1,024 games", speed["few"], speed["2048"], 0.5)
    report.ratio("the same inside `lax.scan`", speed["in a scan"], speed["2048 in a scan"], 0.5)
    report.ratio("`Gaps`, 10,240 games / 1,024", speed["many"], speed["few"], 0.9)


if __name__ == "__main__":
    main()
