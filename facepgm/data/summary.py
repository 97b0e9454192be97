"""An account in words of what a corpus holds."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from facepgm.data.clip import DEFAULT_RATE, Clip
from facepgm.data.corpus import Corpus
from facepgm.files import natural_order

_MOST_VALUES = 12


def summary(corpus: Corpus) -> str:
    """Clips, subjects, frames, lost frames, label counts and everything that was left out."""
    lengths, rates = [len(clip) for clip in corpus], [clip.rate for clip in corpus]
    subjects = f"{len(corpus.subjects):,}: {_some(list(corpus.subjects), 6)}"
    if any(clip.subject is None for clip in corpus):
        subjects = "not known, so no result on these clips is subject-independent"
    kinds = Counter(map(_measurements, corpus))
    overview = [
        *(("format", f"{name} in {counted(n, 'clip')}") for name, n in corpus.formats.items()),
        ("clips", f"{len(corpus):,}"),
        ("subjects", subjects),
        ("frames", f"{corpus.frames:,} ({_range(min(lengths), max(lengths), ',')} a clip)"),
        ("frame rate", f"{_range(min(rates), max(rates), '.4g')} a second"),
        ("lost frames", f"{sum(int(clip.lost.sum()) for clip in corpus):,}"),
        *(("measured", f"{kind} in {counted(count, 'clip')}") for kind, count in kinds.items()),
    ]
    if corpus.unread:
        overview.append(("not read", f"{_families(corpus.unread)}; --columns chooses among them"))
    if filmed := sum(clip.source is not None for clip in corpus):
        overview.append(("pictures", f"in {counted(filmed, 'clip')}"))
    sections = {
        corpus.name + (" (simulated)" if corpus.simulated else ""): overview,
        "Clip labels": [(name, _clip_label(corpus, name)) for name in corpus.label_names],
        "Frame labels": [(name, _frame_label(corpus, name)) for name in corpus.frame_label_names],
        "Left out": [(omission.item, omission.reason) for omission in corpus.left_out],
    }
    blocks = [_block(title, rows) for title, rows in sections.items() if rows]
    return "\n\n".join([*blocks, *corpus.notes])


def rate_notes(
    clips: Sequence[Clip],
    assumed: float = DEFAULT_RATE,
    remedy: str = "A rate column in a manifest sets another rate.",
) -> list[str]:
    """Sentences on recordings whose frame rate is `assumed`."""
    notes = []
    if untimed := [clip.name for clip in clips if not clip.timed]:
        which = _some(untimed, 3) if len(untimed) < len(clips) else "the recordings"
        rate = f"{assumed:.4g} frames a second"
        notes.append(f"No times are given for {which}, so {rate} are assumed. {remedy}")
    return notes


def _block(title: str, rows: list[tuple[str, str]]) -> str:
    width = min(max(len(name) for name, _ in rows), 30)
    lines = [title, *(f"  {name:{width}}  {text}" for name, text in rows)]
    # Names come from users' files, and must not steer the terminal.
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)


def _measurements(clip: Clip) -> str:
    parts = [f"{clip.scheme.points} landmarks"] if clip.scheme else []
    if clip.flow:
        parts.append(f"flow of {counted(len(clip.flow), 'region')}")
    if clip.columns:
        parts.append(f"{counted(len(clip.columns), 'column')} ({_some(list(clip.columns), 6)})")
    return " and ".join(parts) or "nothing"


def _families(names: Sequence[str]) -> str:
    """Names that differ only in their numbers, as one pattern."""
    families: dict[str, list[str]] = {}
    for name in names:
        families.setdefault(re.sub("[0-9]+", "*", name), []).append(name)
    shown = [f"{p} ({len(own)})" if len(own) > 1 else own[0] for p, own in families.items()]
    return _some(shown, 40)


def _clip_label(corpus: Corpus, name: str) -> str:
    counts = {str(value): count for value, count in corpus.label_counts(name).items()}
    return _tally(counts, len(corpus), "clip")


def _frame_label(corpus: Corpus, name: str) -> str:
    marks = np.concatenate([c.frame_labels[name] for c in corpus if name in c.frame_labels])
    values, counts = np.unique(marks[~np.isnan(marks)], return_counts=True)
    tally = {f"{value:g}": count for value, count in zip(values, counts.tolist(), strict=True)}
    return _tally(tally, corpus.frames, "frame")


def _tally(counts: dict[str, int], total: int, unit: str) -> str:
    labelled = sum(counts.values())
    if counts.keys() <= {"0", "1"}:
        text = f"present in {counts.get('1', 0):,} of {counted(labelled, unit)}"
    else:
        values = sorted(counts, key=natural_order)
        text = _some([f"{value}: {counts[value]:,}" for value in values], _MOST_VALUES)
    return text + (f"; {total - labelled:,} unlabelled" if labelled < total else "")


def _some(items: list[str], most: int) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _range(low: float, high: float, style: str) -> str:
    return " to ".join(dict.fromkeys([format(low, style), format(high, style)]))
