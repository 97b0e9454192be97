"""What the engine asks of a continuous node, and how it runs a user's own distribution."""

import math
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.compute.tiles import Span
from facepgm.errors import ModelError

# A parent configuration with less posterior mass than this keeps its parameters.
UNUSED_MASS = 1e-10


@runtime_checkable
class Distribution(Protocol):
    """A user's own distribution, for `Network.custom`. Frames with a NaN never reach it.

    Make it a frozen dataclass of arrays and it can be saved. It may also have:
    sample(parents, rng): (frames, dimension), from an index array for each parent
    prepare(values):      (frames, any), worked out once; the other methods get it as `values`
    log_prior():          what a prior in `updated` adds to the objective
    partial = True:       it is also given frames in which only some values are NaN
    """

    def log_density(self, values: Floats) -> Floats:
        """(frames, dimension) -> (frames, *parent sizes)."""

    def statistics(self, values: Floats, weights: Floats) -> Floats:
        """An array that adds up over frames; weights (frames, *parent sizes) are posteriors."""

    def updated(self, statistics: Floats) -> Self:
        """A new distribution that fits the summed statistics."""


class Emission(Protocol):
    """A distribution as the engine runs it: on packed frames, for chosen rows.

    A row is one configuration of the parents, in C order.
    """

    @property
    def distribution(self) -> Any:
        """The parameters as users see them."""

    def prepare(self, values: Floats) -> Any:
        """(frames, width) in the form that the other methods take; it holds for every update."""

    def log_density(self, prepared: Any, rows: Ints, out: Span) -> None:
        """Write the log-densities of these rows."""

    def statistics(self, prepared: Any, rows: Ints, weights: Span) -> Floats:
        """Additive statistics of all rows, from the posteriors of these."""

    def mass(self, statistics: Floats) -> Floats | None:
        """(*parent sizes): the posterior mass behind each row, if the statistics tell."""

    def updated(self, statistics: Floats) -> "Emission":
        """The emission after one M-step."""

    def log_prior(self) -> float:
        """Up to a constant."""


# What a user's distribution is given, and which frames those are.
UsableFrames = tuple[Floats, Bools]


@dataclass(frozen=True)
class CustomEmission:
    distribution: Distribution
    name: str
    shape: tuple[int, ...]

    def prepare(self, values: Floats) -> UsableFrames:
        seen = ~np.isnan(values)
        partial = getattr(self.distribution, "partial", False)
        complete = np.asarray(seen.any(axis=1) if partial else seen.all(axis=1))
        prepare = getattr(self.distribution, "prepare", np.asarray)
        return prepare(values[complete]) if complete.any() else values[:0], complete

    def log_density(self, prepared: UsableFrames, rows: Ints, out: Span) -> None:
        values, complete = prepared
        result = np.zeros((len(rows), len(complete)))
        if len(values):
            scores = np.asarray(self.distribution.log_density(values), dtype=np.float64)
            if scores.shape != (len(values), *self.shape):
                raise ModelError(
                    f"{self.name!r}: log_density gave shape {scores.shape}, "
                    f"not (frames, *parent sizes) = {(len(values), *self.shape)}"
                )
            if not (scores < np.inf).all():
                raise ModelError(f"{self.name!r}: log_density gave NaN or +inf")
            result[:, complete] = scores.reshape(len(values), -1).T[rows]
        out.write(result)

    def statistics(self, prepared: UsableFrames, rows: Ints, weights: Span) -> Floats:
        values, complete = prepared
        if not len(values):
            return np.zeros(())
        every_row = np.zeros((math.prod(self.shape), len(values)))
        every_row[rows] = weights.read()[:, complete]
        return np.asarray(
            self.distribution.statistics(values, every_row.T.reshape(-1, *self.shape))
        )

    def mass(self, statistics: Floats) -> None:
        return None

    def updated(self, statistics: Floats) -> "CustomEmission":
        if not np.any(statistics):
            return self
        return replace(self, distribution=self.distribution.updated(statistics))

    def log_prior(self) -> float:
        return float(getattr(self.distribution, "log_prior", float)())
