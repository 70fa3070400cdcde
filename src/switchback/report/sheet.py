"""A table of plain text, and its Markdown and LaTeX forms."""

from typing import NamedTuple

from switchback.report import markup


class Sheet(NamedTuple):
    header: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        header, *rows = (f"| {' | '.join(map(markup.markdown, row))} |" for row in (self.header, *self.rows))
        return "\n".join([header, "|" + " --- |" * len(self.header), *rows])

    def latex(self) -> str:
        """A booktabs tabular. Columns of prose wrap."""
        longest = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        layout = "".join("p{0.3\\linewidth}" if length > 30 else "l" for length in longest)
        header, *rows = (" & ".join(map(markup.latex, row)) + " \\\\" for row in (self.header, *self.rows))
        lines = [
            f"\\begin{{tabular}}{{{layout}}}",
            "\\toprule",
            header,
            "\\midrule",
            *rows,
            "\\bottomrule",
            "\\end{tabular}",
        ]
        return "% Needs \\usepackage{booktabs}\n" + "\n".join(lines) + "\n"
