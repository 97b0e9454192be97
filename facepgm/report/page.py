"""A report: sections of text, tables and figures, written as one self-contained page."""

import base64
import hashlib
import os
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import TypeAlias

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from facepgm.files import replacing
from facepgm.report.drawing import Drawing
from facepgm.report.style import figure_bytes
from facepgm.report.tables import Table, flattened, split_interval
from facepgm.tables import write_csv


@dataclass(frozen=True)
class Picture:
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


Block: TypeAlias = str | dict[str, str] | Table | Picture


@dataclass
class Section:
    """Each method adds to the end of the section. All text is plain text, never markup."""

    title: str
    report: "Report" = field(repr=False)
    blocks: list[Block] = field(default_factory=list)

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
    title: str
    answer: str = ""
    """The finding in a sentence, shown first."""
    subtitle: str = ""
    warnings: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    appendices: list[Section] = field(default_factory=list)

    def section(self, title: str, text: str = "", *, appendix: bool = False) -> Section:
        """Start a section after those that are there; appendices stay last."""
        section = Section(title, self, [text] if text else [])
        (self.appendices if appendix else self.sections).append(section)
        return section

    def blocks(self) -> list[Block]:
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
        contents, written = {}, []
        for block in self.blocks():
            if isinstance(block, Table):
                written.append(f"tables/{block.name}.csv")
                write_csv(block.data, Path(folder, written[-1]))
                contents[f"tables/{block.name}.tex"] = block.latex().encode()
            elif isinstance(block, Picture):
                contents[f"figures/{block.name}.svg"] = block.svg
                contents[f"figures/{block.name}.pdf"] = block.pdf
        contents["report.html"] = self.html().encode(errors="replace")
        for name, content in contents.items():
            with replacing(Path(folder, name)) as draft:
                draft.write_bytes(content)
        _remove_leftovers(Path(folder), [*written, *contents])
        return Path(folder, "report.html")


def _remove_leftovers(folder: Path, written: list[str]) -> None:
    """Delete what the last report's list shows to be its own, and list this report's files."""

    def entry(name: str) -> bytes:
        return hashlib.sha256(os.fsencode(name) + (folder / name).read_bytes()).hexdigest().encode()

    listing = folder / ".report-files"
    earlier = listing.read_bytes().split() if listing.exists() else []
    for path in [*folder.glob("tables/*"), *folder.glob("figures/*")]:
        name = f"{path.parent.name}/{path.name}"
        if name not in written and path.is_file() and entry(name) in earlier:
            path.unlink()
    with replacing(listing) as draft:
        draft.write_bytes(b"\n".join(map(entry, written)))
