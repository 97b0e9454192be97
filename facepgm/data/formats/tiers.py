"""Which labels each annotation on a tier gives."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from facepgm.data.formats.columns import CODES
from facepgm.data.formats.labels import GRADES, TRUTHS, label_name
from facepgm.data.formats.marks import OUR_TIER, TIER_MARK, Marks, check_label_limit
from facepgm.data.tables.numerals import is_number, to_number
from facepgm.data.tables.sheets import key
from facepgm.data.tables.table import Table
from facepgm.errors import DataError
from facepgm.face.facs import parse_codes

CODED, UNUSED = "\0coded", "\0unused"
"""The text of a row without times: its tier gives a label, or is a coder's and is empty."""

_UNIT_TIER = re.compile(r"au[\s_-]?0*([0-9]{1,2})(?![0-9]).*", re.IGNORECASE)
_VALUES = {**TRUTHS, "": "1", "x": "1"}


def marks_on_tiers(table: Table, tiers: Sequence[str], texts: Sequence[str]) -> Marks:
    """Each event's values, under names that `marks.completed` shortens.

    A word is a label. A number, no text at all, or an AU's grade is a value of the tier's own.
    """
    pairs = dict.fromkeys(zip(tiers, texts, strict=True))
    proposed = {_own(tier): tier for tier, text in pairs if OUR_TIER.search(tier) and text != CODED}
    for tier, text in pairs:
        if text == UNUSED and (ours := proposed.get(_own(tier))):
            raise table.fault(
                None,
                f"the tier {tier!r} is empty and {ours!r} is not, so either could be the label; "
                "choose one in a manifest's column tiers, or delete the other",
            )
    # Where only some events have a grade, the others must not pass for the slightest.
    ungraded = {tier for tier, text in pairs if text != CODED and _level(tier, text) is None}
    found = {(tier, text): _meaning(tier, text, tier not in ungraded) for tier, text in pairs}
    names = dict.fromkeys(name for values in found.values() for name in values)
    check_label_limit(table, names)
    labels = {name: np.zeros(len(tiers)) for name in names}
    for index, pair in enumerate(zip(tiers, texts, strict=True)):
        for name, value in found[pair].items():
            labels[name][index] = value
    return Marks(labels)


def _own(tier: str) -> str:
    return label_name(OUR_TIER.sub("", tier))


def _after_unit(tier: str, text: str) -> str | None:
    """On the tier of one AU, what is left of "R12b" or "AU12" without the side and the unit."""
    unit = _UNIT_TIER.fullmatch(tier)
    if not unit:
        return None
    # On the tier AU4, a bare 4 is an intensity.
    if is_number(text) and to_number(text) <= 5:
        return text
    code = re.fullmatch(rf"[lr]? ?(?:(?:au[ _-]?)?0*{unit[1]})? ?([a-e]?)", text, re.IGNORECASE)
    return code[1].lower() if code else text


def _level(tier: str, text: str) -> float | None:
    rest = _after_unit(tier, text)
    number = label_name(text) if rest is None else GRADES.get(rest, rest)
    return to_number(number) if is_number(number) else None


def _meaning(tier: str, text: str, graded: bool) -> dict[str, float]:
    own, rest, level = _own(tier), _after_unit(tier, text), _level(tier, text)
    word = label_name(text if rest is None else rest)
    if text in (CODED, UNUSED):
        values = {own: 0.0} if text == CODED or rest is not None else {}
    elif rest is None and (units := _units(own, text)) is not None:
        values = dict.fromkeys(sorted(units), 1.0)
    elif level is not None:
        values = {own: level if graded or rest is None else float(level > 0)}
    elif word in _VALUES:
        values = {own: float(_VALUES[word])}
    else:
        # Whatever is written on an AU's tier, such as a phase, the AU is there.
        values = dict.fromkeys([word] if rest is None else [own, word], 1.0)
    copy = "".join(OUR_TIER.findall(tier))
    return {f"{own}{copy}{TIER_MARK}{name}": value for name, value in values.items()}


def _units(tier: str, text: str) -> frozenset[str] | None:
    """The AUs of FACS codes that say AU, or that lie on a tier for codes."""
    if key(tier) in map(key, CODES) or text.upper().startswith("AU"):
        with suppress(DataError):
            return parse_codes(text)
    return None
