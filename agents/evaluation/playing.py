"""Playing an agent through numbered deals."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gaps_env import Game, Rules
from gaps_env.checks import check_int
from gaps_env.compiled import MAX_ENVS, Batch
from gaps_env.deals import hash_words
from gaps_env.ids import options_of
from gaps_env.options import STEP_LIMIT, EnvOptions
from gaps_env.rules import check_rules

from ..interface import Agent, Turns, check_actions, offers_of, require_agent
from ..jobs.running import run_jobs
from .choosing import choose_game, first_deals
from .clocks import cpu_clock
from .results import OUTCOME, Results, joined


def evaluate(
    agent: Agent,
    games: int | None = None,
    *,
    env: str | None = None,
    deals: str | Sequence[int] = "test",
    rules: Rules | None = None,
    seed: int = 0,
    max_steps: int = STEP_LIMIT,
    batch_size: int | None = None,
    workers: int | None = 1,
    ray: str | None = None,
    keep_actions: bool = False,
    on_progress: Callable[[int], None] | None = None,
    on_batch: Callable[[Results], None] | None = None,
) -> Results:
    """Play the first `games` of `deals`: by default 1,000 of a named set, or all that are listed.

    The id `env` gives the rules, the named sets of deals and the mask; `rules` overrides it.
    With neither, a run or an agent of `as_agent` plays the game that it knows.
    Every game is played to its end or to `max_steps`, with a seed that depends on `seed` and its
    deal alone. So `batch_size`, `workers` and `ray` change the time taken and nothing else.
    As each batch ends, `on_progress` gets its number of games, and `on_batch` its results.
    """
    offers = offers_of(require_agent(agent))
    setup = choose_game([agent], env, None if rules is None else check_rules(rules), deals, games)
    numbers = first_deals(setup, deals, games)
    options = options_of(setup.env, rules=setup.rules, observation="cards")
    if batch_size is None:
        batch_size = 2500 if offers.act_batch else 10
    batch_size = check_int("batch_size", batch_size, 1, MAX_ENVS)
    offers.prepare(setup.rules)
    seed, max_steps = check_int("seed", seed, 0), check_int("max_steps", max_steps, 1)
    work = partial(_play_batch, agent, options, seed, max_steps, keep_actions)
    jobs = [numbers[start : start + batch_size] for start in range(0, len(numbers), batch_size)]
    finished: dict[int, Results] = {}
    for index, part in run_jobs(work, jobs, workers=workers, ray=ray):
        finished[index] = replace(part, env=setup.env)
        if on_batch is not None:
            on_batch(finished[index])
        if on_progress is not None:
            on_progress(len(part.games))
    return joined([finished[index] for index in range(len(jobs))])


def play_deal(
    number: int, agent: Agent, *, env: str | None = None, rules: Rules | None = None
) -> Game:
    """The agent's own game of a numbered deal, as it goes in `evaluate`."""
    return evaluate(agent, deals=[number], env=env, rules=rules, keep_actions=True).game(0)


def _play_batch(
    agent: Any,
    options: EnvOptions,
    seed: int,
    max_steps: int,
    keep_actions: bool,
    deals: Sequence[int],
) -> Results:
    with cpu_clock() as seconds:
        seeds = [hash_words("game", seed, deal) >> 32 for deal in deals]  # fit any library's seed
        play = partial(_play, options=options, max_steps=max_steps, keep_actions=keep_actions)
        if act_batch := offers_of(agent).act_batch:
            agent.reset_batch(seeds)
            outcomes, lines = play(deals, ask=lambda batch, turns: act_batch(turns))
        else:
            outcomes, lines = np.empty(len(deals), OUTCOME), []
            for index, deal in enumerate(deals):
                agent.reset(seed=seeds[index])
                outcomes[index : index + 1], line = play(
                    [deal], ask=partial(_ask, agent, seeds[index])
                )
                lines += line
        return Results(options.rules, outcomes, seconds(), lines if keep_actions else None)


def _ask(agent: Agent, seed: int, batch: Batch, turns: Turns) -> list[int]:
    return [agent.act(batch.game(0).copy(seed=seed))]


def _play(
    deals: Sequence[int],
    options: EnvOptions,
    max_steps: int,
    keep_actions: bool,
    ask: Callable[[Batch, Turns], Any],
) -> tuple[np.ndarray, list[list[int]]]:
    batch, rules = Batch(len(deals), options, step_limit=None), options.rules
    batch.reset(np.arange(batch.size), options={"deal": deals})
    outcomes = np.zeros(batch.size, OUTCOME)
    lines: list[list[int]] = [[] for _ in deals] if keep_actions else []
    out, playing = batch.report(), np.flatnonzero(~batch.over)
    for _ in range(max_steps):
        if not len(playing):
            break
        turns = Turns(rules, out.observations[playing], out.masks[playing], playing.copy())
        actions = np.zeros(batch.size, np.int64)  # finished games ignore theirs
        actions[playing] = check_actions(ask(batch, turns), len(playing), rules.num_actions)
        out = batch.step(actions)
        outcomes["steps"][playing] += 1
        outcomes["illegal_actions"] += out.illegal
        if keep_actions:
            for index in playing[~out.illegal[playing]].tolist():
                lines[index].append(int(actions[index]))
        playing = playing[~out.terminated[playing]]
    outcomes["truncated"][playing] = True
    outcomes["deal"], outcomes["won"], outcomes["locked"] = out.deals, out.won, out.locked
    outcomes["round"] = 1 + rules.redeals - out.redeals_left
    return outcomes, lines
