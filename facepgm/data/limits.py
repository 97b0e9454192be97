"""Sizes past which input is refused before it is read."""

import stat
from pathlib import Path

from facepgm.errors import DataError
from facepgm.ownership import reading

MAX_FRAMES = 2_000_000
"""In one clip: over 18 hours at 30 frames a second."""

MAX_FILE_BYTES = 4 * 2**30
"""Of one table or array; videos have no such limit."""

MAX_WORKBOOK_BYTES = 64 * 2**20
"""Of an xlsx file once unpacked: about a million cells."""

MAX_COLUMNS = 10_000
MAX_FRAME_LABELS = 1_000
MAX_LINE = 1_000_000
"""Characters in one row of a text table."""

MAX_VALUES = 400_000_000
"""Frames × values a frame in one clip, which take 3 GiB."""


def check_frames(frames: float, where: object, values_a_frame: int = 1) -> None:
    if frames > MAX_FRAMES:
        raise DataError(
            f"{where}: {frames:,.0f} frames is past the limit of {MAX_FRAMES:,} in one clip; "
            "split the recording"
        )
    if frames * values_a_frame > MAX_VALUES:
        raise DataError(
            f"{where}: {frames:,.0f} frames of {values_a_frame:,} values is past the limit of "
            f"{MAX_VALUES:,} values in one clip; split the recording"
        )


def check_file(path: Path) -> None:
    status = path.stat()
    reading(path)
    if not stat.S_ISREG(status.st_mode):
        raise DataError(f"{path} is not an ordinary file")
    if status.st_size > MAX_FILE_BYTES:
        raise DataError(
            f"{path}: {status.st_size / 2**30:.1f} GiB is past the limit of "
            f"{MAX_FILE_BYTES / 2**30:.0f} GiB in one file; split the recording"
        )
