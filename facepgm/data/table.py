"""The one reader of tables: it finds the separator and the header, and checks every row."""

import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facepgm.arrays import Floats
from facepgm.data.limits import MAX_COLUMNS, check_file, check_frames
from facepgm.data.numerals import DecimalMarks, is_missing, is_number, to_number, to_numbers
from facepgm.data.sheets import SEPARATORS, Row, loose_cells, text_lines, text_rows, workbook_sheets
from facepgm.errors import DataError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_SAMPLE = 60


def tidy(cell: str) -> str:
    """A cell without stray or invisible spaces, and with its accents in one form."""
    return unicodedata.normalize("NFC", re.sub("[\u200b\ufeff]", "", cell)).strip()


def key(name: str) -> str:
    """A column's name without case, spaces or punctuation: "Face ID" is face_id."""
    return re.sub(r"[\W_]", "", tidy(name).casefold())


class Cells(NamedTuple):
    """Chosen columns: (rows, columns) numbers, and a list of texts by column."""

    rows: list[int]
    numbers: Floats
    texts: Mapping[int, list[str]]


@dataclass(frozen=True)
class Table:
    """A table whose header has been found. Without one, columns are named 0, 1, 2 and so on."""

    path: Path
    names: Sequence[str]
    header_row: int | None
    separator: str | None
    body: Callable[[], Iterable[Row]]

    @cached_property
    def keys(self) -> list[str]:
        return [key(name) for name in self.names]

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first rows."""
        return [cells for _, cells in islice(self.rows(), _SAMPLE)]

    def fault(self, row: int | None, problem: object) -> DataError:
        return DataError(f"{self.path}{f', row {row}' if row else ''}: {problem}")

    def find(self, *names: str) -> int | None:
        """The column that has the first of these names to occur."""
        for name in names:
            if self.keys.count(key(name)) > 1:
                raise self.fault(self.header_row, f"more than one column is named {name!r}")
            if key(name) in self.keys:
                return self.keys.index(key(name))
        return None

    def rows(self, complete: bool = False, gapless: bool = False) -> Iterator[Row]:
        """The rows that are not empty, each as wide as the header.

        With `complete`, a short row is an error; with `gapless`, so are empty cells between rows.
        """
        width, gap, count = len(self.names), None, 0
        for number, cells in self.body():
            if not any(map(tidy, cells)):
                gap = gap or (number if count and len(cells) > 1 else None)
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
            count += 1
            yield number, cells

    def read(
        self, numeric: Sequence[int] = (), text: Collection[int] = (), gapless: bool = False
    ) -> Cells:
        """Columns as finite numbers, with NaN for missing ones, and others as tidy text."""
        rows, flat, marks = [], array("d"), DecimalMarks(self.separator)
        texts: dict[int, list[str]] = {column: [] for column in text}
        for number, cells in self.rows(complete=bool(numeric), gapless=gapless):
            rows.append(number)
            check_frames(len(rows), self.path, len(numeric))
            chosen = [cells[column] for column in numeric]
            joined = "\0".join(chosen)
            try:
                flat.fromlist(to_numbers(chosen, joined))
            except ValueError:
                for column in numeric:
                    self._check_number(number, column, cells[column])
            marks.see(number, chosen, joined)
            for column, found in texts.items():
                found.append(tidy(cells[column]))
        if doubt := marks.doubt():
            raise self.fault(*doubt)
        numbers = np.frombuffer(flat).reshape(len(rows), len(numeric))
        for index, position in np.argwhere(np.isinf(numbers))[:1]:
            raise self.fault(rows[index], f"{self.names[numeric[position]]} is infinite")
        return Cells(rows, numbers, texts)

    def numbers_in(self, rows: Sequence[int], column: int, texts: Sequence[str]) -> Floats:
        """One column's texts as numbers, under the same rules as `read`."""
        body = [(row, ["row", text]) for row, text in zip(rows, texts, strict=True)]
        part = Table(self.path, ["", self.names[column]], None, self.separator, lambda: body)
        return part.read([1]).numbers[:, 0]

    def _check_number(self, row: int, column: int, cell: str) -> None:
        try:
            to_number(cell)
        except ValueError:
            problem = f"{cell.strip()[:40]!r} in column {self.names[column]!r} is not a number"
            raise self.fault(row, problem) from None


def open_table(path: Path, known: Collection[str]) -> Table:
    """The header is the row with a `known` name or, failing that, the one above the numbers."""
    check_file(path)
    keys = set(map(key, known))
    if path.suffix.lower() == ".xlsx":
        sheets = {title: rows for title, rows in workbook_sheets(path).items() if rows}
        headed = {t: rows for t, rows in sheets.items() if _named_row(rows[:_SAMPLE], keys)}
        if len(headed or sheets) > 1:
            titles = " and ".join(map(repr, headed or sheets))
            raise DataError(f"{path}: the sheets {titles} could each be the table; keep one")
        rows = next(iter((headed or sheets).values()), [])
        first, has_header = _first_row(path, rows[:_SAMPLE], keys)
        return _table(path, None, lambda: (row for row in rows if row[0] >= first), has_header)
    lines = list(islice(((n, s) for n, s in enumerate(text_lines(path), 1) if s.strip()), _SAMPLE))
    splits = {mark: [(n, loose_cells(line, mark)) for n, line in lines] for mark in SEPARATORS}
    separator = _separator(splits, keys)
    first, has_header = _first_row(path, splits[separator], keys)
    return _table(path, separator, lambda: text_rows(path, separator, first), has_header)


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _named_row(rows: Sequence[Row], keys: set[str]) -> Row | None:
    """The fullest row with a known name: a title may hold such a word too."""
    named = (row for row in rows if any(key(c) in keys for c in row[1] if not is_number(c)))
    return max(named, key=lambda row: _filled(row[1]), default=None)


def _separator(splits: Mapping[str, Sequence[Row]], keys: set[str]) -> str:
    """The first that splits the header or, where none is known, most of the rows."""
    *marks, spaces = SEPARATORS
    headers = {mark: _named_row(splits[mark], keys) for mark in marks}
    widths = {mark: len(header[1]) for mark, header in headers.items() if header}
    if widths and max(widths.values()) > 1:
        return max(widths, key=lambda mark: widths[mark])
    if not widths:
        for mark, rows in splits.items():
            split = [cells for _, cells in rows if len(cells) > 1]
            if 2 * len(split) > len(rows) and (mark != spaces or _is_data(split[-1])):
                return mark
    return ","


def _is_data(cells: Sequence[str]) -> bool:
    given = [cell for cell in cells if not is_missing(cell)]
    if not given:
        return any(cell.strip().casefold() == "nan" for cell in cells)
    # pandas heads an array's columns with their positions.
    positions = [cell.strip() for cell in given] == list(map(str, range(len(given))))
    return 2 * sum(map(is_number, given)) >= len(given) and not (positions and len(given) > 2)


def _first_row(path: Path, rows: Sequence[Row], keys: set[str]) -> tuple[int, bool]:
    """Where the table starts, and whether that row is a header."""
    rows = [row for row in rows if _filled(row[1])]
    if not rows:
        raise DataError(f"{path} is empty")
    if named := _named_row(rows, keys):
        return named[0], True
    width = Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]
    data = next((i for i, (_, c) in enumerate(rows) if len(c) >= width and _is_data(c)), None)
    if data == 0 or (data and _is_data(rows[0][1]) and _is_data(rows[data - 1][1])):
        return rows[0][0], False
    above = rows[:data]
    return max(above, key=lambda row: _filled(row[1]))[0], True


def _table(
    path: Path, separator: str | None, rows: Callable[[], Iterable[Row]], has_header: bool
) -> Table:
    number, cells = next(iter(rows()))
    names = [tidy(cell) for cell in cells]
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
