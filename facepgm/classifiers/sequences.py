"""What every classifier of sequences does with its input: checking and standardising it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from facepgm.arrays import Floats, Ints, is_missing
from facepgm.errors import DataError, SequenceError


class Sequences(list[Floats]):
    """Checked (frames, dimension) arrays. They are joined once, so the list must not change."""

    @cached_property
    def lengths(self) -> Ints:
        return np.fromiter(map(len, self), np.intp, len(self))

    @cached_property
    def frames(self) -> Floats:
        """All of them end to end."""
        return np.concatenate(self)

    @cached_property
    def observed(self) -> Ints:
        """(sequences,) how many frames hold a value."""
        if not (missing := np.isnan(self.frames)).any():
            return self.lengths
        starts = self.lengths.cumsum() - self.lengths
        return np.asarray(np.add.reduceat(~missing.all(axis=1), starts, dtype=np.intp))


def as_sequences(X: Iterable[ArrayLike], dimension: int | None = None) -> Sequences:
    """Float arrays of shape (frames, dimension); a flat sequence has one value a frame."""
    sequences = Sequences()
    for index, item in enumerate(X):
        try:
            values = np.asarray(item, dtype=float)
        except (TypeError, ValueError):
            raise SequenceError(index, "it is not an array of numbers") from None
        if values.ndim == 1:
            values = values[:, None]
        if values.ndim != 2:
            raise SequenceError(index, f"its shape is {values.shape}, not (frames, values)")
        dimension = dimension or values.shape[1]
        if values.shape[1] != dimension:
            raise SequenceError(index, f"it has {values.shape[1]} values a frame, not {dimension}")
        # A clip of one frame has no motion. As one lost frame, it gives no evidence either way.
        sequences.append(values if len(values) else np.full((1, dimension), np.nan))
    if not sequences:
        raise DataError("there are no sequences")
    return sequences


class NamedColumns:
    """A classifier that was fitted on DataFrames matches the columns of later ones by name."""

    columns_: tuple[str, ...] = ()

    def _training_sequences(self, X: Iterable[Any]) -> Sequences:
        items = list(X)
        self.columns_ = tuple(map(str, getattr(items[0], "columns", ()))) if items else ()
        return self._sequences(items)

    def _sequences(self, X: Iterable[Any], dimension: int | None = None) -> Sequences:
        items = list(X)
        for index, item in enumerate(items if self.columns_ else ()):
            names = tuple(map(str, getattr(item, "columns", self.columns_)))
            if names != self.columns_:
                for name in sorted(set(self.columns_) - set(names)):
                    raise SequenceError(index, f"it has no column {name!r}")
                items[index] = item.iloc[:, [names.index(name) for name in self.columns_]]
        return as_sequences(items, dimension)


def class_indices(y: ArrayLike, count: int) -> tuple[np.ndarray, Ints]:
    """The sorted classes, and each of `count` sequences' index among them."""
    if np.shape(y) != (count,):
        raise DataError(f"{count} sequences need one label each, but y has shape {np.shape(y)}")
    whole = isinstance(y, np.ndarray) and y.dtype.kind in "iu" and not np.ma.is_masked(y)
    for index, label in enumerate(() if whole else np.asarray(y, dtype=object).tolist()):
        if is_missing(label):
            raise SequenceError(index, "it has no label; leave it out")
    classes, indices = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise DataError(f"training needs two classes, but every label is {classes.tolist()[0]!r}")
    return classes, indices


def frame_labels(y: Sequence[ArrayLike], sequences: list[Floats]) -> list[Ints]:
    """For each sequence, (frames,) whole numbers from 0, with -1 for unlabelled."""
    if len(y) != len(sequences):
        raise DataError(f"{len(sequences)} sequences have {len(y)} arrays of frame labels")
    arrays = [np.asarray(labels) for labels in y]
    for index, (values, labels) in enumerate(zip(sequences, arrays, strict=True)):
        if labels.shape != (len(values),):
            raise SequenceError(index, f"{len(values)} frames have {labels.size} labels")
    if all(each.dtype == np.intp for each in arrays) and np.concatenate(arrays).min() >= -1:
        return arrays
    for index, labels in enumerate(arrays):
        if labels.dtype.kind not in "iubf" or not ((labels >= -1) & (labels % 1 == 0)).all():
            raise SequenceError(index, "its frame labels must be whole numbers from -1")
    return [labels.astype(np.intp) for labels in arrays]


def centre_and_scale(rows: Floats, unit: float = 0.0) -> tuple[Floats, Floats]:
    """The mean and standard deviation of each column of (rows, columns), passing over NaN.

    A column that varies by rounding error alone, next to its mean or to `unit`, taught nothing. Its
    scale is infinite, so that whatever it holds later is left out.
    """
    seen = np.isfinite(rows)
    counts = np.maximum(seen.sum(axis=0), 1)
    centre = np.where(seen, rows, 0.0).sum(axis=0) / counts
    spread = np.sqrt((np.where(seen, rows - centre, 0.0) ** 2).sum(axis=0) / counts)
    return centre, np.where(spread > 1e-12 * np.maximum(np.abs(centre), unit), spread, np.inf)


@contextmanager
def counting_among(indices: Sequence[int] | Ints) -> Iterator[None]:
    """Make an error about one sequence of a subset give its place in the whole list."""
    try:
        yield
    except SequenceError as error:
        raise SequenceError(int(indices[error.index]), error.problem) from None
