"""Measuring a run's latest weights on validation deals."""

import math
import time
from collections.abc import Sequence

from ..core.interface import Agent
from ..core.run_folder import Measurement
from ..core.statistics import wilson_interval
from ..evaluation.playing import evaluate
from ..learners.group import Group
from ..loading.names import with_beam
from ..networks.agent import NetworkAgent
from ..settings import DEFAULT_MINUTES, Settings

_VALIDATION_SHARE = 0.08  # of a budget in minutes
_FEWEST_GAMES = 50  # in a measurement that is short of time


def with_its_beam(agent: NetworkAgent) -> Agent:
    """A run's network, as the run measures it."""
    return agent if agent.settings.beam is None else with_beam(agent, agent.settings.beam)


def validate(
    agent: Agent, settings: Settings, deals: Sequence[int], group: Group
) -> tuple[int, int]:
    """The wins and the games: of all the deals, or of the first ones if time is short.

    Each process plays its share, and all go by the first one's clock.
    """
    started = time.monotonic()
    allowance = math.inf
    size = len(deals)
    if settings.steps is None:
        size = _FEWEST_GAMES
        seconds = 60 * (settings.minutes or DEFAULT_MINUTES)
        allowance = _VALIDATION_SHARE * seconds / (settings.validations + 1)
    wins = games = 0
    while size >= (_FEWEST_GAMES if games else 1) and games < len(deals):
        batch = deals[games : games + size]
        own = batch[group.share(len(batch))]
        won = evaluate(agent, env=settings.env, deals=own, rules=settings.rules).wins if own else 0
        everyone = group.all_gather("a validation", (won, time.monotonic() - started))
        wins += sum(won for won, _ in everyone)
        games += len(batch)
        _, spent = everyone[0]
        size = int(min(games * (allowance / spent - 1), len(deals)))
    return wins, games


def best_of(curve: Sequence[Measurement], full_games: int) -> Measurement:
    """The highest, and the latest of equals.

    The highest of measurements that were cut short is mostly luck. Among those, a later one wins
    unless it is clearly lower.
    """
    best = curve[0]
    for point in curve[1:]:
        ours, theirs = point.win_rate, best.win_rate
        if min(point.games, best.games) < full_games:
            ours = wilson_interval(point.wins, point.games)[1]
            theirs = wilson_interval(best.wins, best.games)[0]
        if ours >= theirs:
            best = point
    return best
