"""From a corpus's labels to targets, and from their values to class indices."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.data.clip import Clip, Label
from facepgm.data.corpus import Corpus
from facepgm.errors import DataError, suggestion
from facepgm.face.facs import PAPER_AUS
from facepgm.files import natural_order
from facepgm.recognition.contract import LEVELS, UNLABELLED, Target

MOST_CLASSES = 1000


def select_targets(corpus: Corpus, target: str | Sequence[str]) -> tuple[Target, ...]:
    """The targets that `target` stands for: "au", "frames", a label, or several of those.

    A label that has the same value everywhere cannot be learned and is left out. So is a frame
    label with more than six values, unless it is asked for by name or alone, which is refused.
    """
    return targets_and_notes(corpus, target)[0]


def targets_and_notes(
    corpus: Corpus, target: str | Sequence[str]
) -> tuple[tuple[Target, ...], list[str]]:
    """As `select_targets`, with a sentence on anything that was left out."""
    words = [target] if isinstance(target, str) else target
    labels = dict.fromkeys(label for word in words for label in _labels(corpus, word))
    if len({per_frame for _, per_frame in labels}) > 1:
        raise DataError(f"{corpus.name}: clip labels and frame labels cannot be scored together")
    fine = {
        name: why for name, per_frame in labels if per_frame and (why := _too_fine(corpus, name))
    }
    named = {part.strip().casefold() for word in words for part in (word, *word.split(","))}
    for name, why in fine.items():
        if name.casefold() in named or len(fine) == len(labels):
            raise DataError(f"{corpus.name}: {why}")
    found = [_target(corpus, name, per_frame) for name, per_frame in labels if name not in fine]
    constant = ", ".join(t.name for t in found if len(t.classes) < 2)
    usable = tuple(t for t in found if len(t.classes) > 1)
    if not usable:
        raise DataError(
            f"{corpus.name}: there is nothing to tell apart, since {constant or 'the target'} "
            "never takes a second value"
        )
    notes = [f"Left out, for never taking a second value: {constant}."] if constant else []
    return usable, notes + [f"Left out, since {why}." for why in fine.values()]


def is_labelled(clip: Clip, target: Target) -> bool:
    if target.per_frame:
        return not np.isnan(clip.frame_labels.get(target.name, np.nan)).all()
    return target.name in clip.labels


def labelled_for(clips: Iterable[Clip], targets: Sequence[Target]) -> list[Clip]:
    """Those with a label for any of the targets."""
    first, *rest = targets
    return [c for c in clips if is_labelled(c, first) or any(is_labelled(c, t) for t in rest)]


def encode(clips: Sequence[Clip], target: Target) -> Ints | list[Ints]:
    """Class indices, with -1 for unlabelled: (clips,), or a (frames,) array a clip."""
    if target.per_frame:
        return [frame_classes(clip, target.name, target.classes) for clip in clips]
    index = {name: position for position, name in enumerate(target.classes)}
    values = [clip.labels.get(target.name) for clip in clips]
    codes = {each: UNLABELLED if each is None else index[class_name(each)] for each in set(values)}
    return np.array([codes[value] for value in values], dtype=np.intp)


def rows_of(clips: Sequence[Clip], target: Target) -> Ints:
    """What `encode` gives, as one array: a row a clip, or a row a frame of all clips in turn."""
    codes = encode(clips, target)
    return np.concatenate(codes) if isinstance(codes, list) else codes


def frame_classes(clip: Clip, name: str, classes: Sequence[str]) -> Ints:
    """(frames,) the index in `classes` of each frame's label, or -1."""
    indices = np.full(len(clip), UNLABELLED, dtype=np.intp)
    if name in clip.frame_labels:
        for position, value in enumerate(classes):
            indices[clip.frame_labels[name] == float(value)] = position
    return indices


def class_name(value: Label) -> str:
    """A label's value as text, with 1, 1.0 and True all "1"."""
    if isinstance(value, str):
        return value
    return str(int(value)) if float(value).is_integer() else repr(float(value))


def _labels(corpus: Corpus, word: str) -> list[tuple[str, bool]]:
    """(label, whether it is per frame) for each label that `word` names."""
    known = dict.fromkeys(corpus.frame_label_names, True) | dict.fromkeys(corpus.label_names, False)
    groups = {
        "au": [(au, False) for au in PAPER_AUS if known.get(au) is False],
        "frames": [(name, True) for name in corpus.frame_label_names],
    }
    if word in known:
        return [(word, known[word])]
    if groups.get(word.casefold()):
        return groups[word.casefold()]
    alike = [name for name in known if name.casefold() == word.casefold()]
    if len(alike) == 1:
        return [(alike[0], known[alike[0]])]
    if "," in word:
        return [label for part in word.split(",") for label in _labels(corpus, part.strip())]
    choices = [*(group for group, labels in groups.items() if labels), *known]
    remedy = suggestion(word, choices) if choices else "it has no labels at all"
    raise DataError(f"{corpus.name} has no labels for the target {word!r}; {remedy}")


def _frame_values(corpus: Corpus, name: str) -> tuple[Floats, Ints]:
    """The distinct values of a frame label, and how many frames have each."""
    marks = np.concatenate([c.frame_labels[name] for c in corpus if name in c.frame_labels])
    return np.unique(marks[~np.isnan(marks)], return_counts=True)


def _too_fine(corpus: Corpus, name: str) -> str:
    """Why a frame label cannot be a target, if so: as classes, an intensity loses its order."""
    count = len(_frame_values(corpus, name)[0])
    return (count > len(LEVELS)) * (
        f"the frame label {name!r} takes {count} values; round intensities to the levels 0 to 5, "
        "or cut them at a threshold into 0 and 1, and write classes as words"
    )


def _target(corpus: Corpus, name: str, per_frame: bool) -> Target:
    if per_frame:
        clips = [clip for clip in corpus if name in clip.frame_labels]
        values, frames = _frame_values(corpus, name)
        counts = Counter(dict(zip(map(class_name, values), frames.tolist(), strict=True)))
    else:
        clips = [clip for clip in corpus if name in clip.labels]
        counts = Counter(class_name(clip.labels[name]) for clip in clips)
    classes = tuple(sorted(sorted(counts), key=natural_order))
    if len(classes) > MOST_CLASSES:
        raise DataError(
            f"{corpus.name}: {name!r} takes {len(classes)} values, and a target may have at most "
            f"{MOST_CLASSES} classes; group the values first"
        )
    commonest = int(np.argmax([counts[each] for each in classes] or 0))
    return Target(name, classes, per_frame, clips[0].unlabelled(), commonest)
