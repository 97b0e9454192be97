"""Annotation tools' own files, as tables of events: ELAN, Praat, and exports without a header."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

from facepgm.data.formats.tiers import CODED, UNUSED
from facepgm.data.tables.numerals import is_number, to_number
from facepgm.data.tables.sheets import SAMPLE, Row, encoding_of, text_lines, text_rows, tidy
from facepgm.data.tables.table import Table, table_of
from facepgm.errors import DataError

EVENT_COLUMNS = ("tier", "start", "end", "label")
"""A row with neither start nor end only declares its tier, as CODED or UNUSED."""

_OUR_NAME = re.compile(r"(.+?)( phase)?'*( \(facepgm[ 0-9]*\))?")
_SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
_CLOCK = re.compile(r"\d+:\d\d:\d\d[.,]\d+")
_TIME = re.compile(r"[\d:.,]*\d([eE][-+]?\d+)?")
_BRIEFEST_MS = 20
_HTK_TICKS = 1e7


def _open_eaf(path: Path) -> Any:
    """An ELAN file as a `pympi.Eaf`."""
    from pympi.Elan import Eaf, parse_eaf

    eaf = Eaf()
    eaf.tiers.clear()
    eaf.properties.clear()
    # pympi takes this attribute for granted, and ELAN does not.
    eaf.adocument[_SCHEMA] = ""
    try:
        parse_eaf(str(path), eaf, suppress_version_warning=True)
    except OSError:
        raise
    except Exception as error:
        raise DataError(f"{path} is damaged or is no ELAN file ({error})") from None
    return eaf


def elan(path: Path) -> Table:
    """Times are the video's. Our own tiers give the labels that they were predicted for."""
    eaf, rows = _open_eaf(path), list[Row]()
    origin = sum(to_number(media.get("TIME_ORIGIN", "0")) for media in eaf.media_descriptors[:1])
    for tier, (_, _, about, _) in eaf.tiers.items():
        ours = _OUR_NAME.fullmatch(tier) if about.get("ANNOTATOR") == "facepgm" else None
        if (
            ours
            and ours[2]
            and any(_OUR_NAME.sub(r"\1", t) == ours[1] for t in eaf.tiers if t != tier)
        ):
            continue
        try:
            spans = [((a + origin) / 1000, (b + origin) / 1000, t) for a, b, t in _spans(eaf, tier)]
        except (KeyError, TypeError, RecursionError):
            raise DataError(f"{path}: an annotation of the tier {tier!r} has no times") from None
        if ours:
            rows.append((0, [tier, "", "", CODED]))
        if spans or not ours:
            rows += _tier_rows(tier, spans)
    return table_of(path, EVENT_COLUMNS, rows)


def _tier_rows(tier: str, spans: Iterable[tuple[float, float, str]]) -> list[Row]:
    rows = [(0, [tier, repr(start), repr(end), text]) for start, end, text in spans]
    return rows or [(0, [tier, "", "", UNUSED])]


def _spans(eaf: Any, tier: str) -> Iterator[tuple[float, float, str]]:
    aligned, dependent, *_ = eaf.tiers[tier]
    for name, annotation in aligned.items():
        yield *_ends(eaf, name), annotation[2]
    for name, annotation in dependent.items():
        yield *_ends(eaf, name), annotation[1]


def _ends(eaf: Any, name: str) -> tuple[float, float]:
    """A dependent annotation lasts as long as its parent; parts without times share it equally."""
    aligned, dependent, *_ = eaf.tiers[eaf.annotations[name]]
    if name in dependent:
        return _ends(eaf, dependent[name][0])

    def anchor(slot: str, side: int, steps: int = 0) -> tuple[float, int]:
        if eaf.timeslots[slot] is not None:
            return eaf.timeslots[slot], steps
        neighbours = {each[1 - side]: each[side] for each in aligned.values()}
        return anchor(neighbours[slot], side, steps + 1)

    (start, before), (end, after) = anchor(aligned[name][0], 0), anchor(aligned[name][1], 1)
    part = (end - start) / (before + 1 + after)
    return start + before * part, end - after * part


def textgrid(path: Path) -> Table:
    """An interval without text lies between events."""
    from pympi.Praat import TextGrid

    try:
        tiers = TextGrid(str(path), codec=encoding_of(path)).tiers
    except OSError:
        raise
    except Exception as error:
        raise DataError(f"{path} is damaged or is no TextGrid in Unicode ({error!r})") from None
    rows = list[Row]()
    for tier in tiers:
        spans = [(times[0], times[-1], text) for *times, text in tier.intervals if text.strip()]
        rows += _tier_rows(tier.name, spans)
    return table_of(path, EVENT_COLUMNS, rows)


def htk(path: Path) -> Table:
    """Whole numbers count 100 ns; other programs write seconds in files of this name."""
    rows = [(number, cells) for number, cells in text_rows(path, " ", 1) if cells]
    for number, cells in rows:
        if len(cells) < 3 or not all(map(is_number, cells[:2])):
            raise DataError(f"{path}, row {number}: a label needs a start, an end and a name")
    whole = all(cell.isdigit() for _, cells in rows for cell in cells[:2])
    if whole and 0 < max((int(cells[1]) for _, cells in rows), default=0) < _HTK_TICKS / 10:
        raise DataError(
            f"{path}: whole numbers count 100 ns in HTK's labels, so these end within 0.1 s; "
            "write seconds with a decimal point"
        )
    events = []
    for number, cells in rows:
        times = [repr(to_number(time) / (_HTK_TICKS if whole else 1)) for time in cells[:2]]
        # In HTK's own files, what follows the name is a score or a label of another level.
        events.append((number, [*times, cells[2] if whole else " ".join(cells[2:])]))
    return table_of(path, EVENT_COLUMNS[1:], events)


def audacity(path: Path) -> Table | None:
    """Start, end and name between tabs."""
    first = "".join(islice(filter(str.strip, text_lines(path)), 1))
    cells = [tidy(cell).strip('"') for cell in first.rstrip().split("\t")]
    if list(map(is_number, cells)) != [True, True, False] or not re.search("[.,]", cells[0]):
        return None
    # A row that begins with a backslash gives the frequencies of the label above it.
    rows = [row for row in text_rows(path, "\t", 1) if row[1][0] != "\\"]
    return table_of(path, EVENT_COLUMNS[1:], rows, "\t")


def elan_export(path: Path) -> Table | None:
    """Tier, perhaps participant, then begin, end and duration in one unit or more, and the text."""
    start = "".join(islice(text_lines(path), SAMPLE))
    separator = next((mark for mark in "\t;" if mark in start), ",")
    tidied = ((n, list(map(tidy, cells))) for n, cells in text_rows(path, separator, 1))
    # ELAN may list the media files above the annotations.
    rows = dropwhile(lambda row: sum(map(bool, row[1])) < 3, (r for r in tidied if any(r[1])))
    sample = list(islice(rows, SAMPLE))
    layout = _export_layout([cells for _, cells in sample]) if sample else None
    if layout is None:
        return None
    events = [(n, [*_cells(cells, layout), eaf_among(cells)]) for n, cells in [*sample, *rows]]
    return exported_events(path, events, separator)


def exported_events(path: Path, events: list[Row], separator: str | None) -> Table:
    """Rows of tier, begin, end, text and file. Only milliseconds are all whole and far apart."""
    times = [
        [to_number(t) for t in cells[1:3]] for _, cells in events if all(map(is_number, cells[1:3]))
    ]
    whole = all(time.is_integer() for pair in times for time in pair)
    unit = "_ms" * (whole and any(end - begin >= _BRIEFEST_MS for begin, end in times))
    return table_of(
        path, ["tier", f"start{unit}", f"end{unit}", "label", "file"], events, separator
    )


def eaf_among(cells: Sequence[str]) -> str:
    """An export of several files names each row's own."""
    return next((cell for cell in cells if cell.endswith(".eaf")), "")


def _cells(cells: Sequence[str], columns: Iterable[int]) -> list[str]:
    return [cells[column] if column < len(cells) else "" for column in columns]


def _export_layout(rows: list[list[str]]) -> tuple[int, int, int, int] | None:
    """The columns of the tier, the begin, the end and the text."""
    width = max(map(len, rows))
    columns = list(zip(*(_cells(cells, range(width)) for cells in rows), strict=True))
    timed = [all(map(_TIME.fullmatch, column)) for column in columns] + [False]
    if timed[0] or not all(columns[0]) or not any(timed[1:3]):
        return None
    start = timed.index(True)
    count = timed.index(False, start) - start

    def seconds(column: int) -> list[float]:
        parts = (cell.split(":")[::-1] for cell in columns[column])
        return [sum(to_number(part) * 60**i for i, part in enumerate(cell)) for cell in parts]

    # The duration, or else a second unit or the participant's column, shows where the times lie.
    for fields, units in ((3, 3), (3, 2), (3, 1), (2, 3), (2, 2), (2, 1)):
        if count - fields * units not in (0, 1) or any(c.count(":") > 2 for c in columns[start]):
            continue
        try:
            begins, ends, *lengths = (seconds(start + units * field) for field in range(fields))
        except ValueError:
            return None
        if lengths:
            fits = all(
                abs(a + d - b) < 0.0021 for a, b, d in zip(begins, ends, *lengths, strict=True)
            )
        else:
            clocks = {bool(_CLOCK.fullmatch(columns[start + units * f][0])) for f in range(2)}
            fits = (start == 2 or clocks == {True}) and len(clocks) == 1
        if fits:
            return 0, start, start + units, start + fields * units
    return None
