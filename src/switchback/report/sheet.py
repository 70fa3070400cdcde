"""A table of plain text, and how it is laid out in HTML, Markdown and LaTeX."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from markupsafe import Markup, escape

from switchback.model.values import NUMBER
from switchback.report import markup
from switchback.storage.records import csv_text

BLANK = "–"
_NUMBERS = re.compile(r"(([+−-]?(\d[\d.]*(e[+−-]?\d+)?|inf|∞)|–|void)( to |/|$))*")
_WRAPS_AT = 22  # characters
_LATEX_LINE = 74  # characters of small type in the text width of the article class
_LATEX_PAGE = 40  # rows


class Toned(str):
    """A field that is a verdict or the like. Its tone is good, bad, open or plain."""

    tone: str

    def __new__(cls, text: str, tone: str) -> "Toned":
        field = super().__new__(cls, text)
        field.tone = tone
        return field


class Column(NamedTuple):
    name: str
    is_numeric: bool
    longest: int  # of its fields, in characters

    @property
    def wraps(self) -> bool:
        return not self.is_numeric and self.longest > _WRAPS_AT

    @property
    def width(self) -> int:
        """The least that it needs, in characters."""
        return max([_WRAPS_AT if self.wraps else self.longest, *map(len, self.name.split())])


@dataclass(frozen=True)
class Sheet:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    keys: int = 1  # how many of the first columns tell the rows apart

    @cached_property
    def columns(self) -> list[Column]:
        fields = (set(column[1:]) for column in zip(self.header, *self.rows, strict=True))
        return [
            Column(name, all(map(_NUMBERS.fullmatch, texts)), max(map(_length, texts), default=0))
            for name, texts in zip(self.header, fields, strict=True)
        ]

    def only(self, places: Sequence[int]) -> "Sheet":
        rows = [[row[place] for place in places] for row in self.rows]
        return Sheet([self.header[place] for place in places], rows, sum(place < self.keys for place in places))

    def without_blank_columns(self) -> "Sheet":
        return self.only([n for n in range(len(self.header)) if any(row[n] not in ("", BLANK) for row in self.rows)])

    def first(self, count: int) -> "Sheet":
        return replace(self, rows=self.rows[:count])

    def html_rows(self) -> Markup:
        """Made here because a template is too slow for thousands of rows."""
        openings = ["<td class=n>" if c.is_numeric else "<td class=w>" if c.wraps else "<td>" for c in self.columns]

        def cell(opening: str, field: str) -> str:
            return (
                f"<td class='{field.tone}'><b>{escape(field)}</b>"
                if isinstance(field, Toned)
                else f"{opening}{escape(field)}"
            )

        return Markup("\n".join("<tr>" + "".join(map(cell, openings, row)) for row in self.rows))

    def csv(self) -> str:
        return csv_text(list(self.header), (dict(zip(self.header, map(_plain, row), strict=True)) for row in self.rows))

    def markdown(self) -> str:
        header, *rows = (f"| {' | '.join(map(markup.markdown, row))} |" for row in (self.header, *self.rows))
        return "\n".join([header, "|" + " --- |" * len(self.header), *rows])

    def latex(self, *, splits: bool = False) -> str:
        """A booktabs table. With `splits`, one too wide for a page becomes several, each with the key columns."""
        is_long = sum(1 + max(map(len, row)) // 40 for row in self.rows) > _LATEX_PAGE
        environment, packages = ("longtable", "booktabs,longtable") if is_long else ("tabular", "booktabs")
        tables = [part._latex(environment) for part in (self._parts() if splits else [self])]
        return f"% Needs \\usepackage{{{packages}}}\n" + "\\par\\medskip\n".join(tables)

    def _parts(self) -> Iterator["Sheet"]:
        keys, places = list(range(self.keys)), []  # type: list[int], list[int]
        for place in range(self.keys, len(self.header)):
            if places and sum(self.columns[n].width + 2 for n in [*keys, *places, place]) > _LATEX_LINE:
                yield self.only(keys + places)
                places = []
            places.append(place)
        yield self.only(keys + places)

    def _latex(self, environment: str) -> str:
        needed = sum(column.width + 2 for column in self.columns)
        size = "small" if needed <= _LATEX_LINE else "footnotesize" if needed <= 1.1 * _LATEX_LINE else "scriptsize"
        line = {"small": 1, "footnotesize": 1.1, "scriptsize": 1.25}[size] * _LATEX_LINE
        wrapping = sum(column.wraps for column in self.columns)
        share = max((line - needed) / max(wrapping, 1) + _WRAPS_AT + 2, 12) / line
        paragraph = f"p{{\\dimexpr{share:.3f}\\linewidth-2\\tabcolsep}}"
        layout = "".join(paragraph if c.wraps else "r" if c.is_numeric else "l" for c in self.columns)

        def line_of(fields: Sequence[str]) -> str:
            return " & ".join(map(_latex_field, fields, self.columns)) + " \\tabularnewline"

        return "\n".join([
            f"{{\\{size}\\setlength{{\\tabcolsep}}{{4pt}}\\noindent",
            f"\\begin{{{environment}}}{{@{{}}{layout}@{{}}}}",
            "\\toprule",
            " & ".join(map(_latex_heading, self.columns)) + " \\tabularnewline",
            "\\midrule" + ("\\endhead" if environment == "longtable" else ""),
            *map(line_of, self.rows),
            "\\bottomrule",
            f"\\end{{{environment}}}}}\n",
        ])  # fmt: skip


def _plain(field: str) -> Decimal | str:
    """A number as a spreadsheet reads it."""
    text = field.replace("−", "-")
    return Decimal(text) if NUMBER.fullmatch(text) else field


def _length(field: str) -> int:
    return len(field) + (len(field.tone) if isinstance(field, Toned) else 0)  # about what its sign and remark add


def _latex_heading(column: Column) -> str:
    lines = textwrap.wrap(column.name, column.width or 1, break_on_hyphens=False)
    stacked = "\\\\".join(map(markup.latex, lines))
    return f"\\shortstack[{'r' if column.is_numeric else 'l'}]{{{stacked}}}" if lines[1:] else stacked


def _latex_field(field: str, column: Column) -> str:
    if not column.wraps:
        return markup.latex(field.replace("-", "−") if column.is_numeric else field)
    words = (
        "\\allowbreak{}".join(map(markup.latex, re.findall(r".{1,14}?(?:[_/(,=.]|$)|.{14}", word)))
        for word in field.split()
    )
    return "\\raggedright " + " ".join(words)
