"""Long, regular tables such as trackers write, parsed several times faster by pandas."""

from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from facepgm.arrays import Floats
from facepgm.data.limits import MAX_FRAMES, check_frames
from facepgm.data.numerals import usual_mark
from facepgm.data.sheets import text_lines

WORTHWHILE_BYTES = 2 * MAX_FRAMES
"""A smaller file is quick to read by row, and cannot hold too many frames."""


def read_regular(
    path: Path, separator: str, skip: int, width: int, numeric: Sequence[int], text: Collection[int]
) -> tuple[list[int], Floats, dict[int, list[str]]] | None:
    """Row numbers, numbers and texts below the first `skip` lines; None if any row is unusual.

    pandas pads short rows and names no row in its errors, so it only gets tables without faults.
    """
    rows = []
    for number, line in islice(enumerate(text_lines(path), 1), skip, None):
        if line != "\n":
            if line.count(separator) != width - 1 or '"' in line:
                return None
            rows.append(number)
            check_frames(len(rows), path, len(numeric))
    if not rows:
        return None

    import pandas as pd

    try:
        frame = pd.read_csv(
            path,
            sep=separator,
            decimal=usual_mark(separator),
            skiprows=skip,
            names=range(width),
            usecols=[*numeric, *text],
            dtype=dict.fromkeys(numeric, np.float64) | dict.fromkeys(text, object),
            na_values={column: ["", "nan", "NaN", "NA"] for column in numeric},
            keep_default_na=False,
            skipinitialspace=True,
        )
    except ValueError:
        return None
    numbers = np.require(frame[list(numeric)].to_numpy(), requirements="W")
    if len(numbers) != len(rows) or np.isnan(numbers).all(axis=1).any():
        return None
    return rows, numbers, {column: frame[column].tolist() for column in text}
