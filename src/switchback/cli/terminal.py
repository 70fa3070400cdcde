"""Paragraphs and tables on the terminal. Users' text is never read as markup."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

MOST_LISTED = 100
_STYLES = {"hit": "bold green", "miss": "bold red", "inconclusive": "bold yellow", "unjudgeable": "bold yellow"}


def _print(content: Text | Table, indent: int, least_width: int = 0) -> None:
    console = Console(markup=False, highlight=False, emoji=False, force_jupyter=False)
    console.width = max(min(console.width, 140) if console.is_terminal else max(console.width, 120), least_width)
    with console.capture() as captured:
        console.print(Padding.indent(content, indent))
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def paragraph(text: str, indent: int = 0) -> None:
    _print(Text(" ".join(text.split())), indent)


def table(header: Sequence[str], rows: Sequence[Sequence[str]], indent: int = 0) -> None:
    """Aligned columns, of which only the last wraps."""
    grid = Table(box=None, pad_edge=False, header_style="dim")
    for place, name in enumerate(header, 1):
        grid.add_column(Text(name), no_wrap=place < len(header), overflow="fold")
    for row in rows:
        grid.add_row(*(Text(field, _STYLES.get(field, "")) for field in row))
    fixed = sum(max(map(len, column)) + 2 for column in list(zip(header, *rows, strict=True))[:-1])
    _print(grid, indent, indent + fixed + 30)


def more(count: int, shown: int, how: str, indent: int = 0) -> None:
    if count > shown:
        paragraph(f"… and {count - shown:,} more; {how}", indent)


def notes(lines: Iterable[str]) -> None:
    for line in lines:
        print(f"note: {line}", file=sys.stderr)
