"""What the columns of a table with a row a frame are."""

import re
from collections.abc import Collection, Sequence
from fnmatch import translate
from functools import lru_cache
from itertools import product

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.data.corpus import Omission
from facepgm.data.tables.clock import TIME
from facepgm.data.tables.numerals import is_missing, is_number
from facepgm.data.tables.sheets import key
from facepgm.data.tables.table import Table
from facepgm.errors import DataError, suggestion
from facepgm.face.schemes import REGIONS

FRAME = (
    "frame",
    "frame_number",
    "frame_index",
    "frame_idx",
    "frame_num",
    "frame_no",
    "frame_nr",
    "frame_id",
)
SUBJECT = tuple(
    word + ending
    for word in ("subject", "participant", "subj", "person")
    for ending in ("", "_id", "_no", "_nr", "_number", "_code")
)
CODES = ("aus", "au", "action_units", "facs")
LABEL_COLUMN = re.compile(r"labels?|label[\s_:-]+(.+)", re.IGNORECASE)

_BOOKKEEPING = frozenset(
    map(
        key,
        [
            *FRAME,
            *TIME,
            *SUBJECT,
            "success",
            "confidence",
            "face_id",
            "input",
            "approx_time",
            "fps",
        ],
    )
)
_CLOCKLIKE = re.compile(
    r".*(time|clock|frame|stamp|elapsed).*|ms|secs?"
    r"|(row|sample|trial|block)?(index|idx|id|n[or]|number)?"
)
_LONG_RISE = 20
"""A column that rises steadily through this many rows is a counter, unless it is an AU's.

So is one that rises unsteadily, as a webcam's clock does, through ten times as many.
"""


def listed(names: str | Sequence[str] | None) -> tuple[str, ...]:
    """A list of names, or a text with commas or semicolons between them."""
    parts = map(str.strip, re.split("[,;]", names)) if isinstance(names, str) else names or ()
    return tuple(filter(None, map(str, parts)))


def matching(names: Sequence[str], pattern: str) -> list[int]:
    """The places of a name, or of a pattern with * and ?. Case counts only if some name has it."""
    return list(_matching(tuple(names), pattern))


@lru_cache(1024)
def _matching(names: tuple[str, ...], pattern: str) -> list[int]:
    if pattern in names:
        return [place for place, name in enumerate(names) if name == pattern]
    if not re.search(r"[*?]", pattern):
        return [place for place, name in enumerate(names) if key(name) == key(pattern)]
    # Brackets are first taken as part of a name, as in Landmark[0].X.
    for written, flags in product((pattern.replace("[", "[[]"), pattern), (0, re.IGNORECASE)):
        fits = re.compile(translate(written), flags).match
        if found := [place for place, name in enumerate(names) if fits(name)]:
            return found
    return []


def places_of(names: Sequence[str], wanted: Sequence[str], where: object) -> list[int]:
    """Where the `wanted` names and patterns are, in their order.

    Columns that are only numbered are taken as they come, if as many are wanted.
    """
    places = {pattern: matching(names, pattern) for pattern in wanted}
    if not any(places.values()) and list(names) == list(map(str, range(len(wanted)))):
        return list(range(len(names)))
    for pattern, found in places.items():
        if not found:
            hint = suggestion(pattern, names[:40] if "*" in pattern else names) if names else ""
            raise DataError(f"{where} has no column {pattern!r}; {hint[:300]}")
    return list(dict.fromkeys(place for found in places.values() for place in found))


def chosen_columns(table: Table, wanted: Sequence[str], among: Sequence[int]) -> list[int]:
    """A pattern takes only measurements; a name may also take such a column as `confidence`."""
    names = [table.names[column] for column in among]
    among = [
        among[place]
        for place in places_of(names, wanted, table.path)
        if names[place] in wanted
        or not (
            table.keys[among[place]] in _BOOKKEEPING
            or _holds_text(table, among[place])
            or not names[place]
        )
    ]
    return _distinct(table, among)


def measurement_names(table: Table, columns: Sequence[int]) -> list[str]:
    """Of those that `--columns` could choose."""
    first = table.sample[0] if table.sample else table.names
    return [
        table.names[column]
        for column in columns
        if table.keys[column]
        and table.keys[column] not in _BOOKKEEPING
        and not first[column][-1:].isalpha()
    ]


def flow_columns(table: Table, has_points: bool) -> dict[str, tuple[int, int]]:
    """REGION_vx and REGION_vy, in a table that is about a face."""
    names = [name.lower() for name in table.names if name[-2:].lower() in ("vx", "vy")]
    matches = filter(None, (re.fullmatch(r"(.+)[\s_]v[xy]", name) for name in names))
    regions = dict.fromkeys("_".join(match[1].split()) for match in matches)
    if not has_points and not regions.keys() & set(REGIONS):
        return {}
    columns = {}
    for region in regions:
        across, down = table.find(f"{region}_vx"), table.find(f"{region}_vy")
        if across is None or down is None:
            raise table.fault(table.header_row, f"{region} needs both a _vx and a _vy column")
        columns[region] = across, down
    return columns


def label_columns(table: Table, names: Collection[str]) -> list[int]:
    """Those in `names`, and any called label or label_NAME."""
    keys = set(map(key, names))
    return [
        column
        for column, name in enumerate(table.names)
        if table.keys[column] in keys or LABEL_COLUMN.fullmatch(name)
    ]


def number_columns(table: Table, among: Sequence[int]) -> tuple[list[int], list[Omission]]:
    """Those that hold numbers and are no bookkeeping."""
    columns, left_out, late = [], [], _late_texts(table, among)
    for column in among:
        name = table.names[column]
        if table.keys[column] in _BOOKKEEPING or (column, name) == (0, "index"):
            continue
        if not name:
            # The first column has no name when it is a data frame's index.
            if column and not all(is_missing(cells[column]) for cells in table.sample):
                raise table.fault(table.header_row, f"column {column + 1} has values but no name")
        elif column in late or _holds_text(table, column):
            left_out.append(Omission(f"column {name!r} of {table.path.name}", "it holds text"))
        else:
            columns.append(column)
    return _distinct(table, columns), left_out


def counters_in(names: Sequence[str], values: Floats, groups: Sequence[Ints]) -> Bools:
    """(columns,) true for those that only count or tell the time, in the longest group of rows."""
    steps = np.diff(values[max(groups, key=len)[:1000]], axis=0)
    steps = steps[~np.isnan(steps).all(axis=1)]
    if not len(steps):
        return np.zeros(len(names), bool)
    named = np.array([bool(_CLOCKLIKE.fullmatch(key(name))) for name in names])
    rising = (steps >= 0).all(axis=0) & steps.any(axis=0)
    steady = (steps > 0).all(axis=0) & (len(steps) >= _LONG_RISE)
    if steady.any():
        usual = np.median(steps, axis=0)
        even = (abs(steps - usual) <= 0.1 * usual).mean(axis=0) > 0.8
        steady &= even | (len(steps) >= 10 * _LONG_RISE)
        steady &= [not re.match("(au|actionunit)[0-9]", key(name)) for name in names]
    return np.asarray((named & rising) | steady)


def _distinct(table: Table, columns: Sequence[int]) -> list[int]:
    if not columns:
        raise table.fault(table.header_row, "there are no landmarks and no columns of numbers")
    seen: dict[str, int] = {}
    for column in columns:
        if seen.setdefault(name := table.names[column], column) != column:
            raise table.fault(table.header_row, f"more than one column is named {name!r}")
    return list(columns)


def _holds_text(table: Table, column: int) -> bool:
    cells = (table.words.get(cells[column].strip(), cells[column]) for cells in table.sample)
    given = (cell for cell in cells if not is_missing(cell))
    first = next(given, None)
    return first is not None and not _is_numeral(first) and not any(map(_is_numeral, given))


def _late_texts(table: Table, among: Sequence[int]) -> set[int]:
    """The columns that are empty in the first rows and then hold text, as one of remarks does."""
    empty = {c for c in among if all(is_missing(cells[c]) for cells in table.sample)}
    texts: set[int] = set()
    for _, cells in table.rows() if empty else ():
        given = {column for column in empty if not is_missing(cells[column])}
        empty -= given
        texts |= {c for c in given if cells[c] not in table.words and not _is_numeral(cells[c])}
        if not empty:
            break
    # A word where measurements begin is a slip among them.
    for _, cells in table.rows() if texts else ():
        texts = {column for column in texts if not _is_numeral(cells[column])}
    return texts


def _is_numeral(cell: str) -> bool:
    """Also true of a number in a form that is refused, such as 1,200.5 or 12%."""
    return is_number(cell) or bool(re.fullmatch(r"\W*\d[\W\d]*", cell))
