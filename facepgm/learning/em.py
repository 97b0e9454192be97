"""Expectation-maximisation for every network."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

import numpy as np

from facepgm.arrays import Floats
from facepgm.compute.threads import one_blas_thread
from facepgm.distributions.gaussian import Moments
from facepgm.errors import DataError, ModelError, check_choice, check_count
from facepgm.graph.checks import generator
from facepgm.graph.network import Network
from facepgm.inference.batch import Batch, ClipValues, pack
from facepgm.inference.engine import Engine
from facepgm.inference.model import Model
from facepgm.inference.parameters import CellMap, Parameters
from facepgm.learning.segmental import segmental_start
from facepgm.learning.splitting import mixture_sizes, resized, split
from facepgm.learning.starts import flat_start, random_start
from facepgm.learning.step import Unused, maximised, moments_of, unused_rows

Init = Literal["flat", "random", "segmental"]
StopReason = Literal["converged", "iteration limit"]


@dataclass(frozen=True)
class Fit:
    """What training gives.

    model:       with the fitted values
    history:     (updates,) the total log-likelihood, plus any log-prior, before each update
    stop_reason: "converged" or "iteration limit"
    splits:      the places in `history` at which mixtures had just been split, and it may fall
    unused:      for each Gaussian, the parent configurations that no frame used in the last
                 update; they kept their values
    """

    model: Model
    history: Floats
    stop_reason: StopReason
    splits: tuple[int, ...]
    unused: Unused


def train(
    start: Network | Model,
    clips: Iterable[ClipValues],
    *,
    init: Init | None = None,
    iterations: int = 20,
    tolerance: float = 1e-4,
    seed: int | np.random.Generator | None = 0,
    restarts: int = 1,
    moments_from: Iterable[ClipValues] | None = None,
) -> Fit:
    """Fit a network to clips, or go on from a model's values.

    start:        a network, or a model
    clips:        dicts of data by variable, as `Model` describes
    init:         "flat" (the default for a network), "random" or "segmental"; given a model, it
                  starts that model's network afresh
    iterations:   the most updates at each mixture size
    tolerance:    stop once an update gains less than this per frame; 0 never stops early
    seed:         for the draws that a start makes
    restarts:     how many seeded starts to try; the one that ends highest is kept
    moments_from: clips that give the variance floors and the flat start instead of `clips`, so
                  that models trained on different classes start alike
    """
    _check_settings(start, init, iterations, tolerance, restarts)
    network = start.network if isinstance(start, Model) else start.with_variables()
    network.check()
    batch = pack(network, clips)
    reference = batch if moments_from is None else pack(network, moments_from)
    if not (len(batch) and len(reference)):
        raise DataError("training needs at least one clip")
    given = start.parameters if isinstance(start, Model) and init is None else None
    training = _Training(
        batch, moments_of(network, reference, given is None), iterations, tolerance
    )
    rng = generator(seed)
    with one_blas_thread():
        if isinstance(start, Model) and given is not None:
            return training.run(Parameters.of(start.cells, given, training.moments), [])
        fits = [training.afresh(network, init or "flat", reference, rng) for _ in range(restarts)]
        return fits[0] if restarts == 1 else max(fits, key=training.objective)


@dataclass(frozen=True)
class _Training:
    batch: Batch
    moments: Mapping[str, Moments]
    iterations: int
    tolerance: float

    def afresh(
        self, network: Network, init: Init, reference: Batch, rng: np.random.Generator
    ) -> Fit:
        if init == "random":
            return self.run(random_start(network, reference, self.moments, rng), [])
        if init == "segmental":
            return self.run(segmental_start(network, self.batch, reference, self.moments, rng), [])
        smallest, *larger = mixture_sizes(network, self.batch)
        return self.run(
            flat_start(resized(network, smallest), reference, self.moments, rng), larger
        )

    def run(self, parameters: Parameters, growth: list[dict[str, int]]) -> Fit:
        """Train, then for each entry of `growth` split the mixtures to those sizes and train on."""
        history: list[float] = []
        splits = []
        least_gain = self.tolerance * self.batch.bounds[-1] if self.tolerance else -math.inf
        for sizes in [{}, *growth]:
            network = parameters.cells.network
            if sizes:
                splits.append(len(history))
                network, values = split(network, parameters.distributions(), sizes)
                parameters = Parameters.of(CellMap(network), values, self.moments)
            engine = Engine(parameters.cells, self.batch)
            reason: StopReason = "iteration limit"
            statistics = None
            for step in range(self.iterations):
                scores, statistics = engine.statistics(parameters)
                history.append(float(scores.sum()) + parameters.log_prior())
                parameters = maximised(parameters, statistics)
                if step and history[-1] - history[-2] < least_gain:
                    reason = "converged"
                    break
        unused = {} if statistics is None else unused_rows(parameters, statistics)
        model = Model(network, parameters.distributions())
        return Fit(model, np.array(history), reason, tuple(splits), unused)

    def objective(self, fit: Fit) -> float:
        parameters = Parameters.of(fit.model.cells, fit.model.parameters, self.moments)
        scores = Engine(parameters.cells, self.batch).log_likelihoods(parameters)
        return float(scores.sum()) + parameters.log_prior()


def _check_settings(
    start: object, init: str | None, iterations: int, tolerance: float, restarts: int
) -> None:
    if not isinstance(start, Network | Model):
        raise ModelError(f"train takes a Network or a Model, not {type(start).__name__}")
    if init is not None:
        check_choice("init", init, get_args(Init))
    check_count("iterations", iterations, least=0)
    check_count("restarts", restarts)
    if not (isinstance(tolerance, Real) and tolerance >= 0):
        raise ModelError(f"tolerance must be a number from 0, not {tolerance!r}")
    if restarts > 1 and isinstance(start, Model) and init is None:
        raise ModelError("a model's values are one start: for restarts, also give init")
