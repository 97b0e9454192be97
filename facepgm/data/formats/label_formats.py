"""The table of known formats of labels. Each is turned into a plain table of events or frames."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from facepgm.data.formats import annotations
from facepgm.data.formats.annotations import EVENT_COLUMNS
from facepgm.data.formats.columns import FRAME, matching
from facepgm.data.formats.known import has_signs
from facepgm.data.formats.labels import is_unit, label_name
from facepgm.data.formats.spans import BOUND_NAMES, Spans
from facepgm.data.limits import check_file
from facepgm.data.tables.clock import TIME
from facepgm.data.tables.numerals import is_number, to_number, usual_mark
from facepgm.data.tables.sheets import Row, key, tidy
from facepgm.data.tables.table import TABLE_SUFFIXES, Table, open_table

EVENT = ("label", "event", "annotation", "expression", "behavior", "behaviour", "trial_type")
LABEL_SUFFIXES = (*TABLE_SUFFIXES, ".eaf", ".textgrid", ".lab")

_AFF_WILD = ("neutral", "anger", "disgust", "fear", "happiness", "sadness", "surprise")
_UNIT_IN_NAME = re.compile(r"_(au[0-9]{1,2})$", re.IGNORECASE)


@dataclass(frozen=True)
class LabelFormat:
    """signs: patterns that all match some column, or else a test of the table.

    plain: gives the plain table. uncoded: the number that marks a frame as not coded.
    first: the number of a video's first frame, whatever the recording calls it.
    changes: each row holds until the next.
    """

    name: str
    signs: Sequence[str] | Callable[[Table], bool] = ()
    plain: Callable[[Table], Table] = lambda table: table
    uncoded: float | None = None
    first: int | None = None
    changes: bool = False


def _rows(table: Table) -> list[Row]:
    return [(number, list(map(tidy, cells))) for number, cells in table.rows()]


def _with(table: Table, names: Sequence[str], rows: list[Row]) -> Table:
    return replace(table, names=names, header_row=table.header_row or 0, body=lambda: rows)


def _cell(table: Table, cells: list[str], *names: str) -> str:
    column = table.find(*names)
    return "" if column is None else cells[column]


def _boris(table: Table) -> Table:
    """A state is a START row and a STOP row, or in the aggregated form one row."""
    owners = (["Observation id"], ["Media file name", "Media file path", "Media file"], ["Subject"])
    noted = table.noted("Time offset (s)")
    events, begun = list[Row](), dict[tuple[str, ...], Row]()
    for number, cells in _rows(table):
        what = [*(_cell(table, cells, *names) for names in owners), _cell(table, cells, "Behavior")]
        status = _cell(table, cells, "Status", "Behavior type").upper()
        offset = _cell(table, cells, "Time offset (s)") or noted
        start, stop = (
            _cell(table, cells, *names) for names in (["Start (s)", "Time"], ["Stop (s)"])
        )
        time, end = (_less(table, each, offset) for each in (start, stop or start))
        # A state may begin in one of an observation's videos and end in the next.
        state = (what[0], *what[2:], *(cells[c] for c in matching(table.names, "Modifier*")))
        if status == "STOP":
            if state not in begun:
                raise table.fault(number, f"{what[-1]!r} stops without a start")
            begun.pop(state)[1][-1] = time
            continue
        events.append((number, [*what, time, end]))
        if status == "START":
            if state in begun:
                break
            begun[state] = events[-1]
    for number, cells in begun.values():
        raise table.fault(number, f"{cells[3]!r} starts and never stops")
    return _with(table, ["observation", "media_file", "subject", "label", "start", "end"], events)


def _less(table: Table, time: str, offset: str) -> str:
    """BORIS adds an observation's offset to the video's time."""
    if not (is_number(offset) and to_number(offset) and is_number(time)):
        return time
    return str(round(to_number(time) - to_number(offset), 6)).replace(
        ".", usual_mark(table.separator)
    )


def _bound_columns(table: Table) -> tuple[int, int] | None:
    """In any of ELAN's languages, the begin and the end are headed "WHAT - UNIT"."""
    units = [name.partition(" - ")[2] for name in table.names]
    if (spans := Spans.of(table)) and units[spans.columns[0]] and not spans.lengths:
        return spans.columns
    return (0, units.index(units[0], 1)) if units[0] and units[0] in units[1:] else None


def _tier_columns(table: Table) -> Table:
    units, rows = [name.partition(" - ")[2] for name in table.names], _rows(table)
    begin, end = _bound_columns(table) or (0, 1)
    clocks = {unit for unit in units if unit and units.count(unit) > 1} & {*units[: end + 1]}
    files = {c for _, cells in rows for c, cell in enumerate(cells) if cell.endswith(".eaf")}
    tiers = [c for c, name in enumerate(table.names) if name and units[c] not in clocks]
    events = [
        (number, [table.names[c], cells[begin], cells[end], cells[c], annotations.eaf_among(cells)])
        for number, cells in rows
        for c in tiers
        if cells[c] and c not in files
    ]
    if key(units[begin]) == "ssmsec":
        return _with(table, [*EVENT_COLUMNS, "file"], events)
    return annotations.exported_events(table.path, events, table.separator)


def _states(table: Table) -> Table:
    rows = [
        (number, [_cell(table, cells, "Video Time"), "" if state == "Unknown" else state])
        for number, cells in _rows(table)
        if (state := _cell(table, cells, "Dominant Expression", "Emotion")).upper() != "END"
    ]
    return _with(table, ["time", "label"], rows)


def _class_numbers(table: Table) -> Table:
    """The header lists the classes, and each row holds the number of one."""
    rows, classes = [], range(len(table.names))
    for number, (cell, *_) in _rows(table):
        if not is_number(cell) or (found := to_number(cell)) not in (-1, *classes):
            raise table.fault(number, f"{cell!r} is not the number of a class in the header")
        rows.append((number, ["NaN" if found < 0 else str(int(found == c)) for c in classes]))
    return _with(table, table.names, rows)


def _is_affect(table: Table) -> bool:
    """Ratings from -1 to 1, and -5; on a wider scale, -5 is a rating."""
    columns = [column for column, name in enumerate(table.keys) if name in ("valence", "arousal")]
    if len(columns) != 2:
        return False
    cells = {cells[column] for _, cells in table.rows() for column in columns}
    ratings = set(map(to_number, filter(is_number, cells)))
    bare = len(table.names) == 2 and table.path.suffix.lower() == ".txt"
    return (bare or -5 in ratings) and all(abs(rating) <= 1 for rating in ratings - {-5})


def _counts_frames(table: Table) -> bool:
    cells = [tidy(cells[0]) for cells in table.sample]
    if len(table.names) < 2 or len(cells) < 3 or not all(map(str.isdecimal, cells)):
        return False
    return list(map(int, cells)) == list(range(int(cells[0]), int(cells[0]) + len(cells)))


def _is_bp4d(table: Table) -> bool:
    codes = {tidy(cell) for cells in table.sample for cell in cells[1:]}
    headed = bool(table.header_row) and table.is_unnamed
    return headed and codes <= {"0", "1", "9"} and _counts_frames(table)


def _bp4d(table: Table) -> Table:
    """Column N is AU N; most are coded in no frame."""
    rows = _rows(table)
    coded = [c for c in range(len(table.names)) if any(cells[c] != "9" for _, cells in rows)]
    names = ["frame", *(f"AU{column}" for column in coded[1:])]
    return _with(table, names, [(n, [cells[column] for column in coded]) for n, cells in rows])


def _one_unit(table: Table) -> Table:
    return _with(table, ["frame", _UNIT_IN_NAME.findall(table.path.stem)[0]], _rows(table))


def _predicted_frames(table: Table) -> Table:
    """A row for each frame and target becomes a column for each target."""
    rows = _rows(table)
    targets = list(dict.fromkeys(_cell(table, cells, "target") for _, cells in rows))
    clip, time, target, lost, answer = map(table.keys.index, _PREDICTED)
    frames: dict[tuple[str, str], Row] = {}
    for number, cells in rows:
        where = cells[clip], cells[time]
        _, own = frames.setdefault(where, (number, [*where, *[""] * len(targets)]))
        own[2 + targets.index(cells[target])] = "" if cells[lost] == "1" else cells[answer]
    return _with(table, ["clip", "time", *(f"label_{t}" for t in targets)], list(frames.values()))


def _predicted_events(table: Table) -> Table:
    names = ("clip", "target", "onset", "offset", "label")
    rows = [(n, [_cell(table, cells, name) for name in names]) for n, cells in _rows(table)]
    return _with(table, ["clip", *EVENT_COLUMNS], rows)


_PREDICTED = ("clip", "time", "target", "lost", "predicted")

FILES: tuple[tuple[str, Sequence[str], Callable[[Path], Table | None]], ...] = (
    ("ELAN", [".eaf"], annotations.elan),
    ("TextGrid", [".textgrid"], annotations.textgrid),
    ("HTK labels", [".lab"], annotations.htk),
    ("Audacity labels", [".txt", ".tsv"], annotations.audacity),
    ("ELAN text export", [".txt", ".csv", ".tsv"], annotations.elan_export),
)
"""Formats without a header: their name, their suffixes, and a reader that may decline."""

LABEL_FORMATS = (
    LabelFormat("BORIS tabular", ["Time", "Behavior", "Status|Behavior type"], _boris),
    LabelFormat("BORIS aggregated", ["Observation id", "Behavior", "Start (s)"], _boris),
    LabelFormat("ELAN text export", ["Begin Time*", "Tier", "Annotation"]),
    LabelFormat(
        "ELAN text export",
        lambda table: bool(_bound_columns(table)) and "tier" not in table.keys,
        _tier_columns,
    ),
    LabelFormat(
        "FaceReader states", ["Video Time", "Dominant Expression|Emotion"], _states, changes=True
    ),
    LabelFormat("facepgm predict", _PREDICTED, _predicted_frames),
    LabelFormat("facepgm predict", ["clip", "target", "onset", "apex_start"], _predicted_events),
    LabelFormat(
        "Aff-Wild2 expressions",
        lambda table: (
            tuple(table.keys[:7]) == _AFF_WILD
            and not any(tidy(cell) for cells in table.sample for cell in cells[1:])
        ),
        _class_numbers,
    ),
    LabelFormat("Aff-Wild2 valence and arousal", _is_affect, uncoded=-5),
    LabelFormat(
        "Aff-Wild2 action units",
        lambda table: all(is_unit(label_name(name)) for name in table.names),
        uncoded=-1,
    ),
    LabelFormat("BP4D", _is_bp4d, _bp4d, uncoded=9, first=1),
    LabelFormat(
        "DISFA",
        lambda table: (
            table.header_row is None
            and len(table.names) == 2
            and bool(_UNIT_IN_NAME.search(table.path.stem))
        ),
        _one_unit,
        uncoded=9,
        first=1,
    ),
    LabelFormat("table of labels"),
)


def open_labels(path: Path) -> tuple[LabelFormat, Table]:
    """A file's format, and its labels as a plain table."""
    check_file(path)
    for name, suffixes, read in FILES:
        if path.suffix.lower() in suffixes and (found := read(path)):
            return LabelFormat(name), found
    table = open_table(
        path, [*BOUND_NAMES, *FRAME, *TIME, *EVENT, "Dominant Expression", "Emotion"]
    )
    known = next(
        known
        for known in LABEL_FORMATS
        if (known.signs(table) if callable(known.signs) else has_signs(table, known.signs))
    )
    table = known.plain(table)
    # A header with numbers in it is most likely the first row of events.
    numbered = any(map(is_number, table.names)) and table.find(*FRAME, *TIME) is None
    unsplit = len(table.names) == 1 and any("\t" in cells[0].strip() for cells in table.sample)
    if unsplit or (len(table.names) > 1 and numbered):
        problem = (
            "its columns have no names, and it is no whole export of ELAN; add a header, such as "
            "frame,smile or start,end,label"
        )
        raise table.fault(None, problem)
    if known.uncoded is not None:
        kept = known.first is not None
        rows = [
            (n, [*cells[:kept], *("NaN" if _is(c, known.uncoded) else c for c in cells[kept:])])
            for n, cells in table.rows(complete=True)
        ]
        table = _with(table, table.names, rows)
    return known, table


def _is(cell: str, number: float) -> bool:
    return is_number(cell) and to_number(cell) == number
