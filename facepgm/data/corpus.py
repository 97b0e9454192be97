"""A named collection of clips, with an account of what was left out."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from facepgm.data.clip import Clip, Label
from facepgm.errors import DataError, suggestion
from facepgm.files import natural_order


@dataclass(frozen=True)
class Omission:
    """Something that a reader met and did not use."""

    item: str
    reason: str


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Clips with distinct names.

    clips: in order.
    name: what messages and reports call it.
    simulated: reports then say so.
    left_out: what was not read, each with its reason.
    notes: sentences that a report on the clips should show.
    formats: how many clips came from, or were labelled by, each format.
    unread: measurements in the files that `columns` could choose.
    """

    clips: Sequence[Clip]
    name: str = "corpus"
    simulated: bool = False
    left_out: Sequence[Omission] = ()
    notes: Sequence[str] = ()
    formats: Mapping[str, int] = field(default_factory=dict)
    unread: Sequence[str] = ()

    def __post_init__(self) -> None:
        vars(self).update(
            clips=tuple(self.clips), left_out=tuple(self.left_out), notes=tuple(self.notes)
        )
        for name, count in Counter(clip.name for clip in self.clips).items():
            if count > 1:
                raise DataError(f"{self.name}: {count} clips are named {name!r}")

    def __len__(self) -> int:
        return len(self.clips)

    def __iter__(self) -> Iterator[Clip]:
        return iter(self.clips)

    def __getitem__(self, key: int | str) -> Clip:
        """A clip by position or by name."""
        if not isinstance(key, str):
            return self.clips[key]
        for clip in self.clips:
            if clip.name == key:
                return clip
        raise DataError(f"no clip is named {key!r}; {suggestion(key, (c.name for c in self))}")

    def __repr__(self) -> str:
        return f"Corpus({self.name!r}, {len(self)} clips, {len(self.subjects)} subjects)"

    @property
    def subjects(self) -> tuple[str, ...]:
        """The known subjects."""
        return _in_order(clip.subject for clip in self if clip.subject is not None)

    @property
    def frames(self) -> int:
        return sum(map(len, self.clips))

    @property
    def label_names(self) -> tuple[str, ...]:
        return _in_order(name for clip in self for name in clip.labels)

    @property
    def frame_label_names(self) -> tuple[str, ...]:
        return _in_order(name for clip in self for name in clip.frame_labels)

    def label_counts(self, name: str) -> Counter[Label]:
        """How many clips have each value of a clip label."""
        return Counter(clip.labels[name] for clip in self if name in clip.labels)

    def labelled(self, name: str) -> "Corpus":
        """The clips that have this clip label or frame label."""
        clips = [clip for clip in self if name in clip.labels or name in clip.frame_labels]
        if not clips:
            known = self.label_names + self.frame_label_names
            remedy = suggestion(name, known) if known else "it has no labels at all"
            raise DataError(f"{self.name} has no label {name!r}; {remedy}")
        return replace(self, clips=clips)

    @cached_property
    def digest(self) -> str:
        """SHA-256 of names, subjects, measurements and labels, wherever the files lie."""
        digest = hashlib.sha256()
        for clip in self:
            about = (clip.name, clip.subject, clip.columns, sorted(clip.labels.items()))
            shots = [clip.cuts, clip.own_shape] if clip.cuts or not clip.own_shape else []
            digest.update(repr((*about, *shots)).encode())
            arrays = [("times", clip.times), ("landmarks", clip.landmarks), ("values", clip.values)]
            for name, array in (
                arrays + sorted(clip.flow.items()) + sorted(clip.frame_labels.items())
            ):
                if array is not None:
                    digest.update(repr((name, array.shape)).encode())
                    # NaN has many bit patterns, and clips hold no infinities.
                    digest.update(np.where(np.isnan(array), np.inf, array).astype("<f8").tobytes())
        return digest.hexdigest()


def _in_order(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(sorted(set(names)), key=natural_order))
