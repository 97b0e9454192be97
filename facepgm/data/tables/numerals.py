"""Numbers as people write them in tables."""

import re
from collections.abc import Sequence
from math import nan

MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "-nan", "-nan(ind)", "null", "-", "–", "?"])

_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_NAMES = {".": "point", ",": "comma"}


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def usual_mark(separator: str | None) -> str:
    """The decimal mark of the programs that separate cells in this way."""
    return "," if separator == ";" else "."


def to_number(cell: str) -> float:
    """NaN for a missing value, and ValueError for anything else that is no number."""
    return nan if is_missing(cell) else float(cell.replace(",", ".").replace("−", "-"))


def to_numbers(cells: Sequence[str], joined: str) -> list[float]:
    """`to_number` of a row, quickly; `joined` is its cells with a zero byte between them."""
    try:
        return list(map(float, joined.replace(",", ".").split("\0") if "," in joined else cells))
    except ValueError:
        return list(map(to_number, cells))


class DecimalMarks:
    """Watches a table's numbers for a point or a comma that may be marking thousands."""

    def __init__(self, separator: str | None) -> None:
        self._usual = usual_mark(separator)
        self._first: dict[str, tuple[int, str]] = {}
        self._decimal: set[str] = set()

    def see(self, row: int, cells: Sequence[str], joined: str) -> None:
        for mark in ".,":
            if mark not in self._decimal and mark in joined:
                marked = [cell.strip() for cell in cells if mark in cell]
                self._first.setdefault(mark, (row, marked[0]))
                if mark == self._usual or not all(map(_GROUPED.fullmatch, marked)):
                    self._decimal.add(mark)

    def doubt(self) -> tuple[int, str] | None:
        """The row and the cause, if some number could be read in two ways."""
        if len(self._first) == 2:
            (early_row, early), (row, late) = sorted(self._first.values())
            return row, (
                f"{late!r} and {early!r} in row {early_row} use different decimal marks; "
                "use one mark, and no thousands separators"
            )
        for mark, (row, cell) in self._first.items():
            if mark not in self._decimal:
                return row, (
                    f"the {_NAMES[mark]} in {cell!r} could mark decimals or thousands; write "
                    f"{cell.replace(mark, self._usual)} or {cell.replace(mark, '')}"
                )
        return None
