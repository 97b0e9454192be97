"""A user's own distribution, and the family through which the engine runs it."""

import math
from dataclasses import dataclass, is_dataclass, replace
from typing import Any, NoReturn, Protocol, Self, runtime_checkable

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.compute.compiled import kernel
from facepgm.compute.simd import WIDTH, item
from facepgm.compute.tiles import Span
from facepgm.distributions.moments import Moments
from facepgm.distributions.protocol import Family, Node
from facepgm.errors import ModelError


@runtime_checkable
class Distribution(Protocol):
    """A user's own distribution, for `Network.custom`. Frames with a NaN never reach it.

    Make it a frozen dataclass of arrays and it can be saved. It may also have:
    sample(parents, rng): (frames, dimension), from an index array for each parent
    prepare(values):      (frames, any), worked out once; the other methods get it as `values`
    means:                (*parent sizes, dimension), for forecasts
    free_parameters:      for AIC and BIC; by default, every number in its learned fields
    frozen_parts:         for summaries, the names of the fields that are never learned
    shared_parts:         and of those whose first axes are not the parents'
    log_prior():          what a prior in `updated` adds to the objective
    partial = True:       it is also given frames in which only some values are NaN
    """

    def log_density(self, values: Floats) -> Floats:
        """(frames, dimension) -> (frames, *parent sizes)."""

    def statistics(self, values: Floats, weights: Floats) -> Floats:
        """An array that adds up over frames; weights (frames, *parent sizes) are posteriors."""

    def updated(self, statistics: Floats) -> Self:
        """A new distribution that fits the summed statistics."""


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
        scores = np.zeros((0, math.prod(self.shape)))
        if len(values):
            scores = np.asarray(self.distribution.log_density(values), dtype=np.float64)
            if scores.shape != (len(values), *self.shape):
                raise ModelError(
                    f"{self.name!r}: log_density gave shape {scores.shape}, "
                    f"not (frames, *parent sizes) = {(len(values), *self.shape)}"
                )
            if not scores.max() < np.inf:
                raise ModelError(f"{self.name!r}: log_density gave NaN or +inf")
        matrix = np.require(scores, requirements=["C", "W"]).reshape(-1, math.prod(self.shape))
        _to_tiles(matrix, complete, rows, out.tiles, out.first)

    def statistics(self, prepared: UsableFrames, rows: Ints, weights: Span) -> Floats:
        values, complete = prepared
        if not len(values):
            return np.zeros(())
        every_row = np.zeros((len(values), math.prod(self.shape)))
        _from_tiles(weights.tiles, weights.first, complete, rows, every_row)
        return np.asarray(self.distribution.statistics(values, every_row.reshape(-1, *self.shape)))

    def mass(self, statistics: Floats) -> None:
        return None

    def updated(self, statistics: Floats) -> "CustomEmission":
        if not np.any(statistics):
            return self
        return replace(self, distribution=self.distribution.updated(statistics))

    def log_prior(self) -> float:
        return float(getattr(self.distribution, "log_prior", float)())


@kernel
def _to_tiles(scores: Floats, usable: Bools, rows: Ints, tiles: Floats, first: int) -> None:
    """From (usable frames, all rows); the other frames get 0."""
    taken = 0
    for t in range(len(tiles) * WIDTH):
        scored, own = t < len(usable) and usable[t], tiles[t // WIDTH, first:]
        for k in range(len(rows)):
            own[k, t % WIDTH] = item(scores, (taken, rows[k])) if scored else 0.0
        taken += scored


@kernel
def _from_tiles(tiles: Floats, first: int, usable: Bools, rows: Ints, weights: Floats) -> None:
    taken = 0
    for t in range(len(usable)):
        for k in range(len(rows) if usable[t] else 0):
            weights[taken, rows[k]] = item(tiles, (t // WIDTH, first + k, t % WIDTH))
        taken += usable[t]


@dataclass(frozen=True)
class OwnOptions(Family):
    """It starts from the values that it is given, and answers what its optional methods allow."""

    title, parameters, uses_moments = "custom", Distribution, False

    @property
    def caption(self) -> str:
        return ""

    @property
    def movable(self) -> bool:
        return False

    def check(self, initial: object) -> None:
        if isinstance(initial, type) or not isinstance(initial, Distribution):
            raise ModelError("a distribution is an object with log_density, statistics and updated")

    def emission(self, distribution: Any, node: Node, moments: Moments | None) -> CustomEmission:
        self.check(distribution)
        return CustomEmission(distribution, node.name, node.shape[:-1])

    def started(self, centres: Floats, moments: Moments, node: Node) -> NoReturn:
        raise ModelError("it has no starting values")

    def parted(self, distribution: Any, signs: Floats, size: int) -> NoReturn:
        raise ModelError("it cannot be split")

    def means(self, distribution: Any, regressors: Floats) -> Floats:
        if not hasattr(distribution, "means"):
            raise ModelError(f"{type(distribution).__name__} has no `means`")
        means = np.asarray(distribution.means, dtype=np.float64)
        return means.reshape(-1, means.shape[-1], 1)

    def sample(
        self,
        distribution: Any,
        parents: tuple[Ints, ...],
        values: Floats,
        inputs: Floats,
        bounds: Ints,
        rng: np.random.Generator,
    ) -> Floats:
        kind, lost = type(distribution).__name__, np.isnan(values)
        if not hasattr(distribution, "sample"):
            raise ModelError(f"{kind} only scores; it cannot be sampled")
        if (lost.any(axis=1) & ~lost.all(axis=1)).any():
            raise ModelError(f"{kind} draws whole frames; it cannot fill in single values")
        drawn = np.asarray(distribution.sample(parents, rng), dtype=np.float64)
        return np.where(lost, drawn.reshape(values.shape), values)

    def named(self, distribution: Any) -> dict[str, Floats]:
        parts = super().named(distribution) if is_dataclass(distribution) else {}
        return {n: np.asarray(p) for n, p in parts.items() if isinstance(p, np.ndarray | float)}

    def frozen_parts(self, distribution: Any) -> tuple[str, ...]:
        return tuple(getattr(distribution, "frozen_parts", ()))

    def shared_parts(self, distribution: Any) -> tuple[str, ...]:
        return tuple(getattr(distribution, "shared_parts", ()))

    def free_parameters(self, distribution: Any, node: Node) -> int:
        parts, frozen = self.named(distribution), self.frozen_parts(distribution)
        count = sum(part.size for name, part in parts.items() if name not in frozen)
        if not (parts or hasattr(distribution, "free_parameters")):
            raise ModelError(f"give {type(distribution).__name__} a `free_parameters` attribute")
        return int(getattr(distribution, "free_parameters", count))
