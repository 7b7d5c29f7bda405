"""Tables and their cells, in which names stay plain text."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

MOST_PAIRS_SHOWN = 15


def in_seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{float(f'{1000 * seconds:.2g}'):g} ms"


def in_digits(count: float) -> str:
    return f"{count:,.0f}" if count >= 100 else f"{count:.3g}"


def waits(costs: Mapping[str, Any], games: int) -> bool:
    """Whether an agent's CPU time hides much of its true time, as with a GPU or a remote model."""
    cpu, wall = costs["cpu_seconds_per_game"], costs.get("wall_seconds_per_game", 0)
    return wall > 2 * cpu and (wall - cpu) * games > 0.1


def defused(name: str) -> str:
    """For a CSV file: a spreadsheet would run a name that starts like a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def make_table(
    headers: Sequence[str], rows: Sequence[Sequence[str]], spaced: bool = False
) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True, leading=spaced
    )
    table.add_column(headers[0], overflow="fold")
    for header in headers[1:]:
        table.add_column(header, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*map(Text, row))  # Text, so that brackets in a name are not read as markup
    return table


def as_text(title: str, *blocks: Table | str) -> str:
    """Laid out for standard output, with a blank line before each block."""
    console = Console()
    if not console.is_terminal:
        console.width = 1000  # a log has no right edge to fold names at
    with console.capture() as captured:
        console.print(Text(title, "bold"))
        for block in blocks:
            console.print()
            console.print(Text(block) if isinstance(block, str) else block)
    return captured.get().rstrip("\n")
