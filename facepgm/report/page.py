"""A report: sections of text, tables and figures, written as one self-contained page."""

import base64
import math
import os
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files
from numbers import Integral, Real
from pathlib import Path
from typing import TypeAlias

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from facepgm.files import remove_leftovers, replacing, write_csv
from facepgm.ownership import in_the_way
from facepgm.report.drawing import Drawing
from facepgm.report.style import figure_bytes, printable

MISSING = "–"
SIMULATED = "The data is simulated: these figures say nothing about real faces."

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


def in_percent(table: pd.DataFrame) -> pd.DataFrame:
    """A table of percentages as text with one decimal, and nothing where there is no figure."""
    return table.map(lambda value: "" if pd.isna(value) else f"{value:.1f}")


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


@dataclass(frozen=True)
class Picture:
    """A figure as it is saved, in both forms."""

    name: str
    caption: str
    svg: bytes
    pdf: bytes
    small: bool
    """It may stand beside another."""

    @property
    def address(self) -> str:
        # As an image, a picture can share no ids or styles with the page, and runs no script.
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


Content: TypeAlias = str | dict[str, str] | Table | Picture


@dataclass
class Section:
    """Each method adds to the end of the section. All text is plain text, never markup."""

    title: str
    report: "Report" = field(repr=False)
    blocks: list[Content] = field(default_factory=list)

    def text(self, paragraph: str) -> None:
        self.blocks.append(paragraph)

    def terms(self, meanings: Mapping[str, str]) -> None:
        """Add a list of terms, each with what it means."""
        if meanings:
            self.blocks.append(dict(meanings))

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str = "",
        *,
        shown: pd.DataFrame | None = None,
        bold: Collection[tuple[int, int]] = (),
        folded: bool = False,
        footer: int = 0,
    ) -> None:
        """Add a table, which also becomes tables/NAME.csv and tables/NAME.tex.

        The page and LaTeX use `shown` if it is given, with its (row, column) cells `bold`.
        A `folded` table opens on a click. The last `footer` rows stand below a rule.
        """
        data = flattened(table)
        cells = data if shown is None else flattened(shown)
        stem = self._stem(name, Table)
        self.blocks.append(Table(stem, caption, data, cells, bold, folded, footer))

    def figure(self, name: str, figure: Figure | Drawing, caption: str = "") -> None:
        """Add a figure, which also becomes figures/NAME.svg and figures/NAME.pdf."""
        figure = figure.figure if isinstance(figure, Drawing) else figure
        svg, pdf = figure_bytes(figure, "svg"), figure_bytes(figure, "pdf")
        small = figure.get_figwidth() < 5.3
        self.blocks.append(Picture(self._stem(name, Picture), caption, svg, pdf, small))

    def _stem(self, name: str, kind: type[Table | Picture]) -> str:
        """A file name that is safe everywhere and not yet taken."""
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        stem = re.sub(r"[^a-z0-9_]+", "-", letters.lower())[:80].strip("-") or "unnamed"
        taken = {block.name for block in self.report.blocks() if isinstance(block, kind)}
        numbered = (f"{stem}-{number}" for number in range(2, len(taken) + 2))
        return next(choice for choice in (stem, *numbered) if choice not in taken)


@dataclass
class Report:
    """A page of sections, which `write` saves with its tables and figures.

    title, subtitle: its heading, and the line below that.
    answer: the finding in a sentence, shown first.
    warnings: what a reader must know before trusting it.
    sections, appendices: in order; `section` adds to them.
    """

    title: str
    answer: str = ""
    subtitle: str = ""
    warnings: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    appendices: list[Section] = field(default_factory=list)

    def section(self, title: str, text: str = "", *, appendix: bool = False) -> Section:
        """Start a section after those that are there; appendices stay last."""
        section = Section(title, self, [text] if text else [])
        (self.appendices if appendix else self.sections).append(section)
        return section

    def blocks(self) -> list[Content]:
        return [block for section in self.sections + self.appendices for block in section.blocks]

    def html(self) -> str:
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.tests["table"] = lambda block: isinstance(block, Table)
        environment.filters["interval"] = split_interval
        source = files("facepgm.report").joinpath("page.html").read_text(encoding="utf-8")
        sections = [section for section in self.sections + self.appendices if section.blocks]
        return environment.from_string(source).render(report=self, sections=sections)

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Write report.html, tables/ and figures/ into `folder`, and return the page's path.

        An earlier report's tables and figures are removed, unless they were edited since.
        """

        def free(stem: str, *suffixes: str) -> str:
            """These names are known only after the work, which a user's file must not undo."""
            taken = any(in_the_way(Path(folder, stem + suffix)) for suffix in suffixes)
            return free(f"{stem}.new", *suffixes) if taken else stem

        contents, written = {}, []
        for block in self.blocks():
            if isinstance(block, Table):
                stem = free(f"tables/{block.name}", ".csv", ".tex")
                written.append(f"{stem}.csv")
                write_csv(block.data, Path(folder, written[-1]))
                contents[f"{stem}.tex"] = block.latex().encode()
            elif isinstance(block, Picture):
                stem = free(f"figures/{block.name}", ".svg", ".pdf")
                contents |= {f"{stem}.svg": block.svg, f"{stem}.pdf": block.pdf}
        contents["report.html"] = self.html().encode(errors="replace")
        for name, content in contents.items():
            with replacing(Path(folder, name)) as draft:
                draft.write_bytes(content)
        earlier = [*Path(folder).glob("tables/*"), *Path(folder).glob("figures/*")]
        remove_leftovers(Path(folder, ".report-files"), earlier, [*written, *contents])
        return Path(folder, "report.html")
