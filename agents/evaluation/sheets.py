"""Tables for a terminal, in Markdown and as CSV. In each, a user's names stay plain text."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from ..core.naming import drawable

MAX_COLUMNS = 100
_WIDEST_FIGURE = 16

Table = list[list[str]]  # the headers come first, and a cell may have several lines


class Sheet(NamedTuple):
    title: str
    tables: list[Table]  # one with only its headers is left out
    notes: list[str]

    def as_text(self) -> str:
        console = Console()
        console.width = min(console.width, MAX_COLUMNS) if console.is_terminal else MAX_COLUMNS
        with console.capture() as captured:
            console.print(_plain(self.title), style="bold")
            for headers, *rows in self.tables:
                if rows:
                    console.line()
                    console.print(_for_terminal(headers, rows))
            console.print(_plain("\n".join(["", *self.notes])))
        return captured.get().rstrip("\n")

    def as_markdown(self) -> str:
        blocks = [self.title]
        for headers, *rows in self.tables:
            lines = [headers, ["---"] * len(headers), *rows]
            if rows:
                blocks.append("\n".join(f"| {' | '.join(map(_escaped, line))} |" for line in lines))
        return "\n\n".join([*blocks, *map(_escaped, self.notes)])


def _for_terminal(headers: list[str], rows: Table) -> rich.table.Table:
    table = rich.table.Table(
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        show_edge=False,
        collapse_padding=True,
        leading=any("\n" in cell for row in rows for cell in row),
    )
    table.add_column(_plain(headers[0]), overflow="fold")
    for header, *cells in list(zip(headers, *rows, strict=True))[1:]:
        is_narrow = max(map(len, "\n".join([header, *cells]).splitlines())) <= _WIDEST_FIGURE
        table.add_column(_plain(header), justify="right", no_wrap=is_narrow, overflow="fold")
    for row in rows:
        table.add_row(*map(_plain, row))
    return table


def _plain(text: str) -> Text:
    """Brackets in a name are no markup."""
    return Text(drawable(text))


def _escaped(text: str) -> str:
    return "<br>".join(re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", drawable(text)).splitlines())


def as_csv(columns: Iterable[str], rows: Iterable[Mapping[str, Any]]) -> str:
    columns = list(columns)
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(map(_defused, columns))
    writer.writerows([_defused(row.get(column)) for column in columns] for row in rows)
    return output.getvalue()


def _defused(value: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
