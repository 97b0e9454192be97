"""Finding a table's separator and its header, below any title or notes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from functools import lru_cache
from pathlib import Path

from facepgm.data.numerals import is_missing, is_number
from facepgm.data.sheets import SPACES, Row, text_lines
from facepgm.errors import DataError

SAMPLE = 60
"""Rows that are looked at to tell what a table is."""

_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_MANY_NUMBERS = re.compile(r"(?:[0-9][-+.,;|\t e]{0,4}){40}")


def tidy(cell: str) -> str:
    """A cell without stray or invisible spaces, and with its accents in one form."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", re.sub("[\u200b\ufeff]", "", cell))
    return cell.strip()


@lru_cache(4096)
def key(name: str) -> str:
    """A column's name without case, spaces or punctuation: "Face ID" is face_id."""
    return re.sub(r"[\W_]", "", tidy(name).casefold())


def text_start(path: Path, keys: Set[str]) -> tuple[str, int, bool]:
    """The separator, the table's first line, and whether that line is a header."""
    lines, numeric = [], 0
    for number, line in enumerate(text_lines(path), 1):
        if line.strip():
            lines.append((number, line))
            numeric += bool(_MANY_NUMBERS.search(line))
        # No header lies below rows of numbers, and those can be long.
        if len(lines) == SAMPLE or (numeric >= 3 and 2 * numeric > len(lines)):
            break
    splits = {
        mark: [(number, _loose_cells(line, mark)) for number, line in lines]
        for mark in _SEPARATORS
        if mark == "," or any(mark in line for _, line in lines)
    }
    headers = {mark: _named_row(rows, keys) for mark, rows in splits.items() if mark != SPACES}
    named = {mark: header for mark, header in headers.items() if header}
    if named:
        separator = max(named, key=lambda mark: (len(named[mark][1]), mark == ","))
        return separator, named[separator][0], True
    separator = next((mark for mark, rows in splits.items() if _divides(mark, rows)), ",")
    return separator, *first_row(path, splits[separator], keys)


def table_sheet(path: Path, sheets: dict[str, list[Row]], keys: Set[str]) -> list[Row]:
    """The one sheet with a known name or, failing that, with numbers."""
    filled = {title: rows[:SAMPLE] for title, rows in sheets.items() if rows}
    titles = (
        [title for title, rows in filled.items() if _named_row(rows, keys)]
        or [title for title, rows in filled.items() if any(_is_data(c) for _, c in rows)]
        or list(filled)
    )
    if len(titles) > 1:
        names = " and ".join(map(repr, titles))
        raise DataError(f"{path}: the sheets {names} could each be the table; keep one")
    return sheets[titles[0]] if titles else []


def first_row(path: Path, rows: Sequence[Row], keys: Set[str]) -> tuple[int, bool]:
    """Where the table starts, and whether that row is a header."""
    if named := _named_row(rows, keys):
        return named[0], True
    rows = [row for row in rows if _filled(row[1])]
    if not rows:
        raise DataError(f"{path} is empty")
    width = Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]
    data = next((i for i, (_, c) in enumerate(rows) if len(c) >= width and _is_data(c)), None)
    if data == 0 or (data and _is_data(rows[0][1]) and _is_data(rows[data - 1][1])):
        return rows[0][0], False
    return max(rows[:data], key=lambda row: _filled(row[1]))[0], True


def _loose_cells(line: str, separator: str) -> list[str]:
    """One line's cells, however badly it is quoted."""
    if separator == SPACES:
        return line.split()
    return re.sub(r'"[^"]*"', lambda m: m[0][1:-1].replace(separator, "?"), line).split(separator)


def _filled(cells: Iterable[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _named_row(rows: Sequence[Row], keys: Set[str]) -> Row | None:
    """The fullest row with a known name: a title may hold such a word too."""

    def is_named(row: Row) -> bool:
        return any(key(c) in keys for c in row[1] if len(c) < 80 and c.strip("0123456789.,-+ \n"))

    return max(filter(is_named, rows), key=lambda row: _filled(row[1]), default=None)


def _divides(separator: str, rows: Sequence[Row]) -> bool:
    split = [cells for _, cells in rows if len(cells) > 1]
    return 2 * len(split) > len(rows) and (separator != SPACES or _is_data(split[-1]))


def _is_data(cells: Sequence[str]) -> bool:
    given = [cell for cell in cells if not is_missing(cell)]
    if not given:
        return any(cell.strip().casefold() == "nan" for cell in cells)
    # pandas heads an array's columns with their positions.
    positions = [cell.strip() for cell in given] == list(map(str, range(len(given))))
    return 2 * sum(map(is_number, given)) >= len(given) and not (positions and len(given) > 2)
