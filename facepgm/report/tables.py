"""A table as it is shown on the page and typeset in LaTeX."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real

import pandas as pd

from facepgm.report.style import printable

MISSING = "–"

_AT_MOST_A_LINE_WIDE = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "{''}"}
    # After a line break, a bare [ or * would be read as its argument.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
    | {"–": "--", "−": "$-$", "×": r"$\times$", "→": r"$\to$", "±": r"$\pm$"}
    | {"≤": r"$\le$", "≥": r"$\ge$", "ᵢ": "$_i$", "≈": r"$\approx$", "\N{NO-BREAK SPACE}": "~"}
)


@dataclass(frozen=True)
class Table:
    """`data` holds the exact values, for CSV; `shown` the cells that a reader sees."""

    name: str
    caption: str
    data: pd.DataFrame
    shown: pd.DataFrame
    bold: Collection[tuple[int, int]] = ()
    """(row, column) places in `shown`."""
    folded: bool = False
    footer: int = 0

    @property
    def header(self) -> list[str]:
        return [printable(column) for column in self.shown.columns]

    @cached_property
    def rows(self) -> list[list[str]]:
        return [list(map(cell_text, row)) for row in self.shown.itertuples(index=False, name=None)]

    @property
    def numeric(self) -> list[bool]:
        """The columns to align on the right: those with numbers and no words."""
        columns = [" ".join(cells) for cells in zip(*self.rows, strict=True)]
        figures = [not any(map(str.isalpha, cells.replace(" to ", ""))) for cells in columns]
        return figures or [False] * len(self.header)

    def latex(self) -> str:
        """A `table` environment, for the booktabs and graphicx packages."""
        body = [
            [
                rf"\textbf{{{_escaped(cell)}}}" if (row, column) in self.bold else _escaped(cell)
                for column, cell in enumerate(cells)
            ]
            for row, cells in enumerate(self.rows)
        ]
        lines = [" & ".join(cells) + r" \\" for cells in [map(_escaped, self.header), *body]]
        if self.footer:
            lines.insert(-self.footer, r"\midrule")
        alignment = "".join("r" if numeric else "l" for numeric in self.numeric)
        return "\n".join([
            r"\begin{table}", r"\centering", rf"\caption{{{_escaped(self.caption)}}}",
            rf"\label{{tab:{self.name}}}", _AT_MOST_A_LINE_WIDE + "{%",
            rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", lines[0], r"\midrule", *lines[1:],
            r"\bottomrule", r"\end{tabular}}", r"\end{table}", "",
        ])  # fmt: skip


def flattened(table: pd.DataFrame) -> pd.DataFrame:
    """One header row, and row names as a column, so that a pivot table loses nothing."""
    if isinstance(table.columns, pd.MultiIndex):
        table = table.set_axis([" ".join(map(str, key)).strip() for key in table.columns], axis=1)
    counted = table.index.names == [None] and table.index.dtype.kind == "i"
    return table if counted else table.reset_index(allow_duplicates=True)


def cell_text(cell: object) -> str:
    if isinstance(cell, Real) and not isinstance(cell, Integral):
        number = float(cell)
        if math.isnan(number):
            return MISSING
        whole = math.isfinite(number) and abs(number) >= 1000
        return f"{number:,.0f}" if whole else f"{number:.4g}"
    return MISSING if cell is None or cell is pd.NA else printable(cell)


def split_interval(cell: str) -> tuple[str, str]:
    """A value, and the interval that follows it, if any."""
    match = re.fullmatch(r"(\S+ )(\(\S+ to \S+\))", cell)
    return (match[1], match[2]) if match else (cell, "")


def _escaped(text: str) -> str:
    return printable(text).translate(_LATEX)
