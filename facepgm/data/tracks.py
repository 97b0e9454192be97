"""Tables with a row a frame: OpenFace, py-feat, our own `extract` output, and plain numbers."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.data.clip import DEFAULT_RATE, Clip
from facepgm.data.corpus import Omission, natural_order
from facepgm.data.frame_files import blanks_as_lost
from facepgm.data.limits import check_frames
from facepgm.data.numerals import is_missing, is_number
from facepgm.data.table import Cells, Table, key, open_table
from facepgm.face.schemes import SCHEMES

FRAME = ("frame", "frame_number")
TIME = ("timestamp", "time", "time_s", "seconds")
LABEL_COLUMN = re.compile(r"labels?|label[\s_:-]+(.+)", re.IGNORECASE)
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_BOOKKEEPING = frozenset(
    map(key, [*FRAME, *TIME, "success", "confidence", "face_id", "input", "subject"])
)


@dataclass(frozen=True)
class Track:
    """One face, or one series of numbers, in a file. Label tables refer to its frame `numbers`."""

    clip: Clip
    numbers: Ints
    face: str | None = None
    left_out: Sequence[Omission] = ()
    table: Table | None = None
    rows: Ints | None = None
    """(frames,) each frame's row of the table, or 0 where it has none."""


def read_tracks(path: Path, label_columns: Collection[str] = ()) -> list[Track]:
    """A track for each `face_id`, and for each video named in py-feat's `input` column."""
    table = open_table(path, ["x_0", *FRAME, *TIME, "success", "face_id"])
    points, regions = _point_columns(table), _flow_columns(table)
    plain, left_out = ([], []) if points or regions else _plain_columns(table, label_columns)
    frame, time, success = table.find(*FRAME), table.find(*TIME), table.find("success")
    face, source = table.find("face_id"), table.find("input")
    clock = [column for column in (frame, time) if column is not None]
    measures = [*points, *(column for pair in regions.values() for column in pair), *plain]
    texts = [column for column in (success, face, source) if column is not None]
    cells = table.read([*measures, *clock], texts, gapless=not clock)
    if not cells.rows:
        raise table.fault(table.header_row, "there are no frames below this header")
    rows, measured = np.array(cells.rows), cells.numbers[:, : len(measures)]
    stated = dict(zip(clock, cells.numbers[:, len(measures) :].T, strict=True))
    if success is not None:
        measured[~_succeeded(table, cells, success)] = np.nan

    groups, tracks = _groups(table, cells, face, source), []
    for (video, face_id), members in groups.items():
        numbers, times, chosen = _timeline(
            table,
            rows[members],
            None if frame is None else stated[frame][members],
            None if time is None else stated[time][members],
        )
        check_frames(len(numbers), path, len(measures))
        absent, chosen = chosen < 0, members[chosen]
        block = measured[chosen]
        block[absent] = np.nan
        shapes, flows, values = np.split(block, [len(points), len(measures) - len(plain)], axis=1)
        parts = [video, face_id and f"face {face_id}"] if len(groups) > 1 else []
        clip = Clip(
            ", ".join([path.name, *filter(None, parts)]),
            times,
            landmarks=blanks_as_lost(shapes.reshape(len(times), -1, 2)) if points else None,
            flow={region: flows[:, 2 * i : 2 * i + 2] for i, region in enumerate(regions)},
            values=values if plain else None,
            columns=tuple(table.names[column] for column in plain),
        )
        origin = np.where(absent, 0, rows[chosen])
        tracks.append(Track(clip, numbers, face_id or None, left_out, table, origin))
    return tracks


def _point_columns(table: Table) -> list[int]:
    """x_0, y_0, x_1 and so on, if they make up a known scheme."""
    named = [(i, n) for i, n in enumerate(table.names) if re.fullmatch("[xy][0-9]+", table.keys[i])]
    if "z0" in table.keys and any(name[0].isupper() for _, name in named):
        # OpenFace's X, Y and Z are millimetres in space, and its x and y are pixels.
        pixels = [(i, name) for i, name in named if name[0].islower()]
        named = pixels or (named if table.keys.count("x0") > 1 else [])
    columns: dict[str, int] = {}
    for column, name in named:
        if columns.setdefault(table.keys[column], column) != column:
            problem = f"two columns are named {name!r}; OpenFace's x_0 and X_0 must keep their case"
            raise table.fault(table.header_row, problem)
    count = max((int(name[1:]) + 1 for name in columns), default=0)
    if count not in SCHEMES:
        return []
    wanted = [(axis, point) for point in range(count) for axis in "xy"]
    for axis, point in wanted:
        if f"{axis}{point}" not in columns:
            raise table.fault(table.header_row, f"the column {axis}_{point} is missing")
    return [columns[f"{axis}{point}"] for axis, point in wanted]


def _flow_columns(table: Table) -> dict[str, tuple[int, int]]:
    """REGION_vx and REGION_vy, in a table that is about a face."""
    if not {"x0", "success"} & set(table.keys):
        return {}
    regions = {}
    for name in table.names:
        if match := re.fullmatch(r"(.+)[\s_]v[xy]", name.lower()):
            region = "_".join(match[1].split())
            across, down = table.find(f"{region}_vx"), table.find(f"{region}_vy")
            if across is None or down is None:
                raise table.fault(table.header_row, f"{region} needs both a _vx and a _vy column")
            regions[region] = across, down
    return regions


def _plain_columns(table: Table, labels: Collection[str]) -> tuple[list[int], list[Omission]]:
    """Every column of numbers that is neither bookkeeping nor a label."""
    ignored = _BOOKKEEPING | set(map(key, labels))
    columns, left_out = [], []
    for column, name in enumerate(table.names):
        if table.keys[column] in ignored or LABEL_COLUMN.fullmatch(name):
            continue
        given = [cells[column] for cells in table.sample if not is_missing(cells[column])]
        if not name:
            # The first column has no name when it is a data frame's index.
            if column and given:
                raise table.fault(table.header_row, f"column {column + 1} has values but no name")
        elif given and not any(re.fullmatch(r"[\W\d]*\d[\W\d]*", c) or is_number(c) for c in given):
            left_out.append(Omission(f"column {name!r} of {table.path.name}", "it holds text"))
        elif table.names.count(name) > 1:
            raise table.fault(table.header_row, f"more than one column is named {name!r}")
        else:
            columns.append(column)
    if not columns:
        raise table.fault(table.header_row, "there are no landmarks and no columns of numbers")
    return columns, left_out


def _succeeded(table: Table, cells: Cells, column: int) -> np.typing.NDArray[np.bool_]:
    spelt = [{"true": "1", "false": "0"}.get(text.lower(), text) for text in cells.texts[column]]
    return table.numbers_in(cells.rows, column, spelt) > 0


def _groups(
    table: Table, cells: Cells, face: int | None, source: int | None
) -> dict[tuple[str, str], Ints]:
    """The indices of each track's rows. Pictures as inputs are frames of one recording."""
    videos = faces = [""] * len(cells.rows)
    if source is not None:
        videos = ["" if v.lower().endswith(IMAGE_SUFFIXES) else v for v in cells.texts[source]]
    if face is not None:
        ids = table.numbers_in(cells.rows, face, cells.texts[face])
        # A frame without a face has no id, and a lone track keeps such frames.
        ids = np.where(np.isnan(ids), np.fmin.reduce(ids, initial=np.inf), ids)
        faces = [f"{number:g}" for number in ids.tolist()]
    groups: dict[tuple[str, str], list[int]] = {}
    for index, group in enumerate(zip(videos, faces, strict=True)):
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
            "faces, keep one or tell them apart in a face_id column",
        )
    return frames.astype(np.intp)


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
    # OpenFace gives every picture in a folder the time 0.
    if times is None or not np.nan_to_num(times).any():
        return numbers, (numbers - first) / DEFAULT_RATE, chosen
    for index in order[~(np.diff(times[order], prepend=-np.inf) > 0)][:1]:
        raise table.fault(rows[index], "the time is missing, or no later than the frame before's")
    return numbers, np.interp(numbers, given[order], times[order]), chosen
