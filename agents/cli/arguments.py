"""What the commands' arguments have in common."""

from collections.abc import Sequence
from copy import copy
from dataclasses import MISSING, fields, is_dataclass, make_dataclass
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_type_hints

import msgspec
import tyro

from gaps_env import ENV_IDS, InputError

from ..core.naming import read_value

Command = TypeVar("Command")

PICTURES = (".png", ".svg", ".pdf")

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
Varied = Annotated[
    tuple[tuple[str, ...], ...],
    tyro.conf.UseAppendAction,
    tyro.conf.arg(metavar="NAME=A,B ...", help_behavior_hint="(repeatable)"),
]
RayAddress = Annotated[
    str | None, tyro.conf.arg(metavar="ADDRESS", help="Do the work on this Ray cluster.")
]


def parse(command: type[Command], name: str, args: Sequence[str]) -> Command:
    return tyro.cli(
        command if {"-h", "--help"}.isdisjoint(args) else _with_plain_help(command),
        prog=f"gaps {name}",
        args=_respelled(args, _kinds_of_flags(command)),
        config=(tyro.conf.OmitArgPrefixes,),
    )


def _with_plain_help(command: Any) -> Any:
    """A subclass whose help has `--out PATH` for `--out {None}|PATH`, and no empty defaults."""
    flags = []
    with_marks = get_type_hints(command, include_extras=True)
    kinds = get_type_hints(command)
    for flag in fields(command):
        marks = getattr(with_marks[flag.name], "__metadata__", ())
        metavar = metavar_of(kinds[flag.name])
        if tyro.conf.Positional in marks:
            metavar = flag.name.upper() if flag.default is MISSING else f"[{flag.name.upper()}]"
        hint = "" if flag.default in (None, (), "", MISSING) else None
        plain = tyro.conf.arg(metavar=metavar, help_behavior_hint=hint)
        # The flag's own marks come last, and so override that one.
        kind: Any = Annotated[kinds[flag.name], plain, *marks]
        flags.append((flag.name, kind, copy(flag)))
    return make_dataclass("", flags, bases=(command,), namespace={"__doc__": command.__doc__})


def metavar_of(kind: Any) -> str | None:
    """`INT` for `int | None`, and `INT ...` for `tuple[int, ...]`. None leaves it to tyro."""
    for plain in (int, float, str, Path):
        if kind == plain | None:
            return plain.__name__.upper()
        if get_args(kind) == (plain, ...):
            return f"{plain.__name__.upper()} ..."
    return None


def _kinds_of_flags(command: Any) -> dict[str, Any]:
    """`Switch`, `bool` or `int`, for each flag that takes only those."""
    kinds: dict[str, Any] = {}
    with_marks = get_type_hints(command, include_extras=True)
    for name, hint in get_type_hints(command).items():
        if with_marks[name] == Switch:
            kinds[name] = Switch
        elif is_dataclass(hint):
            kinds |= _kinds_of_flags(hint)
        elif bool in (hint, *get_args(hint)):
            kinds[name] = bool
        elif int in (hint, *get_args(hint)):
            kinds[name] = int
    return kinds


def _respelled(args: Sequence[str], kinds: dict[str, Any]) -> list[str]:
    """`--steps 1e3` and `--skip_forced=False`, as tyro wants them."""
    words: list[str] = []
    flag = ""
    for word in args:
        if word.startswith("--"):
            flag, equals, word = word.partition("=")
            if kinds.get(flag[2:].replace("-", "_")) is None:
                words.append(flag + equals + word)
                continue
            words.append(flag)
            if not equals:
                continue
        kind = kinds.get(flag[2:].replace("-", "_"))
        try:
            value = word if kind is None else msgspec.convert(word, kind, strict=False)
        except msgspec.ValidationError:
            value = word
        if value is False:
            words[-1:] = [] if kind is Switch else [f"--no-{flag[2:]}"]
        elif value is not True:
            words.append(str(value))
        flag = flag if kind is int else ""
    return words


def read_varied(flags: Sequence[Sequence[str]]) -> dict[str, list[Any]]:
    """The values of each name in `--vary NAME=VALUE,VALUE ...`."""
    varied: dict[str, list[Any]] = {}
    for text in chain(*flags):
        name, _, values = text.partition("=")
        if not values:
            raise InputError(f"--vary takes NAME=VALUE,VALUE,..., not {text!r}")
        # Lists and tables hold commas of their own.
        listed = read_value(f"[{values}]") if values.startswith(("[", "{")) else None
        if not isinstance(listed, list):
            listed = list(map(read_value, values.split(",")))
        varied.setdefault(name.replace("-", "_"), []).extend(listed)
    return varied


def check_output_files(**files: Path | None) -> None:
    flags: dict[Path, str] = {}
    for flag, path in files.items():
        check_output_file(path)
        other = flag if path is None else flags.setdefault(path.resolve(), flag)
        if other != flag:
            raise InputError(f"--{other} and --{flag} name the same file, {path}")


def check_output_file(path: Path | None, *endings: str) -> None:
    """Fail now, and not when the work is done."""
    if path is not None:
        if endings and path.suffix.lower() not in endings:
            raise InputError(f"{path} must end in {' or '.join(endings)}")
        if path.is_dir():
            raise InputError(f"{path} is a folder; give a file's name")
        path.parent.mkdir(parents=True, exist_ok=True)
