"""How far two files of labels agree: two coders, or a coder and a recogniser."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score

from facepgm.arrays import Floats
from facepgm.classifiers.phases import runs
from facepgm.data import Coding, read_labels
from facepgm.data.limits import check_frames
from facepgm.errors import DataError, check_positive, check_rate
from facepgm.files import natural_order
from facepgm.study.events import matched_errors

_USUAL_RATE = 30.0
_Codings = dict[str, Coding]


def agreement(
    a: str | os.PathLike[str],
    b: str | os.PathLike[str],
    labels: Sequence[str] | None = None,
    *,
    rate: float | None = None,
    duration: float | None = None,
) -> pd.DataFrame:
    """A row a label; `attrs["notes"]` says what was assumed or left out.

    a, b: files of labels in any format that is read, or what `facepgm predict` printed.
    labels: names to compare, or "NAME IN A=NAME IN B". By default, those that both files have.
    rate: frames a second, where neither file has the times of its frames; 30 by default.
    duration: the recording's seconds, where both files hold only events; by default up to the last.

    `kappa` is Cohen's, over the `frames` that both have labelled. Two events are `matched` if they
    share more than half of their joint span, and the errors are their median distances in seconds.
    """
    check_rate(rate)
    if duration is not None:
        check_positive("the duration", duration, DataError)
    paths, notes = (Path(a), Path(b)), list[str]()
    files = _read(paths, rate, notes)
    recordings = []
    for codings in _paired(paths, files, notes):
        times = _frames(codings, rate or _USUAL_RATE, duration, notes)
        recordings.append((times, codings, [coding.at(times) for coding in codings]))
    names = [{name for *_, sides in recordings for name in sides[side]} for side in (0, 1)]
    rows = []
    for pair in _chosen(paths, names, labels, notes):
        parts = [
            (times, *(_values(*each, len(times)) for each in zip(own, sides, pair, strict=True)))
            for times, own, sides in recordings
        ]
        rows.append({"label": "=".join(dict.fromkeys(pair)), **_scores(parts)})
    table = pd.DataFrame(rows)
    if not table["frames"].any():
        raise DataError(f"no frame is labelled in both {a} and {b}")
    table.attrs["notes"] = list(dict.fromkeys(notes))
    return table


def _read(paths: Sequence[Path], rate: float | None, notes: list[str]) -> list[_Codings]:
    """A file that only counts frames takes the rate of one that times them."""
    files = [read_labels(path, rate or _USUAL_RATE) for path in paths]
    if rate is not None:
        return files
    counting = [
        [each.end for each in file.values()] != [each.end for each in read_labels(path, 1).values()]
        for path, file in zip(paths, files, strict=True)
    ]
    for side in (0, 1):
        if counting[side]:
            timed = [] if counting[1 - side] else [c.times for c in files[1 - side].values()]
            rates = [(len(t) - 1) / np.ptp(t) for t in timed if t is not None and len(t) > 1]
            if rates:
                files[side] = read_labels(paths[side], rates[0])
            elif all(counting):
                notes.append(f"Frames are taken to come {_USUAL_RATE:g} a second; see --rate.")
            else:
                raise DataError(
                    f"{paths[side]} counts frames and {paths[1 - side]} seconds; give the frames "
                    "a second with --rate"
                )
    return files


def _paired(
    paths: Sequence[Path], files: Sequence[_Codings], notes: list[str]
) -> list[tuple[Coding, Coding]]:
    """The recordings that both files label. A video and its table have one name."""
    first, second = files
    if len(first) == len(second) == 1:
        return list(zip(first.values(), second.values(), strict=True))
    if not first.keys() & second.keys():
        # A file that names no recording is taken to be named after it.
        files = [
            {Path(name or path).stem: coding for name, coding in file.items()}
            for path, file in zip(paths, files, strict=True)
        ]
    shared = [name for name in files[0] if name in files[1]]
    if not shared or [*map(len, files)] != [len(first), len(second)]:
        held = "; ".join(
            f"{path} has {_some(file)}" for path, file in zip(paths, files, strict=True)
        )
        raise DataError(f"the files' recordings cannot be paired by their names: {held}")
    if alone := files[0].keys() ^ files[1].keys():
        notes.append(f"Recordings in one file alone are left out: {_some(alone)}.")
    return [(files[0][name], files[1][name]) for name in shared]


def _frames(
    codings: Sequence[Coding], rate: float, duration: float | None, notes: list[str]
) -> Floats:
    """The frames' times: a file's own, or else even steps from 0."""
    for coding in codings:
        if coding.times is not None:
            return coding.times if duration is None else coding.times[coding.times < duration]
    if duration is None:
        notes.append(
            "Neither file says how long the recording is, so it ends with the last event. Kappa "
            "depends on that: give the seconds with --duration."
        )
        duration = max(coding.end for coding in codings)
    count = max(math.ceil(duration * rate - 1e-6), 1)
    check_frames(count, f"a recording of {duration:g} seconds")
    return np.arange(count) / rate


def _chosen(
    paths: Sequence[Path], names: Sequence[set[str]], labels: Sequence[str] | None, notes: list[str]
) -> list[tuple[str, str]]:
    """Each label's name in either file, whatever the case of its letters."""
    folded = [{name.casefold(): name for name in sorted(own)} for own in names]
    held = "; ".join(f"{path} has {_some(own)}" for path, own in zip(paths, names, strict=True))
    if labels is None:
        # A file without any label saw none of what the other saw.
        keys = folded[0].keys() & folded[1].keys() if all(names) else folded[0] | folded[1]
        if not keys:
            raise DataError(f"the files share no label: {held}. Pair them, as in --labels A=B")
        for path, own in zip(paths, names, strict=True):
            if alone := [name for name in own if name.casefold() not in keys]:
                notes.append(
                    f"Only {path} has {_some(alone)}. If the other was coded for that too, name "
                    "it in --labels."
                )
        labels = sorted(
            (n for n in names[0] or names[1] if n.casefold() in keys), key=natural_order
        )
    pairs = []
    for label in labels:
        whole = label.casefold() in folded[0] | folded[1] or "=" not in label
        asked = [label] * 2 if whole else label.split("=", 1)
        found = [
            name if name in own else spelt.get(name.casefold())
            for name, own, spelt in zip(asked, names, folded, strict=True)
        ]
        if not (any(found) if whole else all(found)):
            raise DataError(f"there is no label {label!r}: {held}")
        pairs.append((found[0] or found[1] or label, found[1] or found[0] or label))
    return pairs


def _values(coding: Coding, labels: Mapping[str, Floats], name: str, frames: int) -> Floats:
    """What a file of events never names did not occur; what a file of frames lacks is uncoded."""
    return labels.get(name, np.full(frames, 0.0 if coding.times is None else np.nan))


def _scores(recordings: Sequence[tuple[Floats, ...]]) -> dict[str, float]:
    """From each recording's times and its two rows of labels."""
    coded, errors, counts = [], [], np.zeros(2, int)
    for times, *sides in recordings:
        both = ~np.isnan(sides).any(axis=0)
        coded.append(np.array(sides)[:, both])
        step = np.median(np.diff(times)) if len(times) > 1 else 1 / _USUAL_RATE
        edges = np.append(times, times[-1:] + step)
        spans = [_spans(np.where(both, side, np.nan), edges) for side in sides]
        counts += [*map(len, spans)]
        errors.append(matched_errors(*spans))
    values, apart = np.hstack(coded), pd.DataFrame(np.concatenate(errors)).abs().median()
    matched = sum(map(len, errors))
    # One who only says present or absent does not disagree about an intensity.
    if np.isin(values, (0, 1)).all(axis=1).any() and np.isin(values, range(6)).all():
        values = np.sign(values)
    # Kappa is undefined where all frames are alike, and means nothing for continuous ratings.
    levels = len(np.unique(values)) > 1 and (values % 1 == 0).all()
    return {
        "frames": values.shape[1],
        "kappa": cohen_kappa_score(*values.astype(int)) if levels else np.nan,
        "events_a": int(counts[0]),
        "events_b": int(counts[1]),
        "matched": matched,
        "f1": 2 * matched / counts.sum() if counts.any() else np.nan,
        "onset_error": round(apart[0], 6),
        "offset_error": round(apart[1], 6),
    }


def _spans(values: Floats, edges: Floats) -> Floats:
    """(events, 2) seconds. An event goes on across uncoded frames, as across lost ones."""
    coded = np.flatnonzero(~np.isnan(values))
    if not len(coded):
        return np.empty((0, 2))
    starts, stops = np.array(runs((values[coded] > 0).astype(np.intp)), int).reshape(-1, 2).T
    return np.column_stack([edges[coded[starts]], edges[coded[stops - 1] + 1]])


def _some(names: Iterable[str]) -> str:
    listed = sorted(names, key=natural_order)
    return ", ".join(listed[:10]) + ", …" * (len(listed) > 10) or "none"
