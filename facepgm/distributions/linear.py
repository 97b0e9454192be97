"""Exponential families: the log-density is linear in terms that the data alone decides.

So the terms are worked out once a fit, and an EM step is two matrix products.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.products import accumulate, combine
from facepgm.compute.tiles import Span
from facepgm.distributions.frames import Tiled
from facepgm.distributions.moments import Moments
from facepgm.distributions.plain import FramewiseFamily
from facepgm.distributions.protocol import Emission, Node


class LinearFamily(FramewiseFamily):
    """A log-density is slopes · terms, plus a constant for each value that is not missing.

    The first d terms are the values themselves.
    """

    @abstractmethod
    def further_terms(self, values: Floats, out: Floats) -> None:
        """Fill (tiles, terms - d, WIDTH) from (tiles, d, WIDTH). A missing value is 0 in both."""

    @abstractmethod
    def natural(self, distribution: Any) -> tuple[Floats, Floats]:
        """The slopes (*parents, terms) and the constants (*parents, d)."""

    @abstractmethod
    def fitted(self, distribution: Any, sums: Floats, seen: Floats) -> Any:
        """From the weighted sums of the terms (*parents, terms), and of presence (*parents, d)."""

    def emission(self, distribution: Any, node: Node, moments: Moments | None) -> Emission:
        self.check_values(distribution, node)
        return LinearEmission(distribution, self, node)


class Terms(NamedTuple):
    """Tiles of the terms, and then of each value's presence: of one for all, if `complete`."""

    tiles: Floats
    complete: bool

    @classmethod
    def of(cls, family: LinearFamily, values: Floats, count: int) -> "Terms":
        """From (frames, d), for this many terms."""
        d = values.shape[1]
        tiles, gaps, presence = Tiled.of(values, np.zeros(d), after=count - d + 1)
        family.further_terms(tiles[:, :d], tiles[:, d:count])
        tiles[:, count] = 1
        if len(presence):
            tiles = tiles.take(np.minimum(np.arange(count + d), count), axis=1)
            tiles[gaps >= 0, count:] = presence
        return cls(tiles, not len(presence))


@dataclass(frozen=True)
class LinearEmission:
    distribution: Any
    family: LinearFamily
    node: Node

    @cached_property
    def _natural(self) -> list[Floats]:
        return [e.reshape(-1, e.shape[-1]) for e in self.family.natural(self.distribution)]

    def prepare(self, values: Floats) -> Terms:
        return Terms.of(self.family, values, self._natural[0].shape[1])

    def log_density(self, prepared: Terms, rows: Ints, out: Span) -> None:
        slopes, constants = self._natural
        constants = constants.sum(axis=1, keepdims=True) if prepared.complete else constants
        combine(prepared.tiles, np.concatenate([slopes, constants], 1), rows, out.tiles, out.first)

    def statistics(self, prepared: Terms, rows: Ints, weights: Span) -> Floats:
        """(*parents, terms + d)."""
        *parents, d = self.node.shape
        sums = np.zeros((len(self._natural[0]), prepared.tiles.shape[1]))
        accumulate(prepared.tiles, rows, weights.tiles, weights.first, sums)
        whole = sums.take(np.arange(self._natural[0].shape[1] + d), axis=1, mode="clip")
        return whole.reshape(*parents, -1)

    def mass(self, statistics: Floats) -> Floats:
        return np.asarray(statistics[..., -self.node.shape[-1] :].max(axis=-1))

    def updated(self, statistics: Floats) -> "LinearEmission":
        d = self.node.shape[-1]
        fitted = self.family.fitted(self.distribution, statistics[..., :-d], statistics[..., -d:])
        return replace(self, distribution=fitted)

    def log_prior(self) -> float:
        return 0.0
