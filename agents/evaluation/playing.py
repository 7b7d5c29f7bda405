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
    """Play an agent on numbered deals, and count its wins.

    Each game's seed depends on `seed` and its deal alone. So `batch_size`, `workers` and `ray`
    change the time taken and nothing else.

    Args:
        agent: An object with `reset` and `act`, such as one from `load` or `as_agent`.
        games: How many deals to play, from the first of `deals`. By default 1,000 of a named set,
            or all that are listed.
        env: The id that gives the rules, the named sets of deals and the mask. By default a run
            or an agent of `as_agent` plays its own game, and any other plays `Gaps-v1`.
        deals: `"test"`, which is the default, `"validation"`, a range or list of deal numbers,
            text such as `"5:9"`, or the path of a survey.
        rules: `Rules`, or a dict of some of its fields. They override those of `env`.
        seed: From which the agent's seed for each game is made. By default 0.
        max_steps: A game is truncated, and counts as lost, after so many steps. By default 1,000.
        batch_size: How many games make one job, which a `BatchedAgent` plays at once. By default
            it is chosen to suit the agent.
        workers: How many processes play, by default 1. None is one for each core.
        ray: The address of a Ray cluster to play on. By default this machine plays.
        keep_actions: Keep each game's moves, so that `Results.game` can replay it. Off by default.
        on_progress: Called as each batch ends, with its number of games.
        on_batch: Called as each batch ends, with its `Results`.
        **rule_flags: Fields of `Rules` by name, such as `ranks=7`. They override `rules`.

    Returns:
        The win rate, its 95% interval, the costs, and a row for each game.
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
    """Play the deals in batches, here or on workers, and join their results in order.

    The arguments are as in `evaluate`, which has checked `agent`, `config` and `deals`.
    """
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
    """Play an agent through one numbered deal, as `evaluate` would.

    Args:
        number: The deal's number.
        agent: An object with `reset` and `act`, such as one from `load` or `as_agent`.
        env: The id that gives the rules and the mask. By default the agent's own, or `Gaps-v1`.
        rules: Rules that override those of `env`.

    Returns:
        The game after the agent's last move, with all its moves in `history`.
    """
    return evaluate(agent, deals=[number], env=env, rules=rules, keep_actions=True).game(0)
