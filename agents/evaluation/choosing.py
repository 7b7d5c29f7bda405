"""Which game agents play. Every command and function asks here, once."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gaps_env.checks import InputError, check_int, check_keys
from gaps_env.deals import deals_as_text, is_deals_text, ordered_deals
from gaps_env.ids import id_of, options_of
from gaps_env.options import STEP_LIMIT
from gaps_env.rules import RULE_NAMES, Rules

from ..core.interface import capabilities_of
from ..core.setup import Setup

DEFAULT_ENV = "Gaps-v1"


def choose_setup(
    agents: Iterable[object],
    env: str | None = None,
    rules: Mapping[str, Any] | None = None,
    deals: str | Sequence[int] = "test",
    max_steps: int = STEP_LIMIT,
) -> Setup:
    """For the id and for each rule: what is given, or else the agents' own, or else `Gaps-v1`'s.

    An id that is given brings its own rules.
    """
    rules = dict(rules or {})
    check_keys("rule", rules, RULE_NAMES)
    own = [setup for setup in (capabilities_of(agent).setup for agent in agents) if setup]
    if env is None and own:
        ids = {setup.env for setup in own}
        if len(ids) > 1:  # an id that only shows the board in another way is the same game
            ids = {id_of(options_of(env_id)) for env_id in ids}
        env = _agreed("env", ids)
        for name in (name for name in RULE_NAMES if name not in rules):
            rules[name] = _agreed(name, {getattr(setup.rules, name) for setup in own})
    env = DEFAULT_ENV if env is None else env
    chosen = replace(options_of(env).rules, **rules)
    if isinstance(deals, str):
        deals = spell_out_deals(deals, chosen)
    return Setup(env.removeprefix("gaps_env:"), chosen, deals, check_int("max_steps", max_steps, 1))


def _agreed(name: str, opinions: set[Any]) -> Any:
    if len(opinions) > 1:
        listed = " and ".join(f"{name}={value}" for value in sorted(opinions))
        flag = name.replace("_", "-")
        raise InputError(f"the agents were made for different games, {listed}; give --{flag}")
    return opinions.pop()


def spell_out_deals(text: str, rules: Rules) -> str:
    """Text that the envs take as `deals`. A survey's file becomes its winnable deals."""
    if is_deals_text(text):
        ordered_deals(text)
        return text
    if not os.path.isfile(text):
        raise InputError(
            f"--deals takes a set's name, a number, START:STOP or a survey's file, not {text!r}"
        )
    from ..planning.solver.survey import read_survey

    header, rows, _ = read_survey(Path(text))
    surveyed = header.get("rules")
    if not isinstance(surveyed, dict) or surveyed.get("ranks") != rules.ranks:
        raise InputError(f"{text} is a survey of other boards than those of ranks={rules.ranks}")
    others = [f"{k}={v}" for k, v in surveyed.items() if getattr(rules, k, None) != v]
    if others:
        warnings.warn(
            f"the deals of {text} are proven winnable with {', '.join(others)}", stacklevel=2
        )
    winnable = sorted(deal for deal, row in rows.items() if row["verdict"] == "winnable")
    if not winnable:
        raise InputError(f"the survey {text} has no winnable deal")
    return deals_as_text(ordered_deals(winnable) or [])
