"""Which label each annotation on a tier gives."""

import re
from collections.abc import Sequence

import numpy as np

from facepgm.data.formats.labels import is_unit, label_name
from facepgm.data.formats.marks import OUR_TIER, TIER_MARK, Marks, check_count
from facepgm.data.tables.numerals import is_number, to_number
from facepgm.data.tables.table import Table

_GRADE = re.compile(r"[lr]? ?[a-e]?|x|yes|true|present")
_ABSENT = ("no", "false", "absent")


def marks_on_tiers(table: Table, tiers: Sequence[str], texts: Sequence[str]) -> Marks:
    """Each event's values, under names that `marks.completed` shortens.

    A word is a label. A number, no text at all, or an AU's grade is a value of the tier's own.
    """
    found = {pair: _meaning(*pair) for pair in zip(tiers, texts, strict=True)}
    names = dict.fromkeys(name for name, _ in found.values())
    check_count(table, names)
    labels = {name: np.zeros(len(tiers)) for name in names}
    for index, pair in enumerate(zip(tiers, texts, strict=True)):
        name, value = found[pair]
        labels[name][index] = value
    return Marks(labels)


def _meaning(tier: str, text: str) -> tuple[str, float]:
    own, word, value = label_name(OUR_TIER.sub("", tier)), label_name(text), 1.0
    copy = "".join(OUR_TIER.findall(tier))
    if is_number(word):
        word, value = own, 1.0 if f"AU{word}" == own and to_number(word) > 5 else to_number(word)
    elif word in (*_ABSENT, "", "yes") or (is_unit(own) and _GRADE.fullmatch(word)):
        word, value = own, float(word not in _ABSENT)
    return f"{own}{copy}{TIER_MARK}{word}", value
