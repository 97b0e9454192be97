"""What families build on: checked parameters, draws frame by frame, and EM in plain NumPy."""

import math
from abc import abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from facepgm.arrays import Floats, Ints, fixed_array
from facepgm.compute.tiles import Span
from facepgm.distributions.frames import WeightedFrames
from facepgm.distributions.moments import Moments
from facepgm.distributions.protocol import Family, Node, rows_of
from facepgm.errors import ModelError


@dataclass(frozen=True, eq=False)
class Arrays:
    """Parameters whose fields become finite, read-only arrays, with the parents' axes first."""

    def __post_init__(self) -> None:
        for each in fields(self):
            if (given := getattr(self, each.name)) is not None:
                object.__setattr__(self, each.name, fixed_array(given, each.name))

    def spread(self, name: str, shape: tuple[int, ...]) -> None:
        """Repeat a field that was given once for all parents."""
        given = getattr(self, name)
        if given.shape not in (shape, shape[-1:], (1,)):
            raise ModelError(f"{name} must have shape {shape}, not {given.shape}")
        object.__setattr__(self, name, fixed_array(np.broadcast_to(given, shape), name))


class FramewiseFamily(Family):
    """A family in which no value depends on an earlier one."""

    @abstractmethod
    def draw(
        self,
        distribution: Any,
        rows: Ints,
        values: Floats,
        inputs: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        """(frames, d) draws; only those where `values` are NaN are used."""

    def sample(
        self,
        distribution: Any,
        parents: tuple[Ints, ...],
        values: Floats,
        inputs: Floats,
        bounds: Ints,
        rng: np.random.Generator,
    ) -> Floats:
        rows = rows_of(parents, next(iter(self.named(distribution).values())).shape)
        return np.where(
            np.isnan(values), self.draw(distribution, rows, values, inputs, rng), values
        )

    def pooled(self, sums: Floats) -> Floats:
        """(*parents, ...) sums, added up across the tied parents, in the same shape."""
        if not self.tied_axes:
            return sums
        return np.broadcast_to(sums.sum(axis=self.tied_axes, keepdims=True), sums.shape)


class PlainFamily(FramewiseFamily):
    """Write `log_density`, `fitted` and `draw`, and the abstract methods of `Family`."""

    def prepare(self, values: Floats, inputs: Floats) -> Floats:
        """(frames, any), worked out once; `log_density` and `fitted` get it as `data`."""
        return values

    @abstractmethod
    def log_density(self, distribution: Any, data: Floats) -> Floats:
        """(rows, frames), with missing values integrated out."""

    @abstractmethod
    def fitted(self, distribution: Any, data: Floats, weights: Floats, moments: Moments) -> Any:
        """Parameters that fit frames with posteriors (rows, frames) at least as well."""

    def emission(self, distribution: Any, node: Node, moments: Moments | None) -> "PlainEmission":
        self.check_values(distribution, node)
        return PlainEmission(distribution, self, node, moments)


@dataclass(frozen=True)
class PlainEmission:
    distribution: Any
    family: PlainFamily
    node: Node
    moments: Moments | None

    def prepare(self, values: Floats) -> Floats:
        return self.family.prepare(values[:, self.node.inputs :], values[:, : self.node.inputs])

    def log_density(self, prepared: Floats, rows: Ints, out: Span) -> None:
        out.write(self.family.log_density(self.distribution, prepared)[rows])

    def statistics(self, prepared: Floats, rows: Ints, weights: Span) -> WeightedFrames:
        return WeightedFrames.of(prepared, rows, weights)

    def mass(self, statistics: WeightedFrames) -> Floats:
        return statistics.mass(self.node.shape[:-1])

    def updated(self, statistics: WeightedFrames) -> "PlainEmission":
        if self.moments is None:
            return self
        data = np.vstack([each.data for each in statistics.pieces])
        weights, end = np.zeros((math.prod(self.node.shape[:-1]), len(data))), 0
        for own, rows, tiles in statistics.pieces:
            begin, end = end, end + len(own)
            weights[rows, begin:end] = Span(tiles, 0, len(rows), len(own)).read()
        fitted = self.family.fitted(self.distribution, data, weights, self.moments)
        return replace(self, distribution=fitted)

    def log_prior(self) -> float:
        return 0.0
