"""Which game an agent plays, and on which deals. Every command and function asks here."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gaps_env.checks import InputError, check_int
from gaps_env.deals import ORDERED_SETS
from gaps_env.ids import options_of
from gaps_env.puzzles import PUZZLES_PER_SET
from gaps_env.rules import Rules, check_rules

from ..core.interface import Setup, offers_of

DEFAULT_ENV = "Gaps-v0"
MAX_GAMES = 10_000_000


def choose_game(
    agents: Iterable[object],
    env: str | None = None,
    rules: Rules | Mapping[str, Any] | None = None,
    deals: str | Sequence[int] = "test",
    games: int | None = None,
) -> Setup:
    """`rules` may be only some fields. For the id and for each field, the first of these counts:

    what is given; what the agents of `as_agent` agree on; what the runs agree on; `Gaps-v0`.
    """
    offers, base = list(map(offers_of, agents)), None
    if env is None:
        made_for = [one.setup for one in offers if one.setup]
        homes = made_for or [Setup(s.env, s.rules) for one in offers if (s := one.settings)]
        env, base = _agreed(home.env for home in homes), _agreed(home.rules for home in homes)
        if env and not made_for and not (base and _has_puzzles(env, deals, games)):
            env = None
    env = DEFAULT_ENV if env is None else env
    own_rules = options_of(env).rules
    if rules is None or isinstance(rules, Mapping):
        rules = replace(base or own_rules, **(rules or {}))
    return Setup(env.removeprefix("gaps_env:"), check_rules(rules))


def _agreed(opinions: Iterable[Any]) -> Any:
    distinct = set(opinions)
    return distinct.pop() if len(distinct) == 1 else None


def _has_puzzles(env: str, deals: object, games: int | None) -> bool:
    if options_of(env).puzzle is None:
        return False
    if is_short := _is_named(deals) and check_int("games", games or 1, 1) > PUZZLES_PER_SET:
        warnings.warn(
            f"{env} lists only {PUZZLES_PER_SET:,} puzzles, so these are deals of {DEFAULT_ENV}, "
            "and some cannot be won",
            stacklevel=4,
        )
    return not is_short


def _is_named(deals: object) -> bool:
    return isinstance(deals, str) and deals in ORDERED_SETS


def first_deals(setup: Setup, deals: str | Sequence[int], games: int | None) -> Sequence[int]:
    """By default 1,000 of a named set, or all that are listed."""
    numbers = options_of(setup.env, rules=setup.rules, deals=deals).numbers
    if numbers is None:
        raise InputError("deals or --deals takes a set with an end, such as test; train has none")
    if games is None:
        games = 1000 if _is_named(deals) else len(numbers)
    return numbers[: check_int("games", games, 1, min(len(numbers), MAX_GAMES))]
