"""Draws continuous values once the discrete ones are drawn."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import kernel
from facepgm.distributions.gaussian import Gaussian
from facepgm.graph.checks import refuse
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous
from facepgm.inference.batch import Batch


def check_can_sample(variable: Continuous, distribution: Any, batch: Batch) -> None:
    if variable.weight != 1:
        refuse(variable.name, "a weighted stream only scores; it cannot be sampled")
    if not (variable.gaussian or hasattr(distribution, "sample")):
        refuse(variable.name, f"{type(distribution).__name__} only scores; it cannot be sampled")
    if variable.name in batch.columns:
        refuse(variable.name, "only discrete variables can be given to sample")


def sample_continuous(
    network: Network,
    variable: Continuous,
    distribution: Any,
    states: Mapping[str, Ints],
    batch: Batch,
    rng: np.random.Generator,
) -> Floats:
    """(frames, d), or (sequences, d) if static. Lags before a sequence's start are taken as 0."""
    count = len(batch) if variable.static else int(batch.bounds[-1])
    parents = tuple(
        states[name]
        if network[name].static == variable.static
        else states[name].repeat(batch.lengths)
        for name, _ in variable.axes
    )
    if not isinstance(distribution, Gaussian):
        # Without parents, an index of zeros still tells the distribution how many to draw.
        drawn = distribution.sample(parents or (np.zeros(count, np.intp),), rng)
        return np.asarray(drawn, dtype=np.float64).reshape(count, variable.dimension)

    d, shape = variable.dimension, distribution.means.shape[:-1]
    rows = np.ravel_multi_index(parents, shape) if parents else np.zeros(count, np.intp)
    values = rng.standard_normal((count, d))
    if distribution.covariances is None:
        values *= np.sqrt(distribution.variances).reshape(-1, d)[rows]
    else:
        roots = np.linalg.cholesky(distribution.covariances).reshape(-1, d, d)
        for row in np.unique(rows):
            own = np.flatnonzero(rows == row)
            values[own] = values[own] @ roots[row].T
    values += distribution.means.reshape(-1, d)[rows]
    if distribution.coefficients is not None:
        _add_lags(
            values, distribution.coefficients.reshape(-1, d, variable.order, d), rows, batch.bounds
        )
    return values


@kernel
def _add_lags(values: Floats, coefficients: Floats, rows: Ints, bounds: Ints) -> None:
    _, d, order, _ = coefficients.shape
    for sequence in range(len(bounds) - 1):
        for t in range(bounds[sequence], bounds[sequence + 1]):
            for lag in range(min(order, t - bounds[sequence])):
                for i in range(d):
                    for j in range(d):
                        values[t, i] += coefficients[rows[t], i, lag, j] * values[t - 1 - lag, j]
