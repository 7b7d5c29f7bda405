"""The `gaps` command. Each subcommand imports what is slow only once its arguments are read."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

COMMANDS = {
    "train": "train a policy with masked PPO",
    "evaluate": "compare agents on the same numbered deals",
    "benchmark": "play agents on the four puzzles and Gaps-v1, for one table",
    "merge": "put the JSON of several benchmarks in one table and one plot",
    "solve": "decide whether a board, or each of a range of deals, can be won",
    "analyse": "say where a game was lost, or why an agent loses",
    "puzzles": "rebuild the lists of puzzles, with a proof for each deal",
    "play": "play in your browser",
    "replay": "step through a game, or make a web page or a GIF of it",
    "plot": "draw learning curves from run folders",
    "sweep": "train every combination of some settings and seeds",
    "dataset": "write an agent's games as a Minari dataset",
    "tasks": "write puzzles for language models, as JSON Lines",
    "export": "write a network as an ONNX file",
    "tune": "rebuild the search's learned tables",
    "warmup": "compile everything now, so that no later start has to",
}
_USAGE = "usage: gaps COMMAND [options]    (gaps COMMAND --help lists the options)\n\n" + "\n".join(
    f"  {name:<11}{summary}" for name, summary in COMMANDS.items()
)


def main(args: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A user's mistake gets one message."""
    name, *rest = (sys.argv[1:] if args is None else args) or ["--help"]
    if name in ("-h", "--help"):
        print(_USAGE)
        return 0
    if name == "--version":
        print("gaps-env", import_module("importlib.metadata").version("gaps-env"))
        return 0
    if name not in COMMANDS:
        print(f"gaps: error: unknown command {name!r}\n\n{_USAGE}", file=sys.stderr)
        return 2
    if not {"-h", "--help"}.isdisjoint(rest):
        _hurry()
    from .endings import run_to_an_end

    return run_to_an_end(name, lambda: import_module(f".{name}", __name__).run(rest))


def _hurry() -> None:
    """Printing help needs neither NumPy's threads nor garbage collection, even at exit."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
