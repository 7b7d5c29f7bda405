"""Playing an agent through numbered deals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gaps_env import Rules
from gaps_env.checks import InputError, check_int
from gaps_env.compiled import MAX_ENVS, Batch
from gaps_env.deals import ORDERED_SETS, hash_words
from gaps_env.ids import options_of
from gaps_env.options import STEP_LIMIT, EnvOptions
from gaps_env.rules import check_rules

from ..adapter import PolicyAgent
from ..interface import Agent, Turns, check_actions, is_agent
from ..jobs.running import run_jobs
from .clocks import cpu_clock
from .statistics import wilson_interval

MAX_GAMES = 10_000_000
DEFAULT_ENV = "Gaps-v0"

OUTCOME = np.dtype(
    [
        ("deal", np.int64),
        ("won", np.bool_),
        ("locked", np.int64),
        ("steps", np.int64),
        ("round", np.int64),  # the one in which the game ended, from 1
        ("truncated", np.bool_),
        ("illegal_actions", np.int64),
    ]
)


@dataclass(frozen=True)
class Results:
    rules: Rules
    games: np.ndarray
    """A record array with one `OUTCOME` for each deal, in the order of the deals."""
    cpu_seconds: float
    actions: list[list[int]] | None = None
    """Each game's legal actions, if they were asked for."""
    env: str = DEFAULT_ENV

    @property
    def wins(self) -> int:
        return int(self.games["won"].sum())

    @property
    def win_rate(self) -> float:
        return self.wins / len(self.games)

    @property
    def interval(self) -> tuple[float, float]:
        """The win rate's 95% Wilson interval."""
        return wilson_interval(self.wins, len(self.games))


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
    Every game is played to its end or to `max_steps`, with a seed that depends on `seed` and its
    deal alone. So `batch_size`, `workers` and `ray` change the time taken and nothing else.
    As each batch ends, `on_progress` gets its number of games, and `on_batch` its results.
    """
    require_agent(agent)
    env, own_rules = home_of(agent) if env is None else (env, options_of(env).rules)
    rules = own_rules if rules is None else check_rules(rules)
    numbers = first_deals(deals, games, env)
    options = options_of(env, rules=rules, observation="cards")
    if batch_size is None:
        batch_size = 2500 if hasattr(agent, "act_batch") else 10
    batch_size = check_int("batch_size", batch_size, 1, MAX_ENVS)
    if hasattr(agent, "prepare"):
        agent.prepare(rules)
    seed, max_steps = check_int("seed", seed, 0), check_int("max_steps", max_steps, 1)
    work = partial(_play_batch, agent, options, seed, max_steps, keep_actions)
    jobs = [numbers[start : start + batch_size] for start in range(0, len(numbers), batch_size)]
    finished: dict[int, Results] = {}
    for index, part in run_jobs(work, jobs, workers=workers, ray=ray):
        finished[index] = replace(part, env=env.removeprefix("gaps_env:"))
        if on_batch is not None:
            on_batch(finished[index])
        if on_progress is not None:
            on_progress(len(part.games))
    return joined([finished[index] for index in range(len(jobs))])


def joined(parts: Sequence[Results]) -> Results:
    has_actions = parts[0].actions is not None
    return replace(
        parts[0],
        games=np.concatenate([part.games for part in parts]).view(np.recarray),
        cpu_seconds=sum(part.cpu_seconds for part in parts),
        actions=[line for part in parts for line in part.actions or []] if has_actions else None,
    )


def require_agent(agent: Any) -> Agent:
    if not is_agent(agent):
        raise InputError(
            f"a {type(agent).__name__} is not an agent. `load` makes one from a name, "
            "and `as_agent` from an SB3 model or a function"
        )
    return agent


def home_of(agent: Agent) -> tuple[str, Rules]:
    """The env and the rules that an agent plays when none are named."""
    return (agent.env, agent.rules) if isinstance(agent, PolicyAgent) else (DEFAULT_ENV, Rules())


def first_deals(
    deals: str | Sequence[int], games: int | None, env: str = DEFAULT_ENV
) -> Sequence[int]:
    numbers = options_of(env, deals=deals).numbers
    if numbers is None:
        raise InputError("deals must be 'test', 'validation' or given numbers, not 'train'")
    if games is None:
        games = 1000 if isinstance(deals, str) and deals in ORDERED_SETS else len(numbers)
    return numbers[: check_int("games", games, 1, min(len(numbers), MAX_GAMES))]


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
        if hasattr(agent, "act_batch"):
            agent.reset_batch(seeds)
            outcomes, lines = play(deals, ask=_ask_batched(agent))
        else:
            outcomes, lines = np.empty(len(deals), OUTCOME), []
            for index, deal in enumerate(deals):
                agent.reset(seed=seeds[index])
                outcomes[index : index + 1], line = play(
                    [deal], ask=_ask_singly(agent, seeds[index])
                )
                lines += line
        return Results(options.rules, outcomes, seconds(), lines if keep_actions else None)


Ask = Callable[[Batch, Turns], Any]


def _ask_batched(agent: Any) -> Ask:
    return lambda batch, turns: agent.act_batch(turns)


def _ask_singly(agent: Agent, seed: int) -> Ask:
    return lambda batch, turns: [agent.act(batch.game(0).copy(seed=seed))]


def _play(
    deals: Sequence[int], options: EnvOptions, max_steps: int, keep_actions: bool, ask: Ask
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
