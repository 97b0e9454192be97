"""Expectation-maximisation for every network."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice
from numbers import Real
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from facepgm.arrays import Floats
from facepgm.compute.threads import one_blas_thread
from facepgm.distributions.moments import Moments
from facepgm.distributions.regression import LARGEST_INTERCEPT
from facepgm.errors import DataError, ModelError, check_choice, check_count
from facepgm.graph.network import Network
from facepgm.graph.variables import Discrete
from facepgm.inference.batch import Batch, ClipValues, pack
from facepgm.inference.engine import Engine
from facepgm.inference.model import Model
from facepgm.inference.parameters import Parameters
from facepgm.inference.plan import cells_of
from facepgm.inference.sampling import Seed, generator
from facepgm.learning.climbing import Progress, Stop, StopReason, climb
from facepgm.learning.search import (
    FEW_FRAMES,
    Search,
    collapse_cost,
    crowded_chains,
    needs_search,
    open_variables,
)
from facepgm.learning.segmental import segmental_start
from facepgm.learning.splitting import mixture_sizes, resized, split
from facepgm.learning.starts import flat_start, random_start
from facepgm.learning.step import Unused, floored_values, moments_of, owners, unused_rows, values_of

if TYPE_CHECKING:
    from facepgm.inference.summary import Summary

Init = Literal["flat", "random", "segmental"]

MOST_ITERATIONS = 2000
# With tolerance=0 nothing else would end a run.
FIXED_ITERATIONS = 20
SECOND_CHANCES = 6


@dataclass(frozen=True, repr=False)
class Fit:
    """What training gives.

    model:       with the fitted values
    history:     (updates,) the total log-likelihood, plus any log-prior, before each update
    stop_reason: "converged" or "iteration limit"
    splits:      the places in `history` at which mixtures had just been split, and it may fall
    unused:      for each continuous variable, the parent configurations that no frame used in the
                 last update; they kept their values
    floored:     likewise, those in which a floor and not the data sets the spread
    notes:       what is amiss with the fit, each with a remedy
    """

    model: Model
    history: Floats
    stop_reason: StopReason
    splits: tuple[int, ...]
    unused: Unused
    floored: Unused = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def summary(self) -> "Summary":
        """The model's summary, under a few lines on how training ended."""
        summary, steps = self.model.summary(), len(self.history)
        ended = "converged" if self.stop_reason == "converged" else "reached its iteration limit"
        line = f"Training {ended} after {steps:,} update{'s' * (steps != 1)}"
        if steps:
            line += f"; log-likelihood, with any prior, {self.history[-1]:,.2f}"
        unused = [f"no frame used {len(r)} of the states of {n!r}" for n, r in self.unused.items()]
        summary.lines += [line, *(f"Note: {note}" for note in (*unused, *self.notes))]
        return summary

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def train(
    start: Network | Model,
    clips: Iterable[ClipValues],
    *,
    init: Init | None = None,
    iterations: int | None = None,
    tolerance: float | None = None,
    seed: Seed = 0,
    restarts: int | None = None,
    moments_from: Iterable[ClipValues] | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit a network to clips, or go on from a model's values.

    Given a network and none of `init`, `iterations` and `restarts`, it searches for the best start.

    start:        a network, or a model
    clips:        dicts of data by variable, as `Model` describes
    init:         one start: "flat", "random" or "segmental"; given a model, it starts that model's
                  network afresh
    iterations:   the most updates at each mixture size; given alone, they follow a flat start
    tolerance:    stop once an update gains less than this per frame; 0 never stops early. By
                  default it stops at an optimum
    seed:         for the draws that a start makes
    restarts:     how many seeded starts to try, of kind `init` or else of varied kinds; the one
                  that ends highest is kept
    moments_from: clips that give the variance floors and the flat start instead of `clips`, so
                  that models trained on different classes start alike
    progress:     whether long training shows a line; by default, in a terminal or a notebook if
                  `iterations` is not given
    """
    _check_settings(start, init, iterations, tolerance, restarts)
    network = start.network if isinstance(start, Model) else start.with_variables()
    network.check()
    batch = pack(network, clips)
    reference = batch if moments_from is None else pack(network, moments_from)
    if not (len(batch) and len(reference)):
        raise DataError("training needs at least one clip")
    given = start.parameters if isinstance(start, Model) and init is None else None
    moments = moments_of(network, reference, given is None)
    if progress is None and iterations is not None:
        progress = False
    searches = given is None and init is None and iterations is None and restarts is None
    # Little data has long plateaus, and cheap steps.
    patience = 5 if searches and batch.bounds[-1] <= FEW_FRAMES else 1
    limit = FIXED_ITERATIONS if tolerance == 0 else patience * MOST_ITERATIONS
    stop = Stop(limit if iterations is None else iterations, tolerance)
    training = _Training(batch, reference, moments, stop, generator(seed), Progress(progress))
    with one_blas_thread(), closing(training.progress):
        if isinstance(start, Model) and given is not None:
            fit = training.run(Parameters.of(start.cells, given, moments), [])
        elif searches:
            fit = training.searched(network)
        else:
            fit = training.best_of(network, init, restarts or 1)
    if iterations is None and tolerance != 0:
        if fit.stop_reason == "iteration limit":
            note = (
                f"training still gained after {limit:,} updates; go on with "
                "train(fit.model, clips), or try fewer states"
            )
            fit = replace(fit, notes=(*fit.notes, note))
        for note in fit.notes:
            warnings.warn(note, stacklevel=2)
    return fit


@dataclass(frozen=True)
class _Training:
    batch: Batch
    reference: Batch
    moments: Mapping[str, Moments]
    stop: Stop
    rng: np.random.Generator
    progress: Progress

    def searched(self, network: Network) -> Fit:
        search = None
        if needs_search(network, self.batch):
            self.progress.stage = "searching"
            start = (search := self._search(network)).best()
            self.progress.stage = "training"
            fit = self.run(start, [])
        else:
            fit = self._reordered(self.afresh(network, "flat"))
        if not (self._has_collapsed(fit) and open_variables(network, self.batch)):
            return fit
        fits = [fit]
        for start in islice((search or self._search(network)).starts(), 1, 1 + SECOND_CHANCES):
            fits.append(self.run(start, []))
            if not (fit := max(fits, key=lambda each: self.objective(each, wary=True))).floored:
                break
        return fit

    def _reordered(self, fit: Fit) -> Fit:
        """Where order alone left two states in one, search after all."""
        if not (chains := crowded_chains(self._parameters(fit), self.batch, self.rng)):
            return fit
        other = self.run(self._search(fit.model.network, chains).best(), [])
        return other if self.objective(other, True) > self.objective(fit, True) + 1 else fit

    def _has_collapsed(self, fit: Fit) -> bool:
        """Whether a floored state holds so few frames that it may be chance."""
        if not (fit.floored and fit.notes):
            return False
        parameters = self._parameters(fit)
        sums = Engine(parameters.cells, self.batch).statistics(parameters)[1].sums
        masses = {
            name: parameters.emissions[name].mass(sums[name]) for name in sums.keys() & fit.floored
        }
        return any(
            mass is not None and mass[row] < 2 + parameters.cells.network.shape(name)[-1]
            for name, mass in masses.items()
            for row in fit.floored[name]
        )

    def best_of(self, network: Network, init: Init | None, count: int) -> Fit:
        if init is None and count > 1 and needs_search(network, self.batch):
            fits = [self.afresh(network, "flat")]
            fits += [
                self.run(each, []) for each in islice(self._search(network).starts(), 1, count)
            ]
        else:
            fits = [self.afresh(network, init or "flat") for _ in range(count)]
        return fits[0] if count == 1 else max(fits, key=self.objective)

    def _parameters(self, fit: Fit) -> Parameters:
        return Parameters.of(fit.model.cells, fit.model.parameters, self.moments)

    def _search(self, network: Network, chains: Sequence[Discrete] = ()) -> Search:
        data = self.batch, self.reference, self.moments, self.rng
        return Search(network, *data, self.progress, chains)

    def afresh(self, network: Network, init: Init) -> Fit:
        data = self.reference, self.moments, self.rng
        if init == "random":
            return self.run(random_start(network, *data), [])
        if init == "segmental":
            return self.run(segmental_start(network, self.batch, *data), [])
        smallest, *larger = mixture_sizes(network, self.batch)
        return self.run(flat_start(resized(network, smallest), *data), larger)

    def run(self, parameters: Parameters, growth: list[dict[str, int]]) -> Fit:
        """Train, then for each entry of `growth` split the mixtures to those sizes and train on."""
        history: list[float] = []
        splits = []
        for sizes in [{}, *growth]:
            network = parameters.cells.network
            if sizes:
                splits.append(len(history))
                network, values = split(network, parameters.distributions(), sizes)
                parameters = Parameters.of(cells_of(network), values, self.moments)
            engine = Engine(parameters.cells, self.batch)
            parameters, steps, reason, statistics = climb(
                engine, parameters, self.stop, self.progress
            )
            history += steps
        unused = {} if statistics is None else unused_rows(parameters, statistics)
        floored = {
            name: [tuple(row) for row in np.argwhere(each.any(axis=-1)).tolist()]
            for name, each in floored_values(parameters, self.moments).items()
        }
        model, notes = Model(network, parameters.distributions()), self._notes(parameters, floored)
        return Fit(model, np.array(history), reason, tuple(splits), unused, floored, notes)

    def _notes(self, parameters: Parameters, floored: Unused) -> tuple[str, ...]:
        network, notes = parameters.cells.network, []
        for each in owners(network):
            if each.name in floored and each.family.variance_floor is None:
                advice = each.family.advice(values_of(network, each, self.reference))
                notes.append(
                    f"{each.name!r} is held by its floor in {len(floored[each.name])} of its "
                    f"states: {advice}"
                )
        for name, driven in parameters.cells.driven.items():
            logs = parameters.logs[driven.cells]
            if logs[logs > -np.inf].min() < -0.9 * LARGEST_INTERCEPT:
                notes.append(
                    f"{name!r} is held by the limit of its odds: centre its inputs on 0; if they "
                    "are, they decide some moves outright, and those slopes mean little"
                )
        return tuple(notes)

    def objective(self, fit: Fit, wary: bool = False) -> float:
        parameters = self._parameters(fit)
        scores = Engine(parameters.cells, self.batch).log_likelihoods(parameters)
        cost = collapse_cost(parameters, self.moments) if wary else 0.0
        return float(scores.sum()) + parameters.log_prior() - cost


def _check_settings(
    start: object,
    init: str | None,
    iterations: int | None,
    tolerance: float | None,
    restarts: int | None,
) -> None:
    if not isinstance(start, Network | Model):
        raise ModelError(f"train takes a Network or a Model, not {type(start).__name__}")
    if init is not None:
        check_choice("init", init, get_args(Init))
    check_count("iterations", 0 if iterations is None else iterations, least=0)
    check_count("restarts", 1 if restarts is None else restarts)
    if tolerance is not None and not (isinstance(tolerance, Real) and tolerance >= 0):
        raise ModelError(f"tolerance must be a number from 0, not {tolerance!r}")
    if (restarts or 1) > 1 and isinstance(start, Model) and init is None:
        raise ModelError("a model's values are one start: for restarts, also give init")
