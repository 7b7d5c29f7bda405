"""What the commands' arguments have in common."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tyro

from gaps_env.checks import InputError
from gaps_env.ids import ENV_IDS, options_of
from gaps_env.rules import RULE_NAMES, Rules

Command = TypeVar("Command")

RuleFlags = Annotated[Rules, tyro.conf.arg(name="rules", prefix_name=False)]
Switch = Annotated[bool, tyro.conf.FlagCreatePairsOff]
Workers = Annotated[
    int | None, tyro.conf.arg(metavar="N", help="Processes to use. By default one for each core.")
]
EnvId = Annotated[
    str | None,
    tyro.conf.arg(
        metavar="ID",
        help="Gives the rules, the sets of deals and the mask; flags override it. "
        f"One of {', '.join(ENV_IDS)}.",
    ),
]
RayAddress = Annotated[
    str | None, tyro.conf.arg(metavar="ADDRESS", help="Do the work on this Ray cluster.")
]


def parse(command: type[Command], name: str, args: Sequence[str], default: Any = None) -> Command:
    return tyro.cli(
        command,
        prog=f"gaps {name}",
        args=list(args),
        default=tyro.MISSING_NONPROP if default is None else default,
        config=(tyro.conf.OmitArgPrefixes,),
    )


def rules_from(
    flags: Rules, args: Sequence[str], env: str | None, default: Rules | None = None
) -> Rules:
    """The rules of `--env`, or else `default`, with those that `args` gave as `flags` on top."""
    base = (default or Rules()) if env is None else options_of(env).rules
    given = (name for name in RULE_NAMES if was_given(name, args) or was_given(f"no_{name}", args))
    return replace(base, **{name: getattr(flags, name) for name in given})


def was_given(name: str, args: Sequence[str]) -> bool:
    flags = (arg.partition("=")[0].replace("_", "-") for arg in args)
    return f"--{name.replace('_', '-')}" in flags


def read_deals(text: str) -> str | range:
    """A named set of deals, one number, or START:STOP."""
    if text in ("test", "validation"):
        return text
    match = re.fullmatch(r"(\d{1,20})(?::(\d{1,20}))?", text)
    if match is None:
        raise InputError(f"--deals takes test, validation, a number or START:STOP, not {text!r}")
    return range(int(match[1]), int(match[2] or int(match[1]) + 1))


def check_output_file(path: Path | None) -> None:
    """Fail now, and not when the work is done."""
    if path is not None:
        if path.is_dir():
            raise InputError(f"{path} is a folder; give a file's name")
        path.parent.mkdir(parents=True, exist_ok=True)
