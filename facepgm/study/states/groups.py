"""Whether groups or conditions differ in their states, by permutations of subjects."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import t as student

from facepgm.arrays import Floats
from facepgm.data.clip import Clip
from facepgm.data.corpus import Corpus
from facepgm.data.tables.sheets import key
from facepgm.errors import DataError
from facepgm.files import natural_order
from facepgm.recognition.states import by_subject

LEVEL = 0.05
PERMUTATIONS = 9999
# With fewer, not even the most extreme order of the subjects is as rare as LEVEL.
LEAST_IN_GROUP, LEAST_PAIRS = 4, 6
MEASURES = ("occupancy", "dwell", "visits_per_minute")
COLUMNS = [
    "measure", "state", "to", "first", "second", "paired", "n_first", "n_second", "mean_first",
    "mean_second", "difference", "low", "high", "effect", "effect_low", "effect_high",
    "p_uncorrected", "p",
]  # fmt: skip

_LEAST_VALUES = 3
# Transitions are so many that at full weight they would use up most of the level.
_TRANSITION_WEIGHT = 0.8


@dataclass(frozen=True)
class Grouping:
    """groups: by clip name. pairs: the values to compare. notes: on who is left out."""

    label: str
    groups: Mapping[str, str]
    paired: bool
    pairs: list[tuple[str, str]]
    notes: list[str]


def grouping(corpus: Corpus, label: str) -> Grouping:
    """How `label` parts the subjects; a DataError if that allows no test."""
    known = corpus.label_names + corpus.frame_label_names
    if not known:
        raise DataError(
            f"{corpus.name} has no labels; to compare by {label!r}, list the recordings in a "
            f"manifest.csv with the columns path, subject and {label}"
        )
    # Manifests put the names of labels in lower case.
    label = next((n for n in known if key(n) == key(label) and label not in known), label)
    groups = {c.name: v for c in corpus.labelled(label) if (v := _value(c, label)) is not None}
    held = {
        subject: values
        for subject, clips in by_subject(corpus).items()
        if (values := {groups[clip.name] for clip in clips if clip.name in groups})
    }
    several = [subject for subject, values in held.items() if len(values) > 1]
    if 0 < len(several) < len(held) / 2:
        named = " and ".join(map(repr, sorted(held[several[0]])))
        raise DataError(
            f"{label!r} varies within {len(several)} of {len(held)} subjects ({several[0]} has "
            f"{named}); a group has one value a subject, and a condition several for most subjects"
        )
    sizes = Counter(value for values in held.values() for value in values)
    if len(sizes) < 2:
        raise DataError(f"{label!r} is the same in every recording, so there is nothing to compare")
    pairs = list(combinations(sorted(sizes, key=natural_order), 2))
    notes = []
    if missing := len(corpus) - len(groups):
        notes.append(f"Recordings without {label!r} are in no test: {missing} of {len(corpus)}.")
    for first, second in pairs if several else ():
        both = sum({first, second} <= values for values in held.values())
        if both < LEAST_PAIRS:
            raise DataError(
                f"too few subjects for a paired test: {both} have both {first!r} and {second!r} as "
                f"{label!r}, and it takes {LEAST_PAIRS}"
            )
        if both < len(held):
            notes.append(f"Only the {both} subjects with both {first} and {second} compare them.")
    value, size = sizes.most_common()[-1]
    if size < LEAST_IN_GROUP:
        raise DataError(
            f"too few subjects for a test: {label!r} is {value!r} for {size}, and each group needs "
            f"{LEAST_IN_GROUP}; merge small groups, or leave their label empty"
        )
    return Grouping(label, groups, bool(several), pairs, notes)


def _value(clip: Clip, label: str) -> str | None:
    if label in clip.labels:
        return str(clip.labels[label])
    marks = clip.frame_labels[label]
    values = np.unique(marks[~np.isnan(marks)])
    if len(values) > 1:
        raise DataError(
            f"{label!r} varies within {clip.name}, but a recording is in one group or condition; "
            "give each part a row in a manifest, with its start, end and subject"
        )
    return f"{values[0]:g}" if len(values) else None


def group_tests(
    people: pd.DataFrame, transitions: pd.DataFrame, design: Grouping, seed: int
) -> pd.DataFrame:
    """A row for each measure, state and pair of groups. `p` is corrected for all the rows."""
    who = ["group", "subject"]
    long = pd.concat([
        people.assign(to=0).melt([*who, "state", "to"], MEASURES, "measure"),
        transitions.assign(measure="transition", value=transitions["share"]),
    ]).dropna(subset="group")  # fmt: skip
    wide = long.pivot(index=who, columns=["measure", "state", "to"], values="value")
    rng, tables = np.random.default_rng(seed), []
    for first, second in design.pairs:
        a, b = wide.loc[first], wide.loc[second]
        if design.paired:
            a, b = a.align(b, "inner", axis=0)
            a, b = a.where(b.notna()), b.where(a.notna())
        enough = (a.count() >= _LEAST_VALUES) & (b.count() >= _LEAST_VALUES)
        tested = enough & (pd.concat([a, b]).std() > 1e-9)
        if tested.any():
            table = _compared(a.loc[:, tested], b.loc[:, tested], design.paired, rng)
            tables.append(table.reset_index().assign(first=first, second=second))
    if not tables:
        return pd.DataFrame(columns=COLUMNS)
    tests = pd.concat(tables, ignore_index=True).assign(paired=design.paired)
    tests["p"] = (tests["p"] * len(tables)).clip(upper=1)
    tests["to"] = tests["to"].astype("Int64").mask(tests["to"] == 0)
    return tests[COLUMNS]


def _compared(
    a: pd.DataFrame, b: pd.DataFrame, paired: bool, rng: np.random.Generator
) -> pd.DataFrame:
    """Each statistic is set against the largest of all in each permutation: max-T."""
    # Stays are skewed, and differ by factors.
    kinds = a.columns.get_level_values("measure")
    x, y = (np.array(each, float) for each in (a, b))
    for values in x, y:
        np.log(values, out=values, where=kinds == "dwell")
    a, b = (pd.DataFrame(each, columns=a.columns) for each in (x, y))
    statistics = abs(_flipped(y - x, rng) if paired else _shuffled(x, y, rng))
    statistics[:, kinds == "transition"] *= _TRANSITION_WEIGHT
    found = statistics[0] * (1 - 1e-9)
    n, m, difference = a.count(), b.count(), b.mean() - a.mean()
    if paired:
        error, freedom = (b - a).sem(), n - 1
        effect = (b - a).mean() / (b - a).std()
        doubt = np.sqrt((1 + effect**2 / 2) / n)
    else:
        error = np.sqrt(a.sem() ** 2 + b.sem() ** 2)
        freedom = error**4 / (a.sem() ** 4 / (n - 1) + b.sem() ** 4 / (m - 1))
        effect = difference / np.sqrt(((n - 1) * a.var() + (m - 1) * b.var()) / (n + m - 2))
        doubt = np.sqrt(1 / n + 1 / m + effect**2 / (2 * (n + m)))
    unbiased = 1 - 3 / (4 * (n - 1 if paired else n + m - 2) - 1)
    reach = student.ppf(0.975, freedom)
    first, second, low, high = (
        mean.mask(kinds == "dwell", np.exp(mean.where(kinds == "dwell")))
        for mean in (a.mean(), b.mean(), b.mean() - reach * error, b.mean() + reach * error)
    )
    return pd.DataFrame({
        "n_first": n, "n_second": m, "mean_first": first, "mean_second": second,
        "difference": second - first, "low": low - first, "high": high - first,
        "effect": unbiased * effect,
        "effect_low": unbiased * (effect - reach * doubt),
        "effect_high": unbiased * (effect + reach * doubt),
        "p_uncorrected": (statistics >= found).mean(axis=0),
        "p": (statistics.max(axis=1, keepdims=True) >= found).mean(axis=0),
    })  # fmt: skip


def _flipped(changes: Floats, rng: np.random.Generator) -> Floats:
    """(1 + PERMUTATIONS, measures) paired t, as found and then with conditions swapped."""
    signs = rng.choice([-1.0, 1.0], (1 + PERMUTATIONS, len(changes)))
    signs[0] = 1
    counts, filled = (~np.isnan(changes)).sum(axis=0), np.nan_to_num(changes)
    means = signs @ filled / counts
    return _ratio(means, ((filled**2).sum(axis=0) / counts - means**2) / (counts - 1))


def _shuffled(first: Floats, second: Floats, rng: np.random.Generator) -> Floats:
    """(1 + PERMUTATIONS, measures) Welch's t, as found and then with the subjects dealt anew."""
    values = np.vstack([first, second])
    dealt = np.tile(np.arange(len(values)) >= len(first), (1 + PERMUTATIONS, 1))
    dealt[1:] = rng.permuted(dealt[1:], axis=1)
    known, filled = 1.0 * ~np.isnan(values), np.nan_to_num(values - np.nanmean(values, axis=0))
    members = np.array([~dealt, dealt], float)
    counts = members @ known
    means, squares = (members @ each / counts.clip(1) for each in (filled, filled**2))
    variance = ((squares - means**2) / (counts - 1).clip(1)).sum(axis=0)
    return np.where(counts.min(axis=0) >= _LEAST_VALUES, _ratio(means[1] - means[0], variance), 0)


def _ratio(difference: Floats, variance: Floats) -> Floats:
    return np.asarray(difference / np.sqrt(variance.clip(1e-14)))
