"""A table of plain text, and how it is laid out in HTML, Markdown and LaTeX."""

import heapq
import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from markupsafe import Markup, escape

from switchback.model.values import NUMBER
from switchback.report import markup
from switchback.storage.records import csv_text

BLANK = "–"
_NUMBERS = re.compile(r"(([+−-]?(\d[\d.]*(e[+−-]?\d+)?|inf|∞)|–|void|unknown|never)( to |/| \[|, |]?$))*")
_KEPT_WHOLE, _WRAPS_AT = 12, 22  # characters
_LATEX_LINES = {75: "small", 81: "footnotesize", 86: "scriptsize"}  # digits to a line of the article class → type size
_WIDTHS = dict.fromkeys(".,[]() ilj", 0.58) | dict.fromkeys("ftrs", 0.8) | dict.fromkeys("+−-mwΔ%", 1.6)  # in digits
_LATEX_PAGE = 40  # rows


class Toned(str):
    """A field that is a verdict or the like. Its tone is good, bad, open or plain."""

    tone: str

    def __new__(cls, text: str, tone: str) -> "Toned":
        field = super().__new__(cls, text)
        field.tone = tone
        return field


@dataclass(frozen=True)
class Column:
    name: str
    fields: set[str]

    @property
    def heading(self) -> list[str]:
        return _lines(self.name)

    @cached_property
    def is_numeric(self) -> bool:
        return all(map(_NUMBERS.fullmatch, self.fields))

    @cached_property
    def longest(self) -> int:
        return max(map(len, self.fields), default=0)

    @cached_property
    def _widest(self) -> list[str]:
        return heapq.nlargest(100, self.fields, key=lambda field: (len(field), field))

    @cached_property
    def wraps(self) -> bool:
        is_prose = any(" " in field for field in self._widest)
        return not self.is_numeric and self.longest > (_WRAPS_AT if is_prose else 1.3 * _WRAPS_AT)

    @cached_property
    def digits(self) -> float:
        """The width that it needs in LaTeX, with its padding."""
        lines = [*self.name.split(), *(line for field in self._widest for line in _lines(field))]
        return 1.9 + (
            _WRAPS_AT if self.wraps else max((sum(_WIDTHS.get(c, 1) for c in line) for line in lines), default=0)
        )

    @cached_property
    def rems(self) -> float:
        """The width that it needs on a screen, with its padding, in the widest of the usual system fonts."""
        # A toned field is never broken, and has a sign before it.
        words = (
            word for field in self.fields for word in ([f"  {field} "] if isinstance(field, Toned) else field.split())
        )
        longest = min(
            max([0 if self.is_numeric else min(self.longest, _KEPT_WHOLE), *map(len, words)]),
            _WRAPS_AT if self.wraps else math.inf,
        )
        intervals = (line for field in (self.name, *self.fields) if self.is_numeric for line in _lines(field)[1:])
        return 1.1 + max(
            [
                0.54 * longest,
                *(0.48 * len(line) for line in intervals),
                *(0.57 * len(word) for word in self.name.split()),
            ]
        )


@dataclass(frozen=True)
class Sheet:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    keys: int = 1  # how many of the first columns tell the rows apart

    @cached_property
    def columns(self) -> list[Column]:
        return [Column(name, set(fields)) for name, *fields in zip(self.header, *self.rows, strict=True)]

    def only(self, places: Sequence[int]) -> "Sheet":
        rows = [[row[place] for place in places] for row in self.rows]
        return Sheet([self.header[place] for place in places], rows, sum(place < self.keys for place in places))

    def without_blank_columns(self) -> "Sheet":
        return self.only([n for n in range(len(self.header)) if any(row[n] not in ("", BLANK) for row in self.rows)])

    def corner(self, rows: int, columns: int) -> "Sheet":
        return Sheet(self.header[:columns], [row[:columns] for row in self.rows[:rows]], self.keys)

    def html_rows(self) -> Markup:
        """Made here because a template is too slow for thousands of rows."""
        classes = [
            "n" if column.is_numeric else "w" if column.wraps else "k" if column.longest <= _KEPT_WHOLE else ""
            for column in self.columns
        ]

        def cell(style: str, field: str) -> str:
            if isinstance(field, Toned):
                return f"<td class='{field.tone}'><b>{escape(field)}</b>"
            text, *interval = map(escape, _lines(field) if style == "n" else [field])
            style += " none" * (field == BLANK)
            return f"<td class='{style}'>{text}" + (f" <small>{interval[0]}</small>" if interval else "")

        return Markup("\n".join(f"<tr>{''.join(map(cell, classes, row))}</tr>" for row in self.rows))

    def csv(self) -> str:
        return csv_text(list(self.header), (dict(zip(self.header, map(_plain, row), strict=True)) for row in self.rows))

    def markdown(self) -> str:
        header, *rows = (f"| {' | '.join(map(markup.markdown, row))} |" for row in (self.header, *self.rows))
        return "\n".join([header, "|" + " --- |" * len(self.header), *rows])

    def latex(self, *, splits: bool = False) -> str:
        """A booktabs table. With `splits`, one too wide for a page becomes several, each with the key columns."""
        is_long = sum(1 + max(map(len, row)) // 22 for row in self.rows) > _LATEX_PAGE
        environment, packages = ("longtable", "booktabs,longtable") if is_long else ("tabular", "booktabs")
        tables = [part._latex(environment) for part in (self._parts() if splits else [self])]
        return f"% Needs \\usepackage{{{packages}}}\n" + "\\par\\medskip\n".join(tables)

    def _parts(self) -> list["Sheet"]:
        """The fewest tables, of equal numbers of columns, that each fit the page."""
        keys, others = list(range(self.keys)), list(range(self.keys, len(self.header)))
        groups = [others]
        for size in (math.ceil(len(others) / count) for count in range(1, len(others) + 1)):
            groups = [others[start : start + size] for start in range(0, len(others), size)]
            if all(sum(self.columns[n].digits for n in keys + group) <= max(_LATEX_LINES) for group in groups):
                break
        return [self.only(keys + group) for group in groups]

    def _latex(self, environment: str) -> str:
        needed = sum(column.digits for column in self.columns)
        line = min((line for line in _LATEX_LINES if line >= needed), default=max(_LATEX_LINES))
        weights = [math.sqrt(column.longest) * column.wraps for column in self.columns]
        spare = max(
            line - sum(column.digits for column in self.columns if not column.wraps), 12 * sum(map(bool, weights))
        )
        layout = "".join(
            f"p{{\\dimexpr{spare / line * weight / sum(weights):.3f}\\linewidth-2\\tabcolsep}}"
            if weight
            else "lr"[column.is_numeric]
            for column, weight in zip(self.columns, weights, strict=True)
        )

        is_tall = any(column.wraps or any(" [" in field for field in column.fields) for column in self.columns)
        gap = "\\addlinespace[3pt]" * is_tall

        def line_of(fields: Sequence[str]) -> str:
            return " & ".join(map(_latex_field, fields, self.columns)) + " \\tabularnewline"

        return "\n".join([
            f"{{\\{_LATEX_LINES[line]}\\setlength{{\\tabcolsep}}{{4pt}}\\noindent",
            f"\\begin{{{environment}}}{{@{{}}{layout}@{{}}}}",
            "\\toprule",
            " & ".join(map(_latex_heading, self.columns)) + " \\tabularnewline",
            "\\midrule" + ("\\endhead" if environment == "longtable" else ""),
            (gap + "\n").join(map(line_of, self.rows)),
            "\\bottomrule",
            f"\\end{{{environment}}}}}\n",
        ])  # fmt: skip


def _plain(field: str) -> Decimal | str:
    """A number as a spreadsheet reads it."""
    text = field.replace("−", "-")
    return Decimal(text) if NUMBER.fullmatch(text) else field


def _latex_heading(column: Column) -> str:
    if column.wraps:
        return _latex_field(column.name, column)
    return _stacked(
        [
            line
            for part in column.heading
            for line in textwrap.wrap(part, int(column.digits), break_on_hyphens=False, break_long_words=False)
        ],
        column,
    )


def _latex_field(field: str, column: Column) -> str:
    if not column.wraps:
        return _stacked(_lines(field.replace("-", "−")) if column.is_numeric else [field], column)
    pieces = (
        re.findall(r".{4,9}[_/(=-]|.{1,9}(?:.{1,2}$)?", word) if _is_unbreakable(word) else [word]
        for word in field.split()
    )
    return "\\raggedright\\hspace{0pt}" + " ".join("\\allowbreak{}".join(map(markup.latex, word)) for word in pieces)


def _is_unbreakable(word: str) -> bool:
    """Whether it is long, and no word that TeX could hyphenate."""
    return len(word) > 11 and not re.fullmatch(r"[A-Za-z]{,16}\W?", word)


def _lines(numbers: str) -> list[str]:
    """An interval stands under its mean."""
    mean, bracket, interval = numbers.partition(" [")
    return [mean, f"[{interval}"] if bracket else [mean]


def _stacked(lines: list[str], column: Column) -> str:
    text = "\\\\".join(map(markup.latex, lines))
    return f"\\begin{{tabular}}[t]{{@{{}}{'lr'[column.is_numeric]}@{{}}}}{text}\\end{{tabular}}" if lines[1:] else text
