"""What the commands' arguments have in common."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tyro

from gaps_env.checks import InputError
from gaps_env.ids import ENV_IDS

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
RayAddress = Annotated[
    str | None, tyro.conf.arg(metavar="ADDRESS", help="Do the work on this Ray cluster.")
]


def parse(command: type[Command], name: str, args: Sequence[str]) -> Command:
    return tyro.cli(
        command, prog=f"gaps {name}", args=list(args), config=(tyro.conf.OmitArgPrefixes,)
    )


def read_varied(flags: Sequence[Sequence[str]]) -> dict[str, list[Any]]:
    """The values of each name in `--vary NAME=VALUE,VALUE ...`."""
    varied: dict[str, list[Any]] = {}
    for text in chain(*flags):
        name, _, values = text.partition("=")
        if not values:
            raise InputError(f"--vary takes NAME=VALUE,VALUE,..., not {text!r}")
        varied.setdefault(name.replace("-", "_"), []).extend(map(read_value, values.split(",")))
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
