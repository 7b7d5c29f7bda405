"""Playing an agent through numbered deals."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from gaps_env import Game, Rules
from gaps_env.checks import check_int
from gaps_env.compiled import MAX_ENVS
from gaps_env.options import STEP_LIMIT
from gaps_env.rules import check_rules

from ..core.interface import Agent, capabilities_of, require_agent
from ..jobs.running import count_workers, map_jobs
from .batches import PlayConfig, play_batch
from .choosing import choose_setup
from .results import Results, joined

# A batched agent's first batches are played here, and grow until one takes a few seconds.
_FIRST_BATCH = 20
_LARGEST_BATCH = 2500
_SECONDS_A_BATCH = 10


def evaluate(
    agent: Agent,
    games: int | None = None,
    *,
    env: str | None = None,
    deals: str | Sequence[int] = "test",
    rules: Rules | Mapping[str, Any] | None = None,
    seed: int = 0,
    max_steps: int = STEP_LIMIT,
    batch_size: int | None = None,
    workers: int | None = 1,
    ray: str | None = None,
    keep_actions: bool = False,
    on_progress: Callable[[int], None] | None = None,
    on_batch: Callable[[Results], None] | None = None,
    **rule_flags: Any,
) -> Results:
    """Play the first `games` of `deals`: by default 1,000 of a named set, or all that are listed.

    The id `env` gives the rules, the named sets of deals and the mask; `rules` overrides it,
    and so does a rule by its own name, as in `ranks=7`.
    With neither, a run or an agent of `as_agent` plays its own game, and any other `Gaps-v1`.
    Every game is played to its end or to `max_steps`, with a seed that depends on `seed` and its
    deal alone. So `batch_size`, `workers` and `ray` change the time taken and nothing else.
    As each batch ends, `on_progress` gets its number of games, and `on_batch` its results.
    """
    given = rules if isinstance(rules, Mapping | None) else vars(check_rules(rules))
    setup = choose_setup(
        [require_agent(agent)], env, {**(given or {}), **rule_flags}, deals, max_steps
    )

    def announce(part: Results) -> None:
        if on_batch is not None:
            on_batch(part)
        if on_progress is not None:
            on_progress(len(part.games))

    config = PlayConfig(setup, check_int("seed", seed, 0), keep_actions)
    return play_deals(agent, config, setup.first_deals(games), announce, batch_size, workers, ray)


def play_deals(
    agent: Agent,
    config: PlayConfig,
    deals: Sequence[int],
    on_batch: Callable[[Results], None] = lambda part: None,
    batch_size: int | None = None,
    workers: int | None = 1,
    ray: str | None = None,
) -> Results:
    capabilities = capabilities_of(agent)
    if batch_size is not None:
        batch_size = check_int("batch_size", batch_size, 1, MAX_ENVS)
    elif ray is not None or not capabilities.act_batch:
        batch_size = _FIRST_BATCH if capabilities.act_batch else 10
    workers = count_workers(workers)
    capabilities.prepare(config.setup.rules)
    work = partial(play_batch, agent, config)
    first_parts = []
    if batch_size is None:
        batch_size = _FIRST_BATCH
        while deals:
            part = work(deals[:batch_size])
            on_batch(part)
            first_parts.append(part)
            deals = deals[batch_size:]
            is_settled = part.wall_seconds > 1 or batch_size == _LARGEST_BATCH
            pace = part.wall_seconds / batch_size
            fitting = max(_FIRST_BATCH, int(_SECONDS_A_BATCH / (pace + 1e-9)))
            batch_size = min(fitting, 8 * batch_size, _LARGEST_BATCH)
            if is_settled and workers > 1 and pace * len(deals) > _SECONDS_A_BATCH / 2:
                batch_size = min(batch_size, math.ceil(len(deals) / workers))
                break
    jobs = [deals[start : start + batch_size] for start in range(0, len(deals), batch_size)]
    return joined(first_parts + map_jobs(work, jobs, workers, ray, on_batch))


def play_deal(
    number: int, agent: Agent, *, env: str | None = None, rules: Rules | None = None
) -> Game:
    """The agent's own game of a numbered deal, as it goes in `evaluate`."""
    return evaluate(agent, deals=[number], env=env, rules=rules, keep_actions=True).game(0)
