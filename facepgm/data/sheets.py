"""Rows of text cells from delimited text and from xlsx workbooks."""

import csv
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

from facepgm.data.limits import MAX_LINE, MAX_WORKBOOK_BYTES
from facepgm.errors import DataError

Row: TypeAlias = tuple[int, list[str]]
"""The row's number as a spreadsheet shows it, and its cells."""

SPACES = " "

# How undecodable bytes come out, and the zero bytes of UTF-16 and binary files.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_FORMULA = re.compile(rb"[<:]f[ />]")


def text_lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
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
    return [
        (row, [texts[row].get(column, "") for column in range(1, width + 1)])
        for row in sorted(texts)
    ]


def _shown(cell: Any) -> str:
    if isinstance(cell.value, int) and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return str(cell.value)
