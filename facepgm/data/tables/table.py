"""The one reader of tables. It checks every row, and leaves large regular files to pandas."""

import re
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, takewhile
from math import isinf
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facepgm.arrays import Floats
from facepgm.data.limits import MAX_COLUMNS, check_file, check_frames
from facepgm.data.tables.bulk import read_regular
from facepgm.data.tables.numerals import DecimalMarks, to_number, to_numbers
from facepgm.data.tables.sheets import (
    SAMPLE,
    SPACES,
    Row,
    first_row,
    key,
    table_sheet,
    text_rows,
    text_start,
    tidy,
    workbook_sheets,
)
from facepgm.errors import DataError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")

WORTHWHILE_BYTES = 3000
"""For each column. A shorter file is read faster by row than by pandas."""


class Columns(NamedTuple):
    """Chosen columns: (rows, columns) numbers, and a list of texts by column."""

    rows: Sequence[int]
    numbers: Floats
    texts: Mapping[int, list[str]]


@dataclass(frozen=True)
class Table:
    """A table whose header has been found. Without one, columns are named 0, 1, 2 and so on.

    words: cells that stand for a number, or with "" for none, in a column of numbers.
    everything: all rows, with any notes above the header.
    """

    path: Path
    names: Sequence[str]
    header_row: int | None
    separator: str | None
    body: Callable[[], Iterable[Row]]
    words: Mapping[str, str] = field(default_factory=dict)
    everything: Callable[[], Iterable[Row]] = tuple

    @property
    def is_unnamed(self) -> bool:
        """Whether its columns are only numbered."""
        return all(name == str(column) for column, name in enumerate(self.names))

    @cached_property
    def keys(self) -> list[str]:
        return [key(name) for name in self.names]

    @cached_property
    def _key_counts(self) -> Counter[str]:
        return Counter(self.keys)

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first rows."""
        return [cells for _, cells in islice(self.rows(), SAMPLE)]

    def fault(self, row: int | None, problem: object) -> DataError:
        return DataError(f"{self.path}{f', row {row}' if row else ''}: {problem}")

    def find(self, *names: str) -> int | None:
        """The column that has the first of these names to occur."""
        for name in names:
            if count := self._key_counts.get(key(name)):
                if count > 1:
                    raise self.fault(self.header_row, f"more than one column is named {name!r}")
                return self.keys.index(key(name))
        return None

    def noted(self, name: str) -> str:
        """The cell beside `name` in the notes above the header, if there is one."""
        notes = takewhile(lambda row: row[0] < (self.header_row or 0), self.everything())
        return next((tidy(c[1]) for _, c in notes if len(c) > 1 and key(c[0]) == key(name)), "")

    def rows(self, complete: bool = False, gapless: bool = False) -> Iterator[Row]:
        """The rows that are not empty, each as wide as the header.

        With `complete`, a short row is an error; with `gapless`, so is a row of empty cells
        above others, which in a single column is an empty line.
        """
        width, gap = len(self.names), None
        for number, cells in self.body():
            if not any(map(tidy, cells)):
                gap = gap or (number if len(cells) > 1 or width == 1 else None)
                continue
            if gap and gapless:
                raise self.fault(
                    gap,
                    "this empty row may or may not be a lost frame; "
                    "delete it, fill it with NaN, or add a frame column",
                )
            if len(cells) != width:
                if any(map(tidy, cells[width:])) or (complete and len(cells) < width):
                    header = f"the header in row {self.header_row}"
                    above = header if self.header_row else "the first row"
                    raise self.fault(number, f"{len(cells)} cells, but {above} has {width}")
                cells = cells[:width] + [""] * (width - len(cells))
            yield number, cells

    def read(
        self, numeric: Sequence[int] = (), text: Collection[int] = (), gapless: bool = False
    ) -> Columns:
        """Columns as finite numbers, with NaN for missing ones, and others as tidy text."""
        cells = self._read_in_bulk(numeric, text) or self._read_by_row(numeric, text, gapless)
        if np.isinf(cells.numbers).any():
            index, position = np.argwhere(np.isinf(cells.numbers))[0]
            name = self.names[numeric[position]]
            raise self.fault(cells.rows[index], f"the number in column {name!r} is infinite")
        return cells

    def _read_in_bulk(self, numeric: Sequence[int], text: Collection[int]) -> Columns | None:
        if self.separator is None or self.separator == SPACES or not numeric:
            return None
        if self.path.stat().st_size < WORTHWHILE_BYTES * len(self.names):
            return None
        skip, width = self.header_row or 0, len(self.names)
        missing = [word for word, number in self.words.items() if not number]
        found = read_regular(self.path, self.separator, skip, width, numeric, text, missing)
        return found and Columns(*found)

    def _read_by_row(self, numeric: Sequence[int], text: Collection[int], gapless: bool) -> Columns:
        rows, flat, marks = [], array("d"), DecimalMarks(self.separator)
        texts: dict[int, list[str]] = {column: [] for column in text}
        for number, cells in self.rows(complete=bool(numeric), gapless=gapless):
            rows.append(number)
            check_frames(len(rows), self.path, len(numeric))
            chosen = [cells[column] for column in numeric]
            if self.words:
                chosen = [self.words.get(cell.strip(), cell) for cell in chosen]
            joined = "\0".join(chosen)
            try:
                flat.fromlist(to_numbers(chosen, joined))
            except ValueError:
                for column, cell in zip(numeric, chosen, strict=True):
                    self._number(number, column, cell)
            marks.see(number, chosen, joined)
            for column, found in texts.items():
                found.append(tidy(cells[column]))
        if doubt := marks.doubt():
            raise self.fault(*doubt)
        return Columns(rows, np.frombuffer(flat).reshape(len(rows), len(numeric)), texts)

    def numbers_in(self, rows: Sequence[int], column: int, texts: Sequence[str]) -> Floats:
        """One column's texts as numbers, under the same rules as `read`."""
        # Whole numbers leave no doubt about decimal marks.
        with suppress(ValueError, OverflowError):
            return by_text(texts, int)
        marks, numbers = DecimalMarks(self.separator), []
        for row, text in zip(rows, texts, strict=True):
            numbers.append(self._number(row, column, text))
            marks.see(row, [text], text)
        if doubt := marks.doubt():
            raise self.fault(*doubt)
        return np.array(numbers)

    def _number(self, row: int, column: int, cell: str) -> float:
        try:
            if not isinf(number := to_number(cell)):
                return number
            problem = "is infinite"
        except ValueError:
            grouped = ":" not in cell and re.search(r"\d[.,'\s]\d{3}(\D|$)", cell)
            problem = "is not a number" + "; leave out thousands separators" * bool(grouped)
        raise self.fault(row, f"{tidy(cell)[:40]!r} in column {self.names[column]!r} {problem}")


def by_text(texts: Sequence[str], number: Callable[[str], float]) -> Floats:
    """(texts,) the `number` of each text, found once however often it occurs."""
    known = {text: float(number(text)) for text in set(texts)}
    if len(known) == 1:
        return np.full(len(texts), known[texts[0]])
    return np.fromiter(map(known.__getitem__, texts), np.float64, len(texts))


def open_table(path: Path, known: Collection[str]) -> Table:
    """The header is the row with a `known` name or, failing that, the one above the numbers."""
    check_file(path)
    keys = set(map(key, known))
    if path.suffix.lower() == ".xlsx":
        rows = table_sheet(path, workbook_sheets(path), keys)
        first, has_header = first_row(path, rows[:SAMPLE], keys)
        table = _table(path, None, lambda: (row for row in rows if row[0] >= first), has_header)
        return replace(table, everything=lambda: rows)
    separator, first, has_header = text_start(path, keys)
    table = _table(path, separator, lambda: text_rows(path, separator, first), has_header)
    return replace(table, everything=lambda: text_rows(path, separator, 1))


def table_of(
    path: Path, names: Sequence[str], rows: Sequence[Row], separator: str | None = None
) -> Table:
    """Rows that were read from a file in some other way. A row numbered 0 has no number."""
    return Table(path, names, 0, separator, lambda: rows)


def _table(
    path: Path, separator: str | None, rows: Callable[[], Iterable[Row]], has_header: bool
) -> Table:
    number, cells = next(iter(rows()))
    # pandas invents these names for columns that have none, and saves them again.
    names = [re.sub(r"^Unnamed: [0-9.]+$", "", tidy(cell)) for cell in cells]
    if len(names) > MAX_COLUMNS:
        raise DataError(f"{path}: {len(names):,} columns is past the limit of {MAX_COLUMNS:,}")
    while len(names) > 1 and not names[-1]:
        names.pop()
    if not has_header:
        return Table(path, [str(i) for i in range(len(names))], None, separator, rows)
    # numpy.savetxt writes its header as a comment.
    names = names[1:] if names[0] == "#" and separator == " " else names
    names[0] = names[0].removeprefix("# ")
    return Table(path, names, number, separator, lambda: islice(rows(), 1, None))
