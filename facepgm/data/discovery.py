"""Telling a manifest from the other tables in a folder."""

from pathlib import Path

from facepgm.data.frame_files import entries
from facepgm.data.gfe import POINTS_ENDING
from facepgm.data.manifest import is_manifest
from facepgm.data.recordings import RECORDING_SUFFIXES
from facepgm.data.table import TABLE_SUFFIXES, Table
from facepgm.data.tracks import open_data_table
from facepgm.errors import DataError


def _is_table(path: Path) -> bool:
    name = path.name.lower()
    # Excel keeps a lock file beside an open workbook.
    return name.endswith(TABLE_SUFFIXES) and not name.endswith(POINTS_ENDING) and name[:2] != "~$"


def table_at(path: Path) -> Table | None:
    return open_data_table(path) if _is_table(path) else None


def manifest_in(folder: Path) -> Table | None:
    """The table called manifest or, failing that, the one that lists files."""
    tables = list(filter(_is_table, entries(folder)))
    named = [entry for entry in tables if entry.stem.lower() == "manifest"]
    manifests = named or list(filter(_lists_files, tables))
    if len(manifests) > 1:
        names = " and ".join(entry.name for entry in manifests)
        raise DataError(f"{folder}: {names} could each be the manifest; give the one that you mean")
    table = table_at(manifests[0]) if manifests else None
    if table and not is_manifest(table):
        refuse_list_of_files(table)
        raise table.fault(table.header_row, "a manifest needs a column named path")
    return table


def _lists_files(path: Path) -> bool:
    try:
        table = open_data_table(path)
        return is_manifest(table) or _column_of_files(table) is not None
    except DataError:
        return False


def _column_of_files(table: Table) -> str | None:
    if "x0" in table.keys or not table.sample:
        return None
    for name, cells in zip(table.names, zip(*table.sample, strict=True), strict=True):
        # A recording may name its own source, which is the same in every row.
        if cells[-1].strip().lower().endswith(RECORDING_SUFFIXES) and name.lower() != "input":
            return name if len(set(cells)) > 1 or len(cells) == 1 else None
    return None


def refuse_list_of_files(table: Table) -> None:
    if name := _column_of_files(table):
        problem = f"a manifest needs a column named path; is that column {name!r}?"
        raise table.fault(table.header_row, problem)
