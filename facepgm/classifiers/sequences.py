"""Checks that every classifier of sequences makes on its input."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from facepgm.arrays import Floats, Ints
from facepgm.errors import DataError, SequenceError


def as_sequences(X: Iterable[ArrayLike], dimension: int | None = None) -> list[Floats]:
    """Float arrays of shape (frames, dimension); a flat sequence has one value a frame."""
    sequences = []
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


def class_indices(y: ArrayLike, count: int) -> tuple[np.ndarray, Ints]:
    """The sorted classes, and each of `count` sequences' index among them."""
    if np.shape(y) != (count,):
        raise DataError(f"{count} sequences need one label each, but y has shape {np.shape(y)}")
    for index, label in enumerate(np.asarray(y, dtype=object).tolist()):
        # Only a missing value is not itself; pandas' NA does not even answer with a bool.
        if label is None or (label == label) not in {True}:
            raise SequenceError(index, "it has no label; leave it out")
    classes, indices = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise DataError(f"training needs two classes, but every label is {classes.tolist()[0]!r}")
    return classes, indices


@contextmanager
def counting_among(indices: Sequence[int] | Ints) -> Iterator[None]:
    """Make an error about one sequence of a subset give its place in the whole list."""
    try:
        yield
    except SequenceError as error:
        raise SequenceError(int(indices[error.index]), error.problem) from None
