"""Reading a long table through pandas, once every row is known to be regular."""

from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.data.limits import MAX_LINE, check_frames
from facepgm.data.tables.numerals import usual_mark
from facepgm.data.tables.sheets import encoding_of, tidy

_MISSING = ("", "nan", "NaN", "NA")


def read_regular(
    path: Path,
    separator: str,
    skip: int,
    width: int,
    numeric: Sequence[int],
    text: Collection[int],
    missing: Collection[str],
) -> tuple[Sequence[int], Floats, dict[int, list[str]]] | None:
    """Row numbers, numbers and texts below the first `skip` lines; None if any row is unusual.

    pandas pads short rows and names no row in its errors, so it only gets tables without faults.
    """
    rows = _regular_rows(path, separator, skip, width, len(numeric))
    if rows is None or not len(rows):
        return None

    import pandas as pd

    try:
        frame = pd.read_csv(
            path,
            sep=separator,
            encoding=encoding_of(path).removesuffix("-sig"),
            decimal=usual_mark(separator),
            skiprows=skip,
            names=range(width),
            usecols=[*numeric, *text],
            dtype=dict.fromkeys(numeric, np.float64) | dict.fromkeys(text, object),
            na_values={column: [*_MISSING, *missing] for column in numeric},
            keep_default_na=False,
            skipinitialspace=True,
        )
    except ValueError:
        return None
    if len(frame) != len(rows):
        return None
    numbers = np.require(frame[list(numeric)].to_numpy(), requirements="W")
    texts = {column: _tidied(frame[column].tolist()) for column in text}
    blank = np.flatnonzero(np.isnan(numbers).all(axis=1)).tolist()
    if any(not any(cells[row] for cells in texts.values()) for row in blank):
        return None
    unbroken = rows[-1] - rows[0] + 1 == len(rows)
    return range(rows[0], rows[-1] + 1) if unbroken else rows.tolist(), numbers, texts


def _tidied(cells: list[str]) -> list[str]:
    return cells if all(tidy(cell) == cell for cell in set(cells)) else list(map(tidy, cells))


def _regular_rows(path: Path, separator: str, skip: int, width: int, values: int) -> Ints | None:
    """The numbers of the lines with separators, if each has them all and no quote."""
    others = bytes(set(range(256)) - set(f'{separator}\n"\0'.encode()))
    whole, parts, done = (separator * (width - 1)).encode(), [], skip
    try:
        with path.open(encoding=encoding_of(path)) as file:
            list(islice(iter(lambda: file.readline(MAX_LINE), ""), skip))
            while text := file.read(MAX_LINE) + file.readline(MAX_LINE):
                frame = text.encode().translate(None, others).removesuffix(b"\n") + b"\n"
                count = frame.count(b"\n")
                if frame == (whole + b"\n") * count:
                    parts.append(done + 1 + np.arange(count))
                elif set(lines := frame.split(b"\n")) <= {whole, b""}:
                    parts.append(done + 1 + np.flatnonzero(list(map(len, lines))))
                else:
                    return None
                done += count
                check_frames(sum(map(len, parts)), path, values)
    except UnicodeError:
        return None
    return np.concatenate(parts) if parts else None
