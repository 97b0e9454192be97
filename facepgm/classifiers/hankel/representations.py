"""Three ways to describe a sequence's dynamics, and the raw frames that they are compared with."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from facepgm.arrays import Bools, Floats, Ints
from facepgm.classifiers.sequences import as_sequences
from facepgm.errors import DataError, ModelError
from facepgm.hankel import Stack, dissimilarities, medoids
from facepgm.hankel.dissimilarity import ROUNDING
from facepgm.hankel.matrices import Centring, Series, centred
from facepgm.hankel.stacks import bounds_of


class Representation(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns each sequence into steps that can be compared. Nothing is fitted."""

    def steps(self, X: Any) -> tuple[Any, Ints]:
        """The steps that were seen, of all sequences end to end, and how many each sequence has."""
        raise NotImplementedError

    def distances(self, first: Any, second: Any) -> Floats:
        """(first steps, second steps)."""
        return dissimilarities(first, second)

    def fit(self, X: Any, y: object = None) -> Self:
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


class HankelMatrix(Representation):
    """One Hankel matrix for each whole (frames, dimension) sequence, all in one `Stack`.

    order: block rows of each Hankel matrix.
    centring: what is taken as the face at rest, as in `hankel_matrix`.
    """

    def __init__(self, order: int = 2, centring: Centring = "clip") -> None:
        self.order = order
        self.centring = centring

    def transform(self, X: Any) -> Stack:
        return Series(as_sequences(X), self.order, self.centring).wholes()

    def steps(self, X: Any) -> tuple[Stack, Ints]:
        matrices = self.transform(X)
        return matrices[matrices.seen], matrices.seen.astype(np.intp)


class HankelWindows(Representation):
    """A `Stack` for each sequence, of its sliding windows; a shorter sequence is one window.

    window: frames in each.
    order: block rows of each Hankel matrix.
    centring: what is taken as the face at rest, as in `hankel_matrix`.
    """

    def __init__(self, window: int = 5, order: int = 2, centring: Centring = "clip") -> None:
        self.window = window
        self.order = order
        self.centring = centring

    def transform(self, X: Any) -> list[Stack]:
        windows, counts = self.end_to_end(X)
        return [windows[start:end] for start, end in pairwise(bounds_of(counts))]

    def end_to_end(self, X: Any) -> tuple[Stack, Ints]:
        """The windows of all sequences in one stack, and how many each sequence has."""
        series = Series(as_sequences(X), self.order, self.centring)
        starts, counts = series.sliding(self.window)
        return series.windows(self.window, starts), counts

    def steps(self, X: Any) -> tuple[Stack, Ints]:
        windows, counts = self.end_to_end(X)
        return windows[windows.seen], _counted(windows.seen, counts)


class RawFrames(Representation):
    """The frames themselves, compared by Euclidean distance."""

    def __init__(self, centring: Centring = "none") -> None:
        self.centring = centring

    def transform(self, X: Any) -> list[Floats]:
        if self.centring == "window":
            raise ModelError("raw frames have no window to centre on")
        sequences = as_sequences(X)
        bounds = bounds_of([len(frames) for frames in sequences])
        return np.split(centred(np.vstack(sequences), bounds, self.centring), bounds[1:-1])

    def steps(self, X: Any) -> tuple[Floats, Ints]:
        sequences = self.transform(X)
        frames = np.vstack(sequences)
        seen = np.asarray(np.isfinite(frames).all(axis=1))
        return frames[seen], _counted(seen, np.array([len(each) for each in sequences]))

    def distances(self, first: Floats, second: Floats) -> Floats:
        return np.asarray(cdist(first, second))


class HankelCodebook(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Hankel matrices as their dissimilarities from `size` medoids, scaled to length 1.

    It takes matrices, such as those of `HankelMatrix`, and gives (matrices, medoids).

    size: medoids.
    seed: fixes the choice of medoids.
    """

    def __init__(self, size: int = 50, seed: int = 0) -> None:
        self.size = size
        self.seed = seed

    def fit(self, X: Any, y: object = None) -> Self:
        matrices = Stack.of(X)
        self.medoids_ = matrices[medoids(matrices, self.size, self.seed)]
        if not len(self.medoids_):
            raise DataError("a codebook needs a matrix with tracked frames")
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        table = dissimilarities(X, self.medoids_)
        lengths = np.linalg.norm(table, axis=1, keepdims=True)
        return np.asarray(table / np.where(lengths > ROUNDING, lengths, np.inf))


def _counted(seen: Bools, lengths: Ints) -> Ints:
    return np.asarray(np.add.reduceat(seen, bounds_of(lengths)[:-1], dtype=np.intp))
