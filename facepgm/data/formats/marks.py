"""One recording's frame labels, and how columns of cells become them."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.data.formats.columns import CODES, LABEL_COLUMN
from facepgm.data.formats.labels import codes_in, column_values, label_name
from facepgm.data.formats.sentinels import sentinels_in
from facepgm.data.limits import MAX_FRAME_LABELS
from facepgm.data.tables.sheets import key
from facepgm.data.tables.table import Table

OUR_TIER = re.compile(r" \(facepgm[ 0-9]*\)$")
TIER_MARK = "\0"
"""Stands between a tier and a word on it, in the name of a label that is not yet completed."""


@dataclass(frozen=True)
class Marks:
    """Frame labels, each (frames,).

    Where labels are named by cells, a name that only other recordings use is absent here, not
    unlabelled. `families` groups such names by their column, with the values that mean absent.
    """

    labels: dict[str, Floats] = field(default_factory=dict)
    families: dict[str, tuple[set[str], Floats]] = field(default_factory=dict)

    def __or__(self, other: "Marks") -> "Marks":
        families = dict(self.families)
        for family, (names, absent) in other.families.items():
            families[family] = names | families.get(family, (names,))[0], absent
        return Marks(self.labels | other.labels, families)

    def at(self, frames: Ints | slice) -> "Marks":
        """The labels of these frames; the index -1 gives an unlabelled one."""

        def chosen(values: Floats) -> Floats:
            return (
                values[frames] if isinstance(frames, slice) else np.append(values, np.nan)[frames]
            )

        return Marks(
            {name: chosen(values) for name, values in self.labels.items()},
            {family: (names, chosen(absent)) for family, (names, absent) in self.families.items()},
        )


def completed(recordings: Sequence[Marks]) -> list[dict[str, Floats]]:
    """Each recording's labels, with 0 for those of its families that never occur in it."""
    recordings = _named(recordings)
    names: dict[str, set[str]] = {}
    for marks in recordings:
        for family, (members, _) in marks.families.items():
            names.setdefault(family, set()).update(members)
    return [
        {n: absent for family, (_, absent) in marks.families.items() for n in sorted(names[family])}
        | marks.labels
        for marks in recordings
    ]


def _named(recordings: Sequence[Marks]) -> list[Marks]:
    """A word on a tier is its label's name, unless some recording has it on two tiers.

    A tier that we added never takes a name from the coder's own, or from an earlier one of ours.
    """
    plans, shared = [], set[str]()
    for marks in recordings:
        plan = {name: name.rpartition(TIER_MARK)[::2] for name in marks.labels}
        taken = {word for tier, word in plan.values() if not OUR_TIER.search(tier)}
        for name, (tier, word) in plan.items():
            if OUR_TIER.search(tier) and word in taken:
                plan[name] = "", tier if OUR_TIER.sub("", tier) == word else f"{tier}: {word}"
            taken.add(word)
        words = Counter(word for _, word in plan.values())
        shared.update(word for word, count in words.items() if count > 1)
        plans.append(plan)
    named = []
    for marks, plan in zip(recordings, plans, strict=True):
        short = {
            name: word
            if not tier or word not in shared or (tier == word and word not in plan)
            else f"{tier}: {word}"
            for name, (tier, word) in plan.items()
        }
        labels = {short[name]: values for name, values in marks.labels.items()}
        families = {f: ({short[n] for n in own}, a) for f, (own, a) in marks.families.items()}
        named.append(Marks(labels, families))
    return named


def marks_in_columns(table: Table, rows: Sequence[int], texts: Mapping[int, list[str]]) -> Marks:
    """A column of numbers is one label; a column of words or FACS codes is one for each."""
    marks = Marks()
    for column, cells in texts.items():
        prefixed = LABEL_COLUMN.fullmatch(table.names[column])
        name = label_name((prefixed and prefixed[1]) or table.names[column])
        if table.header_row is None:
            name = "label"
        if key(name) in map(key, CODES):
            present = [codes_in(table, row, text) for row, text in zip(rows, cells, strict=True)]
        else:
            values = column_values(table, rows, column, cells, name, graded=True)
            if not isinstance(values, list):
                uncoded = sentinels_in(values[:, None])[:, 0]
                _add(table, marks, name, np.where(uncoded, np.nan, values))
                continue
            sets = {word: frozenset([label_name(word)]) for word in set(values) if word is not None}
            present = [None if word is None else sets[word] for word in values]
        kinds: dict[frozenset[str] | None, int] = {}
        kind = np.array([kinds.setdefault(members, len(kinds)) for members in present], np.intp)
        absent = np.array([np.nan if members is None else 0.0 for members in kinds])
        names = {member for members in kinds for member in members or ()}
        check_label_limit(table, names)
        marks.families[name] = names, absent[kind]
        for member in sorted(names):
            shown = absent + [member in (members or ()) for members in kinds]
            _add(table, marks, member, shown[kind])
    return marks


def _add(table: Table, marks: Marks, name: str, values: Floats) -> None:
    if marks.labels.setdefault(name, values) is not values:
        raise table.fault(table.header_row, f"two columns both give the frame label {name!r}")


def check_label_limit(table: Table, names: Collection[str]) -> None:
    if len(names) > MAX_FRAME_LABELS:
        problem = f"{len(names):,} frame labels is past the limit of {MAX_FRAME_LABELS:,}"
        hint = "; choose tiers in a manifest's column tiers" * ("tier" in table.keys)
        raise table.fault(None, problem + hint)
