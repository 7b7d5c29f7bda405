"""A flag for each rule and setting. One that is left out is None, whatever its default."""

from dataclasses import field, fields, make_dataclass
from typing import Annotated, Any, Literal

import tyro

from gaps_env.rules import Rules

from ..settings import Settings


def _flags_for(kind: Any) -> Any:
    """A subclass that checks nothing, so that the help comes from the fields' docstrings."""
    flags: list[Any] = []
    for one in fields(kind):
        if one.name == "rules":
            flags.append((one.name, RuleFlags, field(default_factory=RuleFlags)))
            continue
        values: Any = one.type
        values |= Literal["None"] if one.default is None else None
        hint = tyro.conf.arg(help_behavior_hint=f"(default: {one.default})")
        flags.append((one.name, Annotated[values, tyro.conf.DisallowNone, hint], None))
    members = {"__post_init__": lambda self: None, "__doc__": kind.__doc__}
    made = make_dataclass("", flags, bases=(kind,), namespace=members, frozen=True, kw_only=True)
    return Annotated[made, tyro.conf.arg(prefix_name=False)]


RuleFlags: Any = _flags_for(Rules)
SettingFlags: Any = _flags_for(Settings)


def given(flags: Any) -> dict[str, Any]:
    """The flags that were typed, by name."""
    values = dict(vars(flags))
    values |= vars(values.pop("rules")) if "rules" in values else {}
    return {k: None if v == "None" else v for k, v in values.items() if v is not None}
