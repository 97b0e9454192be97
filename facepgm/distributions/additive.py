"""Gaussians whose means are sums of shared effects, for parents with very many configurations."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from facepgm.arrays import Bools, Floats, Ints, fixed_array
from facepgm.errors import ModelError


class _Marginal(NamedTuple):
    """The distribution of the dimensions that a frame has."""

    root: Floats  # Cholesky factor of their covariance
    effects: Floats  # (effects, dimensions), whitened
    weights: Floats  # ([effects, the log-density at 0, 1], rows)


@dataclass(frozen=True, eq=False)
class AdditiveGaussian:
    """N(design @ effects, covariance), for `Network.custom`. Missing values are integrated out.

    A configuration that training never saw still has a mean, as long as its effects were seen.

    design:     (*parents, effects) how much of each effect a configuration shows; never learned
    effects:    (effects, d)
    covariance: (d, d), the same for every configuration
    ridge:      (effects,) imagined frames in which each effect is 0
    padding:    (d, d) added to the summed squares, which shrinks the covariance towards it
    """

    design: Floats
    effects: Floats
    covariance: Floats
    ridge: Floats
    padding: Floats

    partial: ClassVar[bool] = True
    frozen_parts: ClassVar = ("design", "ridge", "padding")
    shared_parts: ClassVar = ("effects", "covariance", "ridge", "padding")

    def __post_init__(self) -> None:
        for name in ("design", "effects", "covariance", "ridge", "padding"):
            object.__setattr__(self, name, fixed_array(getattr(self, name), name))
        count, d = self.design.shape[-1], self.effects.shape[-1]
        shapes = {"effects": (count, d), "covariance": (d, d), "ridge": (count,), "padding": (d, d)}
        for name, shape in shapes.items():
            if getattr(self, name).shape != shape:
                raise ModelError(f"{name} has shape {getattr(self, name).shape}, not {shape}")
        if min(self.ridge.min(), np.diag(self.padding).min()) <= 0:
            raise ModelError("ridge and the diagonal of padding must be positive")

    @property
    def means(self) -> Floats:
        """(*parents, d)."""
        return self.design @ self.effects

    @property
    def free_parameters(self) -> int:
        return self.effects.size + math.comb(len(self.covariance) + 1, 2)

    def log_density(self, values: Floats) -> Floats:
        result = np.empty((len(values), len(self._rows)))
        for frames, seen in _patterns(values):
            root, effects, weights = self._complete if seen.all() else self._marginal(seen)
            white = solve_triangular(
                root, values[frames][:, seen].T, lower=True, check_finite=False
            )
            terms = np.vstack(
                [effects @ white, np.ones(len(frames)), -0.5 * (white**2).sum(axis=0)]
            )
            if len(frames) == len(values):
                np.matmul(terms.T, weights, out=result)
            else:
                result[frames] = terms.T @ weights
        return result.reshape(len(values), *self.design.shape[:-1])

    def statistics(self, values: Floats, weights: Floats) -> Floats:
        """The expected sum of u uᵀ, where u is [1, design row, frame]."""
        inputs = 1 + len(self.effects)
        sums = np.zeros((inputs + len(self.padding),) * 2)
        for frames, seen in _patterns(values):
            share = weights[frames].reshape(len(frames), -1)
            used = share.any(axis=0)
            share, known = share[:, used], np.where(seen, values[frames], 0.0)
            rows = np.column_stack([np.ones(share.shape[1]), self._rows[used]])
            cross = rows.T @ (share.T @ known)
            own = np.block(
                [
                    [rows.T * share.sum(axis=0) @ rows, cross],
                    [cross.T, known.T * share.sum(axis=1) @ known],
                ]
            )
            sums += own if seen.all() else self._completed(own, seen)
        return sums

    def updated(self, statistics: Floats) -> "AdditiveGaussian":
        design, frame = slice(1, 1 + len(self.effects)), slice(1 + len(self.effects), None)
        cross = statistics[design, frame]
        gram = statistics[design, design] + np.diag(self.ridge)
        effects: Floats = np.asarray(np.linalg.solve(gram, cross), np.float64)
        scatter = statistics[frame, frame] - cross.T @ effects + self.padding
        covariance = (scatter + scatter.T) / (2 * statistics[0, 0])
        return replace(self, effects=effects, covariance=covariance)

    def log_prior(self) -> float:
        """What `ridge` and `padding` add to the objective that training climbs."""
        imagined = self.effects.T * self.ridge @ self.effects + self.padding
        return -0.5 * float(np.trace(cho_solve((self._complete.root, True), imagined)))

    def sample(self, parents: tuple[Ints, ...], rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((len(parents[0]), len(self.padding)))
        return np.asarray(self.design[parents] @ self.effects + noise @ self._complete.root.T)

    @property
    def _rows(self) -> Floats:
        return self.design.reshape(-1, len(self.effects))

    @cached_property
    def _complete(self) -> _Marginal:
        return self._marginal(np.ones(len(self.padding), bool))

    def _marginal(self, seen: Bools) -> _Marginal:
        try:
            root = cholesky(self.covariance[np.ix_(seen, seen)], lower=True)
        except np.linalg.LinAlgError:
            raise ModelError("the covariance must be positive definite") from None
        effects = solve_triangular(root, self.effects[:, seen].T, lower=True).T
        volume, rows = np.log(math.sqrt(math.tau) * np.diag(root)).sum(), self._rows
        constants = -volume - 0.5 * np.vecdot(rows @ (effects @ effects.T), rows)
        return _Marginal(root, effects, np.vstack([rows.T, constants, np.ones(len(rows))]))

    def _completed(self, sums: Floats, seen: Bools) -> Floats:
        """A missing value is linear in the design row and the seen values, plus noise."""
        inputs, lost = 1 + len(self.effects), ~seen
        shared = self.covariance[np.ix_(seen, lost)]
        slopes = np.linalg.solve(self.covariance[np.ix_(seen, seen)], shared)
        gaps = inputs + np.flatnonzero(lost)
        filling = np.eye(len(sums))
        filling[1:inputs, gaps] = self.effects[:, lost] - self.effects[:, seen] @ slopes
        filling[np.ix_(inputs + np.flatnonzero(seen), gaps)] = slopes
        completed: Floats = filling.T @ sums @ filling
        noise = self.covariance[np.ix_(lost, lost)] - shared.T @ slopes
        completed[np.ix_(gaps, gaps)] += sums[0, 0] * noise
        return completed


def _patterns(values: Floats) -> Iterator[tuple[Ints, Bools]]:
    """The frames that have the same dimensions, and those dimensions."""
    seen = ~np.isnan(values)
    if seen.all():
        yield np.arange(len(values)), seen[0]
        return
    alike: dict[bytes, list[int]] = {}
    for frame, pattern in enumerate(seen):
        alike.setdefault(pattern.tobytes(), []).append(frame)
    for frames in alike.values():
        yield np.array(frames), seen[frames[0]]
