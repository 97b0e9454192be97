"""Rows of text cells from delimited text and xlsx workbooks, and finding their header."""

import csv
import re
import unicodedata
import warnings
import zipfile
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

from facepgm.data.limits import MAX_LINE, MAX_WORKBOOK_BYTES
from facepgm.data.tables.numerals import is_missing, is_number
from facepgm.errors import DataError

Row: TypeAlias = tuple[int, list[str]]
"""The row's number as a spreadsheet shows it, and its cells."""

SPACES = " "

# How undecodable bytes come out, and the zero bytes of UTF-16 and binary files.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_FORMULA = re.compile(rb"[<:]f[ />]")

SAMPLE = 60
"""Rows that are looked at to tell what a table is."""

_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_MANY_NUMBERS = re.compile(r"(?:[0-9][-+.,;|\t e]{0,4}){16}")


def encoding_of(path: Path) -> str:
    """UTF-16 if its mark says so, as in Excel's "Unicode text"; else UTF-8."""
    with path.open("rb") as file:
        return "utf-16" if file.read(2) in (BOM_UTF16_LE, BOM_UTF16_BE) else "utf-8-sig"


def text_lines(path: Path) -> Iterator[str]:
    encoding = encoding_of(path)
    errors = "replace" if encoding == "utf-16" else "surrogateescape"
    with path.open(encoding=encoding, errors=errors) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
            if ("\0" in line or not line.isascii()) and _NOT_TEXT.search(line):
                raise DataError(
                    f'{path}, row {number}: the encoding is not UTF-8; save it as "CSV UTF-8" '
                    "or as xlsx"
                )
            if len(line) == MAX_LINE:
                raise DataError(f"{path}, row {number}: past the limit of {MAX_LINE:,} characters")
            yield line


def text_rows(path: Path, separator: str, first: int) -> Iterator[Row]:
    """The rows from line `first` on."""
    lines = enumerate(text_lines(path), 1)
    for number, line in lines:
        if number < first:
            continue
        if separator == SPACES:
            yield number, line.split()
        elif '"' not in line:
            # Several times faster than the csv module, which an hour of frames makes worthwhile.
            yield number, line.rstrip("\n").split(separator)
        else:
            # A quoted cell may go on over further lines.
            text = chain([line], (further for _, further in lines))
            padding = rf'(?<=") +(?={re.escape(separator)}|$)'
            text = chain(re.sub(padding, "", part) for part in text)
            reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                yield number, next(reader)
            except csv.Error as error:
                raise DataError(f"{path}, row {number}: a quote is misplaced ({error})") from None


def workbook_sheets(path: Path) -> dict[str, list[Row]]:
    """The rows of each visible sheet, with cells as the spreadsheet shows them."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size <= MAX_WORKBOOK_BYTES:
                computes = any(_FORMULA.search(archive.read(name)) for name in archive.namelist())
                # openpyxl warns of styles and extensions that have no bearing on values.
                with warnings.catch_warnings(action="ignore"):
                    values = openpyxl.load_workbook(path, data_only=True)
                    formulas = openpyxl.load_workbook(path) if computes else values
    except OSError:
        raise
    except Exception as error:
        raise DataError(f"{path} is damaged or is no xlsx workbook ({error})") from None
    if size > MAX_WORKBOOK_BYTES:
        limit = MAX_WORKBOOK_BYTES // 2**20
        raise DataError(f"{path} unpacks to more than the limit of {limit} MiB; save it as CSV")
    return {
        sheet.title: _sheet_rows(path, sheet, formulas[sheet.title])
        for sheet in values.worksheets
        if sheet.sheet_state == "visible"
    }


def _sheet_rows(path: Path, sheet: Any, formulas: Any) -> list[Row]:
    # Only the cells that exist: one stray format can stretch a sheet to a million rows.
    texts: dict[int, dict[int, str]] = {}
    for (row, column), written in formulas._cells.items():
        cell = sheet.cell(row, column)
        if written.data_type == "f":
            where = f"{path}, row {row}: the formula in {cell.coordinate}"
            if cell.value is None and cell.data_type == "n":
                raise DataError(f"{where} has no saved value; open and save it in a spreadsheet")
            if re.fullmatch(r"=\+?[0-9]+(\+[0-9]+)+", str(written.value)):
                raise DataError(f"{where} adds up what may be FACS codes; enter it as text")
        if cell.value is not None:
            texts.setdefault(row, {})[column] = _shown(cell)
    for merged in sheet.merged_cells.ranges:
        if text := texts.get(merged.min_row, {}).get(merged.min_col):
            for row in range(merged.min_row, merged.max_row + 1):
                if row in texts:
                    texts[row][merged.min_col] = text
    width = max((max(cells) for cells in texts.values()), default=0)
    # The first row of each gap stays, since it may be a lost frame.
    return [
        (row, [texts.get(row, {}).get(column, "") for column in range(1, width + 1)])
        for row in sorted({*texts, *(row + 1 for row in texts)})
    ]


def _shown(cell: Any) -> str:
    if isinstance(cell.value, int) and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return str(cell.value)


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

    def known(cells: Sequence[str]) -> int:
        return sum(key(c) in keys for c in cells if len(c) < 80 and c.strip("0123456789.,-+ \n"))

    ranks = [(_filled(row[1]), count, -row[0], row) for row in rows if (count := known(row[1]))]
    return max(ranks)[-1] if ranks else None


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
