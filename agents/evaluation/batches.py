"""Playing one batch of deals, and noting what that cost."""

import math
import numbers
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gaps_env.compiled import Batch
from gaps_env.deals import hash_words

from ..core.clocks import clocks
from ..core.interface import RESIGN, Tally, Turns, capabilities_of, check_actions
from ..core.setup import Setup
from .results import OUTCOME, Results, joined


class PlayConfig(NamedTuple):
    """All but the agent and the deal that a game's result depends on."""

    setup: Setup
    seed: int = 0
    keep_actions: bool = False


def play_batch(agent: Any, config: PlayConfig, deals: Sequence[int]) -> Results:
    seeds = [
        hash_words("game", config.seed, deal) >> 32 for deal in deals
    ]  # fit any library's seed
    if capabilities_of(agent).act_batch:
        start = partial(agent.reset_batch, seeds)
        return _measured(agent, config, deals, start, lambda batch, turns: agent.act_batch(turns))
    return joined(
        [
            _measured(
                agent, config, [deal], partial(agent.reset, seed=seed), partial(_ask, agent, seed)
            )
            for deal, seed in zip(deals, seeds, strict=True)
        ]
    )


Ask = Callable[[Batch, Turns], Any]


def _ask(agent: Any, seed: int, batch: Batch, turns: Turns) -> list[int]:
    return [agent.act(batch.game(0).copy(seed=seed))]


def _measured(
    agent: Any, config: PlayConfig, deals: Sequence[int], start: Callable[[], None], ask: Ask
) -> Results:
    before = _totals(agent)
    with clocks() as costs:
        start()
        outcomes, lines = _play(config, deals, ask, capabilities_of(agent).plans_rounds)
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


def _play(
    config: PlayConfig, deals: Sequence[int], ask: Ask, by_round: bool
) -> tuple[np.ndarray, list[list[int]]]:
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
        actions[asked] = check_actions(ask(batch, turns), len(asked), rules.num_actions)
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
