"""Times as tables give them: seconds, milliseconds, h:mm:ss.s, or a date with a time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from facepgm.arrays import Floats
from facepgm.data.tables.sheets import key
from facepgm.data.tables.table import Table

SECONDS = ("", "_s", "_sec", "_secs", "_seconds", "_ss_msec", "_hh_mm_ss_ms")
MILLISECONDS = ("_ms", "_msec", "_millis", "_milliseconds")
"""How the name of a column ends to give its unit."""

_STEMS = ("timestamp", "time", "video_time", "elapsed_time")
_FINE = dict.fromkeys(MILLISECONDS, 1000) | {"_us": 10**6, "_usec": 10**6, "_ns": 10**9}
_PER_SECOND = {stem + unit: 1 for stem in _STEMS for unit in SECONDS} | {"seconds": 1}
_PER_SECOND |= {stem + unit: n for stem in _STEMS for unit, n in _FINE.items()} | {"t_ms": 1000}
TIME = tuple(_PER_SECOND)
CLOCKS = (*TIME, "t_s", "t")
"""A column called t is the time only where no other is."""

_NAMED_UNITS = {key(name): n for name, n in _PER_SECOND.items() if name not in _STEMS} | {"ts": 1}

_CLOCK = re.compile(r"(?:(\d{1,3}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)")
_FULL_CLOCKS = re.compile(r"(?:[0-9]{2}:[0-5][0-9]:[0-5][0-9]\.[0-9]{3})++")
"""hh:mm:ss.mmm throughout, which is read at once."""
_MILLISECONDS_OF_PLACES = np.array([36e6, 36e5, 0, 6e5, 6e4, 0, 1e4, 1e3, 0, 100, 10, 1])


def is_worded(table: Table, column: int) -> bool:
    """Whether a time column begins with a clock's reading, and not with a number."""
    return any(":" in cells[column] for cells in table.sample[:1])


def named_unit(table: Table, column: int) -> int | None:
    """How many of a time column's units make a second, if its name says."""
    return _NAMED_UNITS.get(table.keys[column])


def seconds_in(table: Table, rows: Sequence[int], column: int, texts: Sequence[str]) -> Floats:
    """(rows,) of numbers, [h:]m:s, or ISO dates with a time, which count from 1970."""
    joined = "".join(texts)
    if _FULL_CLOCKS.fullmatch(joined) and set(map(len, texts)) == {12}:
        digits = np.frombuffer(joined.encode(), np.uint8).reshape(-1, 12) - ord("0")
        return np.asarray(digits @ _MILLISECONDS_OF_PLACES / 1000)
    whole, rest = np.zeros(len(rows)), list(texts)
    for index, text in enumerate(texts):
        if ":" not in text:
            continue
        if clock := _CLOCK.fullmatch(text):
            whole[index] = 3600 * int(clock[1] or 0) + 60 * int(clock[2])
            # With a leading zero, 12,500 cannot be taken for thousands.
            rest[index] = "0" + clock[3]
            continue
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            whole[index] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            rest[index] = "0"
    return whole + table.numbers_in(rows, column, rest)
