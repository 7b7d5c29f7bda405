"""Playing one batch of deals, and noting what that cost."""

import math
import numbers
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gaps_env import GapsEnv
from gaps_env.compiled import Batch
from gaps_env.deals import hash_words, unnumbered_key

from ..core.clocks import clocks
from ..core.interface import RESIGN, Tally, Turns, capabilities_of, check_actions
from ..core.setup import Setup
from .results import OUTCOME, Results, joined

_Played = tuple[np.ndarray, list[list[int]]]  # each game's `OUTCOME`, and its legal actions


class PlayConfig(NamedTuple):
    """All but the agent and the deal that a game's result depends on."""

    setup: Setup
    seed: int = 0
    keep_actions: bool = False


def play_batch(agent: Any, config: PlayConfig, deals: Sequence[int]) -> Results:
    """Play the deals at once if the agent has `act_batch`, and otherwise one after another."""
    # Any library can take a seed of 32 bits.
    seeds = [hash_words("game", config.seed, deal) >> 32 for deal in deals]
    if capabilities_of(agent).act_batch:
        return _measured(agent, config, deals, partial(_play_together, agent, config, deals, seeds))
    setup = config.setup
    env = GapsEnv(rules=setup.rules, stop_loops=setup.stop_loops, observation="cards")
    return joined(
        [
            _measured(agent, config, [deal], partial(_play_alone, agent, config, env, deal, seed))
            for deal, seed in zip(deals, seeds, strict=True)
        ]
    )


def _measured(
    agent: Any, config: PlayConfig, deals: Sequence[int], play: Callable[[], _Played]
) -> Results:
    before = _totals(agent)
    with clocks() as costs:
        outcomes, lines = play()
        cpu, wall, boards = costs()
    counters = capabilities_of(agent).counters
    known: dict[str, Any] = counters.by_game if isinstance(counters, Tally) else {}
    counts = {
        name: np.zeros(len(deals)) + known.get(name, (total - before.get(name, 0)) / len(deals))
        for name, total in _totals(agent).items()
    }
    if boards:
        if "boards" in counts:
            counts["own_boards"] = counts["boards"]
        counts["boards"] = np.full(len(deals), boards / len(deals))
    actions = lines if config.keep_actions else None
    return Results(config.setup.rules, outcomes, cpu, actions, config.setup.env, wall, counts)


def _totals(agent: Any) -> dict[str, float]:
    """Those of its counters that are numbers by name. It may keep other things there."""
    return {
        name: float(total)
        for name, total in (capabilities_of(agent).counters or {}).items()
        if isinstance(name, str) and isinstance(total, numbers.Real) and math.isfinite(total)
    }


def _play_alone(agent: Any, config: PlayConfig, env: GapsEnv, deal: int, seed: int) -> _Played:
    """One game, in plain Python. Arrays of one row would cost several times a simple agent."""
    agent.reset(seed=seed)
    info = env.reset(options={"deal": deal})[1]
    game, rules, max_steps = env.game, env.rules, config.setup.max_steps
    num_actions = rules.num_actions
    agents_key = unnumbered_key(seed)  # The agent's copies have shuffles of their own.
    steps, terminated = 0, game.over
    while not terminated and steps < max_steps:
        action = agent.act(game.with_shuffle_key(agents_key))
        if type(action) not in (int, np.int64) or not 0 <= action < num_actions:
            (action,) = check_actions([action], 1, num_actions)
        if action == RESIGN:
            break
        _, _, terminated, _, info = env.step(action)
        steps += 1
    last_round = 1 + rules.redeals - info["redeals_left"]
    truncated = steps >= max_steps and not terminated
    illegal_actions = steps - len(game.history)
    outcome = deal, game.won, game.locked, steps, last_round, truncated, illegal_actions
    return np.array([outcome], OUTCOME), [list(game.history)]


def _play_together(
    agent: Any, config: PlayConfig, deals: Sequence[int], seeds: Sequence[int]
) -> _Played:
    agent.reset_batch(seeds)
    by_round = capabilities_of(agent).plans_rounds
    setup = config.setup
    rules = setup.rules
    batch = Batch(len(deals), setup.options(deals="train", observation="cards"), step_limit=None)
    batch.reset(np.arange(batch.size), options={"deal": deals})
    outcomes = np.zeros(batch.size, OUTCOME)
    actions = np.zeros(batch.size, np.int64)
    lines: list[list[int]] = [[] for _ in deals]
    out = batch.report()
    is_going = ~batch.over
    while is_going.any():
        is_asked = is_going
        if by_round:
            is_asked = is_going & (out.redeals_left == out.redeals_left[is_going].max())
        asked = np.flatnonzero(is_asked)
        turns = Turns(rules, out.observations[asked], out.masks[asked], asked.copy(), setup)
        actions[asked] = check_actions(agent.act_batch(turns), len(asked), rules.num_actions)
        is_going[actions == RESIGN] = False
        moving = asked[is_going[asked]]
        idle = ~(out.terminated | (is_asked & is_going))
        actions[idle] = out.masks[idle].argmin(1)  # a masked action changes nothing
        out = batch.step(actions)
        outcomes["steps"][moving] += 1
        outcomes["illegal_actions"][moving] += out.illegal[moving]
        if config.keep_actions:
            for index in moving[~out.illegal[moving]].tolist():
                lines[index].append(int(actions[index]))
        outcomes["truncated"] = (outcomes["steps"] >= setup.max_steps) & ~out.terminated
        is_going = is_going & ~(out.terminated | outcomes["truncated"])
    outcomes["deal"] = out.deals
    outcomes["won"] = out.won
    outcomes["locked"] = out.locked
    outcomes["round"] = 1 + rules.redeals - out.redeals_left
    return outcomes, lines
