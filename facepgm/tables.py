"""The one way in which facepgm writes a CSV file."""

import os
import re
from typing import TYPE_CHECKING, TextIO

from facepgm.files import replacing

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(table: "pd.DataFrame", destination: str | os.PathLike[str] | TextIO) -> None:
    """Write `table` without its index, to a stream or atomically to a UTF-8 file.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    safe = table.rename(columns=as_text)
    for position, kind in enumerate(table.dtypes):
        if kind.kind == "O":
            column = table.iloc[:, position].astype(object)
            risky = {cell: as_text(cell) for cell in column.unique() if as_text(cell) is not cell}
            if risky:
                safe.isetitem(position, column.replace(risky))
    if isinstance(destination, str | os.PathLike):
        with replacing(destination) as draft:
            # With this line ending, a cell that holds either of its characters is quoted.
            safe.to_csv(draft, index=False, encoding="utf-8", lineterminator="\r\n")
    else:
        safe.to_csv(destination, index=False, lineterminator="\n")


def as_text(cell: object) -> object:
    """`cell` itself, unless it is text that a spreadsheet would take for a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return "'" + cell
    return cell
