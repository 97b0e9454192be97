"""Frame labels, from columns or from a table of start and end times."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.data.labels import codes_in, column_values, label_name
from facepgm.data.numerals import is_missing
from facepgm.data.table import Table, key, open_table
from facepgm.data.tracks import FRAME, LABEL_COLUMN, TIME, Track, frame_numbers

START = ("start", "start_time", "start_s", "begin", "begin_time", "onset")
END = ("end", "end_time", "end_s", "stop", "offset")
_EVENT = ("label", "event", "annotation", "expression")
_ROUNDING = 1e-6
_MOST_NAMES = 1000


@dataclass
class Marks:
    """One recording's frame labels.

    Where labels are named by cells, a name that only other recordings use is absent here, not
    unlabelled. `families` groups such names by their column, with the row that stands for absent.
    """

    labels: dict[str, Floats] = field(default_factory=dict)
    families: dict[str, tuple[set[str], Floats]] = field(default_factory=dict)


def completed(recordings: Sequence[Marks]) -> list[dict[str, Floats]]:
    """Each recording's labels, with 0 for those of its families that never occur in it."""
    names: dict[str, set[str]] = {}
    for marks in recordings:
        for family, (members, _) in marks.families.items():
            names.setdefault(family, set()).update(members)
    return [
        {n: absent for family, (_, absent) in marks.families.items() for n in sorted(names[family])}
        | marks.labels
        for marks in recordings
    ]


def own_labels(track: Track, names: Collection[str] = ()) -> Marks:
    """From a recording's own columns: those in `names`, and any called label or label_NAME."""
    table, keys = track.table, set(map(key, names))
    if table is None or track.rows is None:
        return Marks()
    columns = [i for i, n in enumerate(table.names) if key(n) in keys or LABEL_COLUMN.fullmatch(n)]
    if not columns:
        return Marks()
    cells = table.read(text=columns)
    chosen = np.where(track.rows > 0, np.searchsorted(cells.rows, track.rows), -1)
    return _marks(table, cells.rows, cells.texts, chosen)


def open_label_table(path: Path) -> Table:
    return open_table(path, [*START, *END, *FRAME, *_EVENT])


def table_labels(table: Table, track: Track, rows: Collection[int] | None = None) -> Marks:
    """From a table of events, or one with a row a frame; `rows` are those of this recording."""
    cells = table.read(text=range(len(table.names)))
    kept = [i for i, row in enumerate(cells.rows) if rows is None or row in rows]
    numbers = [cells.rows[i] for i in kept]
    texts = {column: [found[i] for i in kept] for column, found in cells.texts.items()}
    if table.find(*START) is not None and table.find(*END) is not None:
        return _events(table, numbers, texts, track)
    frame = table.find(*FRAME)
    if frame is not None:
        frames = frame_numbers(table, numbers, table.numbers_in(numbers, frame, texts[frame]))
        chosen = _joined(table, frames, track)
    elif len(numbers) == len(track.clip):
        chosen = np.arange(len(numbers))
    else:
        raise table.fault(
            None,
            f"{len(numbers)} labels for the {len(track.clip)} frames of {track.clip.name}; "
            "add a frame column, or give start and end times",
        )
    other = {"", "path", "subject", *map(key, FRAME + TIME)}
    labels = {column: found for column, found in texts.items() if table.keys[column] not in other}
    return _marks(table, numbers, labels, chosen)


def _joined(table: Table, frames: Ints, track: Track) -> Ints:
    """Each frame's index among `frames`, or -1."""
    spans = [(int(n.min()), int(n.max())) if len(n) else (0, -1) for n in (frames, track.numbers)]
    shifts = {a - b for a, b in zip(*spans, strict=True)}
    _, here, there = np.intersect1d(track.numbers, frames, return_indices=True)
    if len(frames) and (not len(here) or shifts in ({1}, {-1})):
        labelled, recorded = (f"{first} to {last}" for first, last in spans)
        raise table.fault(
            None, f"it numbers frames {labelled}, but {track.clip.name} numbers them {recorded}"
        )
    chosen = np.full(len(track.clip), -1)
    chosen[here] = there
    return chosen


def _marks(table: Table, rows: list[int], texts: Mapping[int, list[str]], chosen: Ints) -> Marks:
    """A column of numbers is one label; a column of words or FACS codes is one for each."""
    marks = Marks()
    for column, found in texts.items():
        prefixed = LABEL_COLUMN.fullmatch(table.names[column])
        name = label_name((prefixed and prefixed[1]) or table.names[column])
        if table.header_row is None:
            name = "label" if len(texts) == 1 else f"label {name}"
        if name == "aus":
            present = [codes_in(table, row, text) for row, text in zip(rows, found, strict=True)]
        else:
            values = column_values(table, rows, column, found)
            if not isinstance(values, list):
                marks.labels[name] = np.append(values, np.nan)[chosen]
                continue
            present = [None if v is None else frozenset([label_name(v)]) for v in values]
        absent = np.array([*(np.nan if p is None else 0.0 for p in present), np.nan])
        names = _few(table, {member for members in present for member in members or ()})
        marks.families[name] = names, absent[chosen]
        for member in sorted(names):
            shown = absent + [member in (members or ()) for members in [*present, None]]
            marks.labels[member] = shown[chosen]
    return marks


def _few(table: Table, names: set[str]) -> set[str]:
    if len(names) > _MOST_NAMES:
        raise table.fault(None, f"{len(names):,} frame labels is past the limit of {_MOST_NAMES:,}")
    return names


def _events(table: Table, rows: list[int], texts: Mapping[int, list[str]], track: Track) -> Marks:
    """An event covers the frames from its start up to, and not including, its end."""
    spans = frames_between(table, rows, texts, track)
    codes, word = table.find("aus"), table.find(*_EVENT)
    if codes is None and word is None:
        usual = {"", "path", "subject", "duration", *map(key, START + END)}
        others = [column for column in texts if table.keys[column] not in usual]
        if len(others) > 1:
            raise table.fault(table.header_row, "call the column that names the events 'label'")
        word = others[0] if others else None
    events = []
    for index, row in enumerate(rows):
        if word is not None and is_missing(texts[word][index]) and codes is None:
            raise table.fault(row, f"the event has no {table.names[word]}")
        if codes is not None:
            events += [(u, spans[index]) for u in codes_in(table, row, texts[codes][index]) or ()]
        if word is not None and not is_missing(texts[word][index]):
            events.append((label_name(texts[word][index]), spans[index]))
        if word is None and codes is None:
            events.append(("event", spans[index]))
    absent = np.zeros(len(track.clip))
    names = _few(table, {name for name, _ in events})
    labels = {name: absent.copy() for name in sorted(names)}
    for name, span in events:
        labels[name][span] = 1
    return Marks(labels, {"events": (names, absent)})


def frames_between(
    table: Table, rows: Sequence[int], texts: Mapping[int, Sequence[str]], track: Track
) -> list[slice]:
    """The frames between each row's start and end, given in seconds or as [h:]m:s."""
    columns = [column for column in (table.find(*START), table.find(*END)) if column is not None]
    starts, ends = (_seconds(table, rows, column, texts[column]) for column in columns)
    times = track.clip.times + _ROUNDING
    for row, start, end in zip(rows, starts, ends, strict=True):
        if not 0 <= start <= end:
            raise table.fault(row, "it needs a start of 0 or more, and an end that is no earlier")
        if start > times[-1]:
            raise table.fault(
                row,
                f"it starts at {start:g} s, but {track.clip.name} ends at {times[-1]:.2f} s; "
                "times must be in seconds",
            )
    firsts, stops = times.searchsorted(starts), times.searchsorted(ends)
    # An event briefer than a frame still marks one.
    return [slice(a, max(b, a + 1)) for a, b in zip(firsts.tolist(), stops.tolist(), strict=True)]


def _seconds(table: Table, rows: Sequence[int], column: int, texts: Sequence[str]) -> Floats:
    minutes, seconds = np.zeros(len(rows)), list(texts)
    for index, text in enumerate(texts):
        if clock := re.fullmatch(r"(?:(\d{1,3}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)", text):
            minutes[index] = 60 * int(clock[1] or 0) + int(clock[2])
            seconds[index] = clock[3].zfill(len(clock[3]) + 1)
    return 60 * minutes + table.numbers_in(rows, column, seconds)
