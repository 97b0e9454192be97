"""When a table's frames were taken: their numbers, their clock and its unit."""

from collections.abc import Callable, Sequence

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.data.limits import check_frames
from facepgm.data.tables.table import Table
from facepgm.errors import DataError

STATE_RATE = "state the rate, in a manifest's column rate or with predict's --rate"

_SLOWEST, _FASTEST = 1.001, 300
"""Frames a second that a clock of unknown unit may give. Frame numbers give 1 or less."""
_FASTEST_NAMED = 10_000
_USUAL_RATES = (30, 25, 60, 24, 50, 30 / 1.001, 60 / 1.001, 24 / 1.001, 15, 20, 120, 100)


def frame_numbers(table: Table, row_of: Callable[[int], int], frames: Floats) -> Ints:
    """A `frame` column as whole numbers, none of which may come twice."""
    for index in np.flatnonzero(~((frames == frames.round()) & (abs(frames) < 1e15)))[:1]:
        raise table.fault(row_of(index), "the frame number is missing or is no whole number")
    order = frames.argsort(kind="stable")
    for index in np.flatnonzero(np.diff(frames[order]) == 0)[:1]:
        first, second = order[index : index + 2]
        raise table.fault(
            row_of(second),
            f"frame {frames[first]:.0f} is in row {row_of(first)} too; if these are different "
            "faces, tell them apart in a face_id column; give each recording a file of its own",
        )
    return frames.astype(np.intp)


def with_skipped(given: Ints, where: object) -> tuple[Ints, Ints]:
    """Every frame's number, and its index in `given`, which is -1 for a skipped frame.

    A tracker that was told to take every nth frame has lost none, so the usual step counts.
    """
    order = given.argsort(kind="stable")
    steps = np.diff(given[order])
    if (steps == 1).all():
        check_frames(len(given), where)
        return given[order], order
    usual = np.quantile(steps, 0.5, method="lower") if len(steps) > 1 else 1
    places = np.append(0, np.maximum(np.ceil(steps / usual - 0.5), 1).cumsum())
    check_frames(places[-1] + 1, where)
    chosen = np.full(int(places[-1]) + 1, -1)
    chosen[places.astype(np.intp)] = order
    return np.interp(np.arange(len(chosen)), places, given[order]).round().astype(np.intp), chosen


def check_rising(
    table: Table, row_of: Callable[[int], int], column: int, times: Floats, remedy: str = ""
) -> None:
    for index in np.flatnonzero(~(np.diff(times, prepend=-np.inf) > 0))[:1]:
        problem = "the time is missing, or no later than the frame before's"
        raise table.fault(row_of(index), f"{problem}, in column {table.names[column]!r}{remedy}")


def unit_of(table: Table, column: int, steps: Floats, units: Sequence[float], named: bool) -> float:
    """Which of `units` a second makes the clock's `steps` from frame to frame a camera's.

    named: the file gives the unit, so that a sensor's rate is believed too.
    """
    if not len(steps):
        return units[0]
    step = np.quantile(steps, 0.5, method="lower")
    slowest, fastest = (0, _FASTEST_NAMED) if named else (_SLOWEST, _FASTEST)
    for unit in units:
        if slowest < unit / step <= fastest:
            return unit
    raise _doubtful_clock(table, column, units[0] / step)


def _doubtful_clock(table: Table, column: int, rate: float) -> DataError:
    return table.fault(
        None,
        f"column {table.names[column]!r} gives {rate:.4g} frames a second, as few cameras do; "
        "if the times are milliseconds, call their column time_ms (if seconds, time_s) or give "
        f"a manifest a column time_unit; or {STATE_RATE}",
    )


def rate_between(frames: Floats, seconds: Floats) -> float | None:
    """The rate at which each frame falls in its whole second; None if the clock never moves."""
    moved = seconds > 0
    if not moved.any():
        return None
    # The clock was rounded down in floating point, so a frame on the second may fall either way.
    low = float(np.nanmax(frames / (seconds + 1))) - 1e-9
    high = float((frames[moved] / seconds[moved]).min()) + 1e-9
    if not _SLOWEST < low <= high:
        return None
    return next((rate for rate in _USUAL_RATES if low <= rate <= high), (low + high) / 2)
