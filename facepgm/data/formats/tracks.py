"""Tables with a row a frame: OpenFace, py-feat, our own `extract` output, and plain numbers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.data.clip import DEFAULT_RATE, Clip
from facepgm.data.corpus import Omission
from facepgm.data.formats.columns import (
    FRAME,
    SUBJECT,
    flow_columns,
    label_columns,
    plain_columns,
    point_columns,
)
from facepgm.data.formats.frame_files import blanks_as_lost
from facepgm.data.formats.labels import subjects_in
from facepgm.data.formats.marks import Marks, marks_in_columns
from facepgm.data.limits import check_frames
from facepgm.data.tables.clock import TIME, is_worded, per_second, seconds_in, time_column
from facepgm.data.tables.table import Columns, Table, open_table
from facepgm.errors import DataError
from facepgm.files import IMAGE_SUFFIXES, natural_order


@dataclass(frozen=True)
class Track:
    """One face, or one series of numbers, in a file. Label tables refer to its frame `numbers`."""

    clip: Clip
    numbers: Ints
    face: str | None = None
    left_out: Sequence[Omission] = ()
    marks: Marks = field(default_factory=Marks)
    headings: Sequence[str] = ()
    """The names of all of the file's columns."""


def open_data_table(path: Path) -> Table:
    """A table that is either a recording or a manifest."""
    return open_table(path, ["path", "x_0", *FRAME, *TIME, "success", "face_id"])


def read_tracks(table: Table, label_names: Collection[str] = ()) -> list[Track]:
    """A track for each subject, `face_id`, and video named in py-feat's `input` column."""
    path, points, labels = table.path, point_columns(table), label_columns(table, label_names)
    regions = flow_columns(table, bool(points))
    plain, left_out = ([], []) if points or regions else plain_columns(table, labels)
    frame, time, success = table.find(*FRAME), time_column(table), table.find("success")
    person, source, face = table.find(*SUBJECT), table.find("input"), table.find("face_id")
    worded = time if time is not None and is_worded(table, time) else None
    clock = [column for column in (frame, time) if column is not None and column != worded]
    measures = [*points, *(column for pair in regions.values() for column in pair), *plain]
    texts = [column for column in (success, person, source, face, worded) if column is not None]
    cells = table.read([*measures, *clock], {*texts, *labels}, gapless=frame is time is None)
    if not cells.rows:
        raise table.fault(table.header_row, "there are no frames below this header")
    rows, measured = np.array(cells.rows), cells.numbers[:, : len(measures)]
    stated = dict(zip(clock, cells.numbers[:, len(measures) :].T, strict=True))
    if worded is not None:
        stated[worded] = seconds_in(table, cells.rows, worded, cells.texts[worded])
    elif time is not None:
        stated[time] = stated[time] / per_second(table, time)
    # OpenFace gives every picture in a folder the time 0.
    if time is not None and not np.nan_to_num(stated[time]).any():
        time = None
    marks = marks_in_columns(table, cells.rows, {column: cells.texts[column] for column in labels})
    if success is not None:
        measured[~_succeeded(table, cells, success)] = np.nan

    groups, tracks = _groups(table, cells, person, source, face), []
    for (subject, video, face_id), members in groups.items():
        numbers, times, chosen = _timeline(
            table,
            rows[members],
            None if frame is None else stated[frame][members],
            None if time is None else stated[time][members],
        )
        check_frames(len(numbers), path, len(measures))
        absent, chosen = chosen < 0, members[chosen]
        block = np.ascontiguousarray(measured[chosen])
        block[absent] = np.nan
        shapes, flows, values = np.split(block, [len(points), len(measures) - len(plain)], axis=1)
        parts = [subject, video, face_id and f"face {face_id}"] if len(groups) > 1 else []
        clip = Clip(
            ", ".join([path.name, *filter(None, parts)]),
            times,
            subject or None,
            landmarks=blanks_as_lost(shapes.reshape(len(times), -1, 2)) if points else None,
            flow={region: flows[:, 2 * i : 2 * i + 2] for i, region in enumerate(regions)},
            values=values if plain else None,
            columns=tuple(table.names[column] for column in plain),
            timed=time is not None,
        )
        own = marks.at(np.where(absent, -1, chosen))
        tracks.append(Track(clip, numbers, face_id or None, left_out, own, table.names))
    return tracks


def _succeeded(table: Table, cells: Columns, column: int) -> Bools:
    spelt = [{"true": "1", "false": "0"}.get(text.lower(), text) for text in cells.texts[column]]
    return table.numbers_in(cells.rows, column, spelt) > 0


def _groups(
    table: Table, cells: Columns, person: int | None, source: int | None, face: int | None
) -> dict[tuple[str, str, str], Ints]:
    """The indices of each track's rows. Pictures as inputs are frames of one recording."""
    subjects = videos = faces = [""] * len(cells.rows)
    if person is not None:
        subjects = subjects_in(table, cells.rows, cells.texts[person])
    if source is not None:
        videos = ["" if v.lower().endswith(IMAGE_SUFFIXES) else v for v in cells.texts[source]]
    if face is not None:
        ids = table.numbers_in(cells.rows, face, cells.texts[face])
        # A frame without a face has no id, and a lone track keeps such frames.
        ids = np.where(np.isnan(ids), np.fmin.reduce(ids, initial=np.inf), ids)
        faces = [f"{number:g}" for number in ids.tolist()]
    groups: dict[tuple[str, str, str], list[int]] = {}
    for index, group in enumerate(zip(subjects, videos, faces, strict=True)):
        groups.setdefault(group, []).append(index)
    return {g: np.array(groups[g]) for g in sorted(groups, key=lambda g: natural_order(str(g)))}


def frame_numbers(table: Table, rows: Sequence[int] | Ints, frames: Floats) -> Ints:
    """A `frame` column as whole numbers, none of which may come twice."""
    for index in np.flatnonzero(~((frames == frames.round()) & (abs(frames) < 1e15)))[:1]:
        raise table.fault(rows[index], "the frame number is missing or is no whole number")
    order = frames.argsort(kind="stable")
    for index in np.flatnonzero(np.diff(frames[order]) == 0)[:1]:
        first, second = order[index : index + 2]
        raise table.fault(
            rows[second],
            f"frame {frames[first]:.0f} is in row {rows[first]} too; if these are different "
            "faces, tell them apart in a face_id column; give each recording a file of its own",
        )
    return frames.astype(np.intp)


def stalled_time(table: Table, row: int) -> DataError:
    name = table.names[time_column(table) or 0]
    problem = f"the time is missing, or no later than the frame before's, in column {name!r}"
    return table.fault(row, problem)


def _timeline(
    table: Table, rows: Ints, frames: Floats | None, times: Floats | None
) -> tuple[Ints, Floats, Ints]:
    """Every frame's number, time and index among `rows`, which is -1 for a skipped frame."""
    given = np.arange(len(rows)) if frames is None else frame_numbers(table, rows, frames)
    order = given.argsort()
    # A tracker that was told to take every nth frame has lost none.
    stride = int(np.gcd.reduce(np.diff(given[order]))) if len(given) > 2 else 1
    first, last = int(given.min()), int(given.max())
    check_frames((last - first) // stride + 1, table.path)
    numbers = np.arange(first, last + 1, stride)
    chosen = np.full(len(numbers), -1)
    chosen[(given - first) // stride] = np.arange(len(given))
    if times is None:
        return numbers, (numbers - first) / DEFAULT_RATE, chosen
    for index in order[~(np.diff(times[order], prepend=-np.inf) > 0)][:1]:
        raise stalled_time(table, rows[index])
    return numbers, np.interp(numbers, given[order], times[order]), chosen
