"""Tables for a terminal or a log, in which names stay plain text."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

MOST_PAIRS_SHOWN = 15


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
