"""A flag for each rule and setting. One that is left out is None, whatever its default."""

import argparse
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import field, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints

import tyro

from gaps_env import InputError, Rules
from gaps_env.extras import require_extra

from ..core.naming import Spec
from ..settings import OUR_SETTINGS, RECORDED, ROLES, Settings
from .arguments import metavar_of, parse


def _flags_for(kind: Any) -> Any:
    """A subclass that checks nothing, so that the help comes from the fields' docstrings."""
    flags: list[Any] = []
    kinds = get_type_hints(kind, include_extras=True)
    plain_kinds = get_type_hints(kind)
    for setting in fields(kind):
        if setting.name == "rules":
            flags.append((setting.name, RuleFlags, field(default_factory=RuleFlags)))
        elif setting.name in RECORDED:
            flags.append((setting.name, Annotated[None, tyro.conf.Suppress], None))
        else:
            has_default = setting.default is not None
            values = kinds[setting.name] | (None if has_default else Literal["None"])
            hint = tyro.conf.arg(
                metavar=metavar_of(plain_kinds[setting.name]),
                help_behavior_hint=f"(default: {setting.default})" if has_default else "",
            )
            flags.append((setting.name, Annotated[values, tyro.conf.DisallowNone, hint], None))
    members = {"__post_init__": lambda self: None, "__doc__": kind.__doc__}
    made = make_dataclass("", flags, bases=(kind,), namespace=members, frozen=True, kw_only=True)
    return Annotated[made, tyro.conf.arg(prefix_name=False)]


RuleFlags: Any = _flags_for(Rules)


def parse_with_settings(command: Any, name: str, args: Sequence[str]) -> tuple[Any, dict[str, Any]]:
    """The command, and the settings that were typed, which are those of the learner it names."""
    flags = _flags_for(_settings_named_in(args))
    member = ("settings", flags, field(default_factory=flags))
    whole = make_dataclass(name, [member], bases=(command,), namespace={"__doc__": command.__doc__})
    parsed: Any = parse(whole, name, args)
    return parsed, given(parsed.settings)


def filed_settings(args: Sequence[str]) -> dict[str, Any]:
    """Those of `--config` or `--resume`, and the code that is named, before the flags are known."""
    scanner = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in (*ROLES, "config", "resume"):
        scanner.add_argument(f"--{flag}", nargs="?")
    found = vars(scanner.parse_known_args(args)[0])
    named = {role: found[role] for role in ROLES if found[role] is not None}
    filed = {}
    if found["config"] is not None:
        from ..core.run_folder import read_config

        filed = read_config(Path(found["config"]), named)
    elif found["resume"] is not None:
        from ..core.run_folder import settings_of

        with suppress(InputError):  # The folder may be on another machine, or the file damaged.
            filed = settings_of(Path(found["resume"])).by_name()
        if filed.get("algorithm") not in OUR_SETTINGS:  # A run's word imports no code.
            filed.pop("algorithm", None)
    return filed | named


def _settings_named_in(args: Sequence[str]) -> type[Settings]:
    name = Spec.parse(filed_settings(args).get("algorithm", "ppo")).name
    if name in OUR_SETTINGS:
        return OUR_SETTINGS[name]
    require_extra("train")
    from ..core.code import find_code
    from ..training.configuring import LEARNERS, learner_class

    return learner_class(find_code("algorithm", name, LEARNERS)).Settings


def given(flags: Any) -> dict[str, Any]:
    """The flags that were typed, by name."""
    values = dict(vars(flags))
    values |= vars(values.pop("rules")) if "rules" in values else {}
    return {k: None if v == "None" else v for k, v in values.items() if v is not None}
