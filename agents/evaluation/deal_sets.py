"""Sets of deals as users name them: a set's name, numbers, or a survey's file."""

import os
import warnings
from pathlib import Path

from gaps_env import Rules
from gaps_env.checks import InputError
from gaps_env.deals import deals_as_text, is_deals_text, ordered_deals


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
    if others := [f"{k}={v}" for k, v in surveyed.items() if getattr(rules, k, None) != v]:
        warnings.warn(
            f"the deals of {text} are proven winnable with {', '.join(others)}", stacklevel=2
        )
    winnable = sorted(deal for deal, row in rows.items() if row["verdict"] == "winnable")
    if not winnable:
        raise InputError(f"the survey {text} has no winnable deal")
    return deals_as_text(ordered_deals(winnable) or [])
