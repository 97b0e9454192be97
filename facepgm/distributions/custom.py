"""Runs a user's own distribution in the engine."""

import math
from dataclasses import dataclass, replace

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.distributions.protocol import Distribution
from facepgm.distributions.tiles import Span
from facepgm.errors import ModelError

Prepared = tuple[Floats, Bools]


@dataclass(frozen=True)
class CustomEmission:
    distribution: Distribution
    name: str
    shape: tuple[int, ...]

    def prepare(self, values: Floats) -> Prepared:
        seen = ~np.isnan(values)
        partial = getattr(self.distribution, "partial", False)
        complete = np.asarray(seen.any(axis=1) if partial else seen.all(axis=1))
        prepare = getattr(self.distribution, "prepare", np.asarray)
        return prepare(values[complete]) if complete.any() else values[:0], complete

    def log_density(self, prepared: Prepared, rows: Ints, out: Span) -> None:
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

    def statistics(self, prepared: Prepared, rows: Ints, weights: Span) -> Floats:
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
