"""Raising the probability of the labels given the data, where EM raises that of both together.

Its gradient is the statistics with the labels observed, less those with the labels hidden. Adding
a share of that to the statistics and taking the usual M-step is a natural-gradient step, so it
needs nothing new of any distribution.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from facepgm.compute.threads import one_blas_thread
from facepgm.errors import DataError, ModelError, check_count, check_positive
from facepgm.graph.variables import Continuous, Discrete
from facepgm.inference.batch import ClipValues, pack
from facepgm.inference.engine import Engine
from facepgm.inference.layer import Statistics
from facepgm.inference.model import Model
from facepgm.inference.parameters import CellMap, Parameters
from facepgm.learning.climbing import StopReason
from facepgm.learning.em import Fit
from facepgm.learning.step import maximised, moments_of

_HALVINGS = 8


def refine(
    model: Model,
    clips: Iterable[ClipValues],
    labels: str | Iterable[str],
    *,
    iterations: int = 5,
    scale: float = 1.0,
) -> Fit:
    """Raise log P(labels | all else in the clips) of a model that EM has trained on them.

    The fit's `history` holds that sum before each update, and rises.

    model:      to go on from
    clips:      dicts of data by variable, labels included
    labels:     the names of the discrete variables to predict
    iterations: the most updates; few guard against overfitting
    scale:      multiplies every continuous log-density meanwhile. A model that is sure of nearly
                every training clip has no gradient, and 1 / (frames in a clip) restores one
    """
    check_count("iterations", iterations, least=0)
    check_positive("scale", scale)
    network, names = model.network, [labels] if isinstance(labels, str) else list(labels)
    batch = pack(network, clips)
    if not all(isinstance(network[name], Discrete) for name in names):
        raise ModelError(f"labels must be discrete variables, and {names} are not all")
    if not batch.columns.keys() & names:
        raise DataError(f"no clip has a value of {' or '.join(map(repr, names))}")
    unlabelled = replace(batch, columns={k: v for k, v in batch.columns.items() if k not in names})
    streams = (each for each in network.variables if isinstance(each, Continuous))
    cells = CellMap(network.with_variables(*(replace(v, weight=v.weight * scale) for v in streams)))
    given, hidden = Engine(cells, batch), Engine(cells, unlabelled)
    parameters = Parameters.of(cells, model.parameters, moments_of(network, batch, afresh=False))

    def step(statistics: Statistics) -> tuple[float, Parameters]:
        sums = {name: each * (1 / scale) for name, each in statistics.sums.items()}
        try:
            trial = maximised(parameters, Statistics(statistics.counts, sums))
            gain = given.log_likelihoods(trial).sum() - hidden.log_likelihoods(trial).sum()
        except (ModelError, np.linalg.LinAlgError):  # too long a step leaves no valid covariance
            return -math.inf, parameters
        return float(gain), trial

    history: list[float] = []
    reason: StopReason = "iteration limit"
    current, size = None, 1.0
    with one_blas_thread():
        for _ in range(iterations):
            (joint, wanted), (alone, expected) = (e.statistics(parameters) for e in (given, hidden))
            history.append(float(joint.sum() - alone.sum()))
            current = current or wanted
            for _ in range(_HALVINGS):
                moved = _moved(current, wanted, expected, size)
                objective, trial = step(moved)
                if objective > history[-1]:
                    current, parameters = moved, trial
                    break
                size /= 2
            else:
                reason = "converged"
                break
    return Fit(Model(network, parameters.distributions()), np.array(history), reason, (), {})


def _moved(start: Statistics, wanted: Statistics, expected: Statistics, size: float) -> Statistics:
    """No count falls by more than half, so no probability reaches 0."""
    counts = np.maximum(start.counts + size * (wanted.counts - expected.counts), start.counts / 2)
    sums = {
        name: each + (wanted.sums[name] + expected.sums[name] * -1) * size
        for name, each in start.sums.items()
    }
    return Statistics(counts, sums)
