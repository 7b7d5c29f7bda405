"""`gaps warmup`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from .arguments import Workers, parse


@dataclass
class Warmup:
    """Compile everything now, so that no later start has to. NUMBA_CACHE_DIR says where it goes."""

    workers: Workers = None


def run(args: Sequence[str]) -> None:
    command = parse(Warmup, "warmup", args)
    from gaps_env.compiled import cache_folder

    from .warming import warm_up

    started = time.monotonic()
    count = sum(len(names) for names in warm_up(command.workers))
    print(
        f"{count} kernels are ready in {cache_folder()}, after {time.monotonic() - started:.0f} s"
    )
