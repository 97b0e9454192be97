"""What the columns of a table with a row a frame are."""

import re
from collections.abc import Collection

from facepgm.data.corpus import Omission
from facepgm.data.tables.clock import TIME, time_column
from facepgm.data.tables.numerals import is_missing, is_number
from facepgm.data.tables.sheets import key
from facepgm.data.tables.table import Table
from facepgm.face.schemes import REGIONS, SCHEMES

FRAME = ("frame", "frame_number", "frame_index", "frame_no", "frame_id")
SUBJECT = tuple(
    word + ending
    for word in ("subject", "participant", "subj", "person")
    for ending in ("", "_id", "_no", "_nr", "_number", "_code")
)
CODES = ("aus", "au", "action_units", "facs")
LABEL_COLUMN = re.compile(r"labels?|label[\s_:-]+(.+)", re.IGNORECASE)

_BOOKKEEPING = frozenset(
    map(key, [*FRAME, *TIME, *SUBJECT, "success", "confidence", "face_id", "input", "approx_time"])
)
_COORDINATE = re.compile("[xy][0-9]{1,6}")


def point_columns(table: Table) -> list[int]:
    """x_0, y_0, x_1 and so on, or the same from x_1, if they make up a known scheme."""
    found: dict[str, list[int]] = {}
    for column, name in enumerate(table.keys):
        if _COORDINATE.fullmatch(name):
            found.setdefault(name, []).append(column)
    first = 0 if found.keys() & {"x0", "y0"} else 1
    points = range(first, max((int(name[1:]) + 1 for name in found), default=0))
    if len(points) not in SCHEMES or len(found) <= len(points):
        return []
    wanted = [f"{axis}{point}" for point in points for axis in "xy"]
    for name in wanted:
        if name not in found:
            raise table.fault(table.header_row, f"the column {name[0]}_{name[1:]} is missing")
    return _pixels(table, [found[name] for name in wanted])


def _pixels(table: Table, namesakes: list[list[int]]) -> list[int]:
    """OpenFace's x and y are pixels; its X, Y and Z, which follow them, are millimetres."""
    depth = table.find("z_0")
    spatial = depth is not None and table.names[depth][0] == "Z"
    small = [[column for column in same if table.names[column][0].islower()] for same in namesakes]
    firsts, lasts = [same[0] for same in namesakes], [same[-1] for same in namesakes]
    if firsts == lasts:
        return [] if spatial and not any(small) else firsts
    if (spatial or depth is None) and all(len(same) == 1 for same in small):
        return [same[0] for same in small]
    # The names have lost their case, so that only their order tells.
    if depth is not None and max(firsts) < min(lasts) and max(lasts) < depth:
        return firsts
    name = next(table.names[same[-1]] for same in namesakes if len(same) > 1)
    problem = f"two columns are named {name!r}; OpenFace's x_0 and X_0 must keep their case"
    raise table.fault(table.header_row, problem)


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


def plain_columns(table: Table, labels: Collection[int]) -> tuple[list[int], list[Omission]]:
    """Every column of numbers that is neither bookkeeping nor a label."""
    columns, left_out, taken = [], [], {*labels, time_column(table)}
    for column, name in enumerate(table.names):
        if table.keys[column] in _BOOKKEEPING or column in taken or (column, name) == (0, "index"):
            continue
        given = (cells[column] for cells in table.sample if not is_missing(cells[column]))
        first = next(given, None)
        if not name:
            # The first column has no name when it is a data frame's index.
            if column and first:
                raise table.fault(table.header_row, f"column {column + 1} has values but no name")
        elif first and not _is_numeral(first) and not any(map(_is_numeral, given)):
            left_out.append(Omission(f"column {name!r} of {table.path.name}", "it holds text"))
        elif table.names.count(name) > 1:
            raise table.fault(table.header_row, f"more than one column is named {name!r}")
        else:
            columns.append(column)
    if not columns:
        raise table.fault(table.header_row, "there are no landmarks and no columns of numbers")
    return columns, left_out


def _is_numeral(cell: str) -> bool:
    """Also true of a number in a form that is refused, such as 1,200.5 or 12%."""
    return is_number(cell) or bool(re.fullmatch(r"\W*\d[\W\d]*", cell))
