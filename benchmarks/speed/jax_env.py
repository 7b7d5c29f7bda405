"""The JAX env's speed on the CPU, beside Pgx's 2048 and the last release, with `auto_reset`."""

import time
from typing import Any

import jax
import pgx
import side_by_side
from pgx.experimental import act_randomly, auto_reset
from timers import Report, Timer, take_turns

from gaps_env.jax import Gaps

jax.config.update("jax_platforms", "cpu")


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


class Idle(Gaps):
    """Its step plays no move, so it shows what the loop's choice among 65 actions costs."""

    def step(self, state: Any, action: Any, key: Any = None) -> Any:
        mask = state.legal_action_mask | (jax.numpy.arange(self.num_actions) == action + 1)
        return state.replace(legal_action_mask=mask, terminated=False, truncated=False)


def gaps_in_a_scan() -> Timer:
    return scan_timer(Gaps(), 1024)


def main() -> None:
    report = Report()
    speed = take_turns(
        {
            "2048": timer(pgx.make("2048"), 1024),
            "few": timer(Gaps(), 1024),
            "many": timer(Gaps(), 10_240, 50),
            "2048 in a scan": scan_timer(pgx.make("2048"), 1024),
            "in a scan": gaps_in_a_scan(),
            "idle": scan_timer(Idle(), 1024),
        }
    )
    report.ratio("`Gaps` / Pgx's 2048, with 1,024 games", speed["few"], speed["2048"], 0.5)
    report.ratio("the same inside `lax.scan`", speed["in a scan"], speed["2048 in a scan"], 0.5)
    report.ratio(
        "that loop's limit: a step that does nothing", speed["idle"], speed["2048 in a scan"]
    )
    report.ratio("`Gaps`, 10,240 games / 1,024", speed["many"], speed["few"], 0.9)
    print()
    side_by_side.main([side_by_side.Row("inside `lax.scan` / the release", gaps_in_a_scan)])


if __name__ == "__main__":
    main()
