"""Which rows of a table belong together: one subject, one video and one face."""

import re

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.data.formats.known import FILE, Format
from facepgm.data.formats.labels import subjects_in
from facepgm.data.tables.sheets import key
from facepgm.data.tables.table import Columns, Table, by_text
from facepgm.files import IMAGE_SUFFIXES, natural_order

Group = tuple[str, str, str]
"""Subject, video and face; each is empty if the table does not say."""

_LAST_NUMBER = re.compile(r"[0-9]+(?=[^0-9/\\]*$)")


def group_columns(table: Table, known: Format) -> list[int]:
    """The columns that `groups_in` needs as text."""
    names = [known.subject, known.video, known.face, known.source[:1] if known.source else ()]
    names += [["Identity"]] if known.box else []
    return [column for each in names if (column := table.find(*each)) is not None]


def groups_in(
    table: Table, known: Format, cells: Columns, frames: Floats | None
) -> dict[Group, Ints]:
    """The indices of each track's rows, in the order of its frames unless those are given."""
    person, source, face = (table.find(*n) for n in (known.subject, known.video, known.face))
    timed = table.find(*known.time) is not None
    groups = {("", "", ""): np.flatnonzero(_of_the_face(table, known, cells, frames))}
    if person is not None:
        groups = _parted(groups, 0, subjects_in(table, cells.rows, cells.texts[person]))
    if source is not None:
        # py-feat numbers unrelated pictures as frames too.
        counted = frames is not None and not known.box and len(np.unique(frames)) == len(frames)
        groups = _by_source(table, groups, source, cells.texts[source], timed or counted)
    if face is not None:
        ids = table.numbers_in(cells.rows, face, cells.texts[face])
        for index in np.flatnonzero(np.isnan(ids) & (frames is None and not timed))[:1]:
            raise table.fault(cells.rows[index], f"column {table.names[face]!r} has no value")
        # A frame without a face has no id, and a lone track keeps such frames.
        ids = np.where(np.isnan(ids), np.fmin.reduce(ids, initial=np.inf), ids)
        distinct, places = np.unique(ids, return_inverse=True)
        names = np.array([f"{number:.16g}" for number in distinct], object)
        groups = _parted(groups, 2, names[places].tolist())
    elif known.box and frames is not None:
        faces = np.full(len(frames), "", object)
        if crowded := [m for m in groups.values() if len(np.unique(frames[m])) < len(m)]:
            boxes = table.read([c for name in known.box if (c := table.find(name)) is not None])
            for members in crowded:
                faces[members] = _people(table, cells, members, boxes.numbers, frames[members])
        groups = _parted(groups, 2, faces.tolist())
    if known.source and frames is not None:
        # Rows of several sensors at once repeat the last frame.
        groups = {g: m[np.diff(frames[m], prepend=np.nan) != 0] for g, m in groups.items()}
    return {g: groups[g] for g in sorted(groups, key=lambda g: natural_order(str(g)))}


def _by_source(
    table: Table, groups: dict[Group, Ints], column: int, names: list[str], ordered: bool
) -> dict[Group, Ints]:
    """Pictures are one recording if they are `ordered`, or differ only in a last number."""
    distinct = set(names)
    each_its_own = table.keys[column] in map(key, FILE) and len(distinct) == len(names)
    pictures = {name for name in distinct if each_its_own or name.lower().endswith(IMAGE_SUFFIXES)}
    series = {name: "" if ordered else _LAST_NUMBER.sub("*", name) for name in pictures}
    groups = _parted(groups, 1, [series.get(name, name) for name in names])
    if ordered or not pictures:
        return groups
    # A folder is listed as 1, 10, 11, 2, or in no order at all.
    return {
        group: np.array(sorted(members, key=lambda index: natural_order(names[index])))
        for group, members in groups.items()
    }


def _parted(groups: dict[Group, Ints], place: int, names: list[str]) -> dict[Group, Ints]:
    distinct = list(dict.fromkeys(names))
    codes = by_text(names, {name: code for code, name in enumerate(distinct)}.__getitem__)
    parts = {}
    for group, members in groups.items():
        ranked = members[codes[members].argsort(kind="stable")]
        for indices in np.split(ranked, np.flatnonzero(np.diff(codes[ranked])) + 1):
            name = names[indices[0]]
            subject, video, face = (name if i == place else own for i, own in enumerate(group))
            parts[subject, video, face] = indices
    return parts


def _of_the_face(table: Table, known: Format, cells: Columns, frames: Floats | None) -> Bools:
    if not known.source or frames is None:
        return np.ones(len(cells.rows), bool)
    sensors = cells.texts[table.find(known.source[0]) or 0]
    own = {name: bool(re.search(known.source[1], name, re.IGNORECASE)) for name in set(sensors)}
    kept: Bools = np.array([own[name] for name in sensors]) & (frames >= 0)
    if not kept.any():
        raise table.fault(None, f"no row has a face tracker as its {known.source[0]}")
    return kept


def _people(
    table: Table, cells: Columns, members: Ints, boxes: Floats, frames: Floats
) -> list[str]:
    """Each row's face: by `Identity` where that settles it, and else by where its box lies."""
    boxes, seen = boxes[members], ~np.isnan(boxes[members, 0])
    if (identity := table.find("Identity")) is not None:
        names = np.array([cells.texts[identity][i].removeprefix("Person_") for i in members])
        if all(names[seen]) and len(set(zip(names, frames, strict=True))) == len(names):
            return [str(name) for name in np.where(seen, names, names[seen.argmax()])]
    if boxes.shape[1] < 3:
        return [""] * len(members)
    places: list[Floats] = []
    faces, order = np.zeros(len(members), np.intp), np.lexsort((boxes[:, 0], frames))
    for together in np.split(order, np.flatnonzero(np.diff(frames[order])) + 1):
        rows = together[seen[together]].tolist()
        pairs = [(np.hypot(*(boxes[r, :2] - p)), r, f) for r in rows for f, p in enumerate(places)]
        taken: dict[int, int] = {}
        for distance, row, face in sorted(pairs):
            if distance < boxes[row, 2] and row not in taken and face not in taken.values():
                taken[row] = face
        for row in rows:
            faces[row] = face = taken.get(row, len(places))
            places[face : face + 1] = [boxes[row, :2]]
    return [str(face) for face in faces]
