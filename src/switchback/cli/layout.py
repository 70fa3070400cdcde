"""Plain-text layout for the terminal. Users' text is never read as markup."""

import shutil
import sys
import textwrap
from collections.abc import Sequence

_COLOURS = {"hit": 32, "miss": 31, "unjudgeable": 33}


def width() -> int:
    return max(min(shutil.get_terminal_size((120, 24)).columns, 140), 60)


def paragraph(text: str, indent: str = "") -> None:
    print(textwrap.fill(" ".join(text.split()), width(), initial_indent=indent, subsequent_indent=indent + "  "))


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Aligned columns. The last one wraps, and each of its lines starts afresh."""
    widths = [max(len(row[index]) for row in (header, *rows)) for index in range(len(header) - 1)]
    indent = sum(widths) + 2 * len(widths)
    room = max(width() - indent, 30)
    for *fields, last in (header, *rows):
        lines = [part for line in last.split("\n") for part in textwrap.wrap(line, room, break_on_hyphens=False)]
        start = "".join(
            _coloured(field) + " " * (size - len(field) + 2) for field, size in zip(fields, widths, strict=True)
        )
        print((start + f"\n{' ' * indent}".join(lines)).rstrip())


def _coloured(field: str) -> str:
    return f"\033[1;{_COLOURS[field]}m{field}\033[0m" if field in _COLOURS and sys.stdout.isatty() else field
