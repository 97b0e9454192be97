"""One recording: what was measured in each frame, and its labels."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias, TypeVar
from weakref import finalize

import numpy as np

from facepgm.arrays import Bools, Floats, is_missing
from facepgm.errors import DataError
from facepgm.face.mesh import are_shares
from facepgm.face.schemes import Scheme, scheme_of

Label: TypeAlias = int | float | str

DEFAULT_RATE = 30.0
"""Frames a second, for sources that give no times."""


@dataclass(frozen=True, eq=False, repr=False)
class Clip:
    """A sequence of frames. Every array has one row a frame, and NaN marks what is unknown.

    name: what messages and results call it.
    times: (frames,) seconds, rising.
    subject: whose face it is, if that is known. Folds keep a subject's clips together.
    landmarks: (frames, points, 2) in the image's pixels; the number of points gives the scheme.
    flow: {region: (frames, 2)} velocity since the frame before, measured from pixels, in eye
        distances a second. The first row is unused.
    values: (frames, dimension) plain numbers, named by `columns`; a DataFrame names its own.
    labels: of the whole clip. A missing name, None or NaN means unlabelled; action units are
        "AU12": 0 or 1.
    frame_labels: {name: (frames,)} of 0 and 1, or of intensities.
    source: the video or folder of frames, where there is one.
    timed: false if the source gave no times, so that DEFAULT_RATE was assumed.
    cuts: the times at which a new shot of the video begins.
    measured_with: the `Extractor.record`, if our tracker placed the landmarks.
    own_shape: false if the landmarks' moves were put on another face, whose shape says nothing.
    """

    name: str
    times: Floats
    subject: str | None = None
    landmarks: Floats | None = None
    flow: Mapping[str, Floats] = field(default_factory=dict)
    values: Floats | None = None
    columns: tuple[str, ...] = ()
    labels: Mapping[str, Label] = field(default_factory=dict)
    frame_labels: Mapping[str, Floats] = field(default_factory=dict)
    source: Path | None = None
    timed: bool = True
    cuts: tuple[float, ...] = ()
    measured_with: str = ""
    own_shape: bool = True

    def __post_init__(self) -> None:
        times = self._checked("times", self.times, (None,))
        if not len(times):
            raise DataError(f"{self.name}: there are no frames")
        stalled = np.flatnonzero(~(np.diff(times, prepend=-np.inf) > 0))
        if len(stalled):
            raise DataError(f"{self.name}: time does not rise at frame {stalled[0]} (from 0)")
        frames = len(times)
        checked: dict[str, Any] = {
            # A file's name may hold bytes that are no text, which nothing could write.
            "name": str(self.name).encode(errors="backslashreplace").decode(),
            "times": times,
            "subject": None if is_missing(self.subject) else str(self.subject),
            "source": self.source and Path(self.source),
            "cuts": tuple(sorted(float(at) for at in self.cuts if times[0] < at <= times[-1])),
            "labels": {k: v for k, v in self.labels.items() if not is_missing(v)},
            "flow": {k: self._checked(k, v, (frames, 2)) for k, v in self.flow.items()},
            "frame_labels": {
                k: self._checked(k, v, (frames,)) for k, v in self.frame_labels.items()
            },
        }
        if self.landmarks is not None:
            checked["landmarks"] = self._checked("landmarks", self.landmarks, (frames, None, 2))
            try:
                _check_face(checked["landmarks"])
            except DataError as error:
                raise DataError(f"{self.name}: {error}") from None
        if self.values is not None:
            values, columns = self.values, tuple(self.columns)
            if names := tuple(map(str, getattr(values, "columns", ()))):
                columns = columns or names
                if set(columns) <= set(names):
                    values = np.asarray(values)[:, list(map(names.index, columns))]
            if len(set(columns)) < len(columns):
                twice = max(columns, key=columns.count)
                raise DataError(f"{self.name}: more than one column is named {twice!r}")
            values = self._checked("values", values, (frames, len(columns) or None))
            checked["values"] = values
            checked["columns"] = tuple(columns or map(str, range(values.shape[1])))
        vars(self).update(checked)

    def _checked(self, what: str, array: Any, shape: tuple[int | None, ...]) -> Floats:
        """A read-only array of its own, since features are computed once a clip and reused."""
        try:
            view = array if _is_frozen(array) else _copied(array)
        except (TypeError, ValueError):
            hint = "; give seconds" * (what == "times")
            raise DataError(f"{self.name}: {what} is no array of numbers{hint}") from None
        if view.ndim != len(shape) or any(
            wanted not in (None, size) for wanted, size in zip(shape, view.shape, strict=True)
        ):
            expected = str(shape).replace("None", "any")
            raise DataError(f"{self.name}: {what} has shape {view.shape}, not {expected}")
        if np.isinf(view).any():
            frame = np.argwhere(np.isinf(view))[0, 0]
            raise DataError(f"{self.name}: {what} is infinite at frame {frame} (from 0)")
        view.flags.writeable = False
        # A view of a read-only array cannot be made writeable again.
        return np.asarray(view.view())

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        return f"Clip({self.name!r}, subject={self.subject!r}, {len(self)} frames)"

    @property
    def scheme(self) -> Scheme | None:
        return None if self.landmarks is None else scheme_of(self.landmarks.shape[1])

    @cached_property
    def rate(self) -> float:
        """Frames a second. Gaps do not count, and the rounding of timestamps averages out."""
        if len(self) == 1:
            return DEFAULT_RATE
        steps = np.diff(self.times)
        usual = np.quantile(steps, 0.5, method="lower")
        return round(1 / float(steps[abs(steps - usual) < 0.5 * usual].mean()), 6)

    @property
    def lost(self) -> Bools:
        """(frames,) true where no face was tracked or, in a plain table, no value is given."""
        measured = self.values if self.landmarks is None else self.landmarks
        if measured is None:
            return np.zeros(len(self), bool)
        return np.asarray(np.isnan(measured).reshape(len(self), -1).all(axis=1))

    def cut(self, start: int, stop: int, name: str | None = None) -> "Clip":
        """Frames `start` to `stop` - 1, with their frame labels and the clip's labels."""
        rows = slice(start, stop)
        return replace(
            self,
            name=name or self.name,
            times=self.times[rows],
            landmarks=None if self.landmarks is None else self.landmarks[rows],
            flow={region: flow[rows] for region, flow in self.flow.items()},
            values=None if self.values is None else self.values[rows],
            frame_labels={label: marks[rows] for label, marks in self.frame_labels.items()},
            source=None,
        )

    def unlabelled(self) -> "Clip":
        """The same measurements with no labels."""
        return replace(self, labels={}, frame_labels={})


def given_away(array: Floats) -> Floats:
    """An array that its maker will not touch again, so that a clip need not copy it."""
    owner = array if array.base is None else array.base
    owner.flags.writeable = False
    return array.view()


def _copied(array: Any) -> Floats:
    """NumPy by itself would count a clock's ticks, and show what a mask hides."""
    if getattr(getattr(array, "dtype", None), "kind", "f") in "mMc":
        raise TypeError
    if np.ma.isMaskedArray(array):
        array = np.ma.filled(array.astype(np.float64), np.nan)
    return np.array(array, np.float64)


def _check_face(landmarks: Floats) -> None:
    scheme_of(landmarks.shape[1])
    some = landmarks[:: len(landmarks) // 25 + 1]
    if are_shares(some[np.ptp(some, axis=(1, 2)) > 0]):
        raise DataError(
            "the points are shares of the picture; multiply x by its width and y by its height"
        )


def _is_frozen(array: Any) -> bool:
    """Whether it is a view of numbers that nothing can change, as another clip's arrays are."""
    owner = getattr(array, "base", None)
    if not (type(array) is type(owner) is np.ndarray and array.dtype == np.float64):
        return False
    return owner.flags.owndata and not owner.flags.writeable


def frame_times(frames: int, rate: float = DEFAULT_RATE) -> Floats:
    """(frames,) seconds at a steady rate."""
    return np.arange(frames, dtype=np.float64) / rate


_Derived = TypeVar("_Derived")
# By each clip's id, which is found several times faster than a weak key.
_DERIVED: dict[int, dict[Hashable, Any]] = {}


def remembered(clip: Clip, key: Hashable, derive: Callable[[Clip], _Derived]) -> _Derived:
    """`derive(clip)`, computed once for each `key` while the clip is in use.

    Every fold, arm and target of a study asks for the same few things of the same clips.
    """
    if (known := _DERIVED.get(id(clip))) is None:
        known = _DERIVED[id(clip)] = {}
        finalize(clip, _DERIVED.pop, id(clip), None).atexit = False
    if key not in known:
        known[key] = derive(clip)
    found: _Derived = known[key]
    return found
