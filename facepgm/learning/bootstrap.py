"""Standard errors and intervals, from refitting a model to data like its own."""

import warnings
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from types import SimpleNamespace
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
from scipy.special import betaincinv, ndtr, stdtrit

from facepgm.arrays import Floats
from facepgm.compute.threads import one_blas_thread
from facepgm.errors import DataError, ModelError, check_choice, check_count
from facepgm.graph.variables import Continuous
from facepgm.inference.batch import UNOBSERVED, Batch, Clips, pack, with_lags
from facepgm.inference.engine import Engine
from facepgm.inference.model import Model
from facepgm.inference.parameters import Parameters
from facepgm.inference.parts import Names, Part, arrays_of, parts_of
from facepgm.inference.sampling import Seed, drawn, generator
from facepgm.learning.climbing import Progress, Run, Stop, climb
from facepgm.learning.matching import Arrays, Matcher
from facepgm.learning.starts import ages_of
from facepgm.learning.step import moments_of, unused_rows

if TYPE_CHECKING:
    from facepgm.inference.summary import Summary

Resample = Literal["clips", "model"]
# By variable, each with the attributes of its distribution.
Values = dict[str, SimpleNamespace]

# Intervals from resampling fewer clips are too narrow.
ENOUGH_CLIPS, FEWEST_CLIPS = 30, 10
# A refit ends when this many nats are left, which is a small part of a standard error.
_CLOSE_ENOUGH, _MOST_ITERATIONS = 0.002, 1000


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """What `bootstrap` gives. Arrays are found as in the model: `errors["V"].means`.

    model:     whose values are the estimates
    errors:    their standard errors; NaN where the data says nothing
    low, high: the ends of their intervals
    draws:     the refitted values, with one more axis in front
    level:     of the intervals
    resampled: "clips" or "model"
    count:     of refits
    """

    model: Model
    errors: Values
    low: Values
    high: Values
    draws: Values
    level: float
    resampled: Resample
    count: int

    def summary(self, names: Names | None = None) -> "Summary":
        """A table for each variable, a row for each learned value; `names` as for a model's."""
        from facepgm.inference.summary import intervals

        source = "resampled clips" if self.resampled == "clips" else "clips drawn from the model"
        heading = f"{self.level * 100:g}% intervals from {self.count:,} refits to {source}"
        columns = {"error": self.errors, "low": self.low, "high": self.high}
        return intervals(self.model, heading, columns, names or {})

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def bootstrap(
    model: Model,
    clips: Clips,
    *,
    count: int = 200,
    level: float = 0.95,
    resample: Resample | None = None,
    seed: Seed = 0,
    progress: bool | None = None,
) -> Bootstrap:
    """How sure a trained model's values are.

    model:    trained on `clips`
    clips:    one clip, or a list of them
    count:    how many refits; each starts from the model, and its states are matched to the model's
    level:    the share of intervals that should hold the true value
    resample: "clips" draws whole clips, which holds even if they differ more than the model says.
              "model" simulates clips with the same lengths, inputs and gaps. By default, "clips"
              from 30 clips of like lengths, or from 10 if the model cannot be sampled
    seed:     for the draws
    progress: as for `train`
    """
    if not isinstance(model, Model):
        raise ModelError(f"bootstrap takes a Model, such as fit.model, not {type(model).__name__}")
    check_count("count", count, least=2, most=10**6)
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ModelError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}")
    if resample is not None:
        check_choice("resample", resample, get_args(Resample))
    batch = pack(model.network, clips)
    if len(batch) < 1 + (resample == "clips"):
        raise DataError("a bootstrap needs a clip, and resampling clips needs several")
    with one_blas_thread(), closing(Progress(progress)) as shown:
        refits = _Refits(model, batch, generator(seed), shown)
        refits.check_trained()
        resample = resample or refits.suitable()
        found = []
        for index in range(count):
            shown.stage = f"refit {index + 1} of {count}"
            found.append(refits.to(refits.resampled() if resample == "clips" else refits.drawn()))
        tail = _tail(level, len(batch) if resample == "clips" else None)
        figures: list[Values] = [{name: SimpleNamespace() for name in found[0]} for _ in range(4)]
        for name, parts in refits.parts.items():
            for part in parts:
                draws = np.array([each[name][part.name] for each in found])
                spread = _spread(part, draws, tail, refits.counted(part))
                for figure, values in zip(figures, (*spread, draws), strict=True):
                    setattr(figure[name], part.name, values)
    errors, low, high, every = figures
    return Bootstrap(model, errors, low, high, every, level, resample, count)


class _Refits:
    def __init__(
        self, model: Model, batch: Batch, rng: np.random.Generator, progress: Progress
    ) -> None:
        self._network, self._cells = network, cells = model.network, model.cells
        self._batch, self._rng, self._progress = batch, rng, progress
        self._original = Parameters.of(cells, model.parameters, moments_of(network, batch, False))
        self._start = self._original.softened()
        self._engine = Engine(cells, batch)
        scores, self._statistics = self._engine.statistics(self._original)
        self._score = float(scores.sum()) + self._original.log_prior()
        self.parts = {e.name: parts_of(cells, e, model[e], {}) for e in network.variables}
        self._matcher = Matcher(self._start, self.parts, batch)

    def check_trained(self) -> None:
        gain = self._climb(self._engine).history[-1] - self._score
        if gain > 2:
            warnings.warn(
                f"training on these clips still gains {gain:,.1f} nats, so the intervals are not "
                "about the best values; first take train(model, clips).model",
                stacklevel=3,
            )

    def suitable(self) -> Resample:
        lengths = self._batch.lengths.astype(np.float64)
        # Where a few clips hold most of the frames, the rest hardly count.
        weighty = lengths.sum() ** 2 / (lengths @ lengths)
        if len(lengths) >= ENOUGH_CLIPS and weighty >= ENOUGH_CLIPS / 2:
            return "clips"
        try:
            self.drawn()
        except ModelError as error:
            if len(lengths) < FEWEST_CLIPS:
                raise ModelError(
                    f"{error}. A bootstrap must then resample clips, and needs {FEWEST_CLIPS} or "
                    "more: cut long ones into pieces"
                ) from None
            return "clips"
        return "model"

    def resampled(self) -> Batch:
        batch = self._batch
        chosen = self._rng.integers(len(batch), size=len(batch))
        return batch.pieces(self._network, batch.bounds[chosen], batch.lengths[chosen])

    def drawn(self) -> Batch:
        """Simulated values wherever the data has any."""
        values, columns = drawn(self._original, self._held, self._rng), {}
        for name, column in self._batch.columns.items():
            if isinstance(each := self._network[name], Continuous):
                kept = np.where(np.isnan(column[:, -each.dimension :]), np.nan, values[name])
                columns[name] = with_lags(kept, self._batch.bounds, each.order)
            else:
                columns[name] = np.where(column == UNOBSERVED, UNOBSERVED, values[name])
        return replace(self._batch, columns=columns)

    @cached_property
    def _held(self) -> Batch:
        """What the fit took as given: inputs, and the frames that start an autoregression."""
        batch, columns = self._batch, {}
        for each in self._network.variables:
            if isinstance(each, Continuous) and each.order and each.name in batch.columns:
                first = (ages_of(batch) < each.order)[:, None]
                columns[each.name] = np.where(first, batch.columns[each.name], np.nan)
        return replace(batch, columns=columns)

    def to(self, batch: Batch) -> Arrays:
        """The refitted values; NaN in the rows of a state that `batch` never visits."""
        run = self._climb(Engine(self._cells, batch))
        values = run.parameters.distributions()
        arrays = {each.name: arrays_of(each, values[each.name]) for each in self._network.variables}
        assert run.statistics is not None
        for name, rows in unused_rows(run.parameters, run.statistics).items():
            for part in self.parts[name]:
                if not (part.frozen or part.tied_axes):
                    arrays[name][part.name] = blanked = arrays[name][part.name].copy()
                    for row in rows:
                        blanked[row] = np.nan
        return self._matcher.matched(run.parameters.softened(), arrays)

    def _climb(self, engine: Engine) -> Run:
        return climb(
            engine, self._start, Stop(_MOST_ITERATIONS, left=_CLOSE_ENOUGH), self._progress
        )

    def counted(self, part: Part) -> tuple[Floats, Floats] | None:
        """For probabilities, the expected count of each and of the rest of its row; NaN if void."""
        cells, where = self._cells, part.cells
        if not part.are_probabilities or cells.is_driven[where].any():
            return None
        counts, sizes = self._statistics.counts, np.bincount(cells.row)[cells.row]
        rest = np.bincount(cells.row, counts)[cells.row] - counts
        return np.where(cells.learned & (sizes > 1), counts, np.nan)[where], rest[where]


def _tail(level: float, clips: int | None) -> float:
    """The share of refits beyond each end. Resampled clips understate the spread, as a normal
    interval does where Student's is due (Hesterberg's expanded percentiles, 2015).
    """
    tail = (1 - level) / 2
    if clips is None:
        return tail
    return float(ndtr(stdtrit(clips - 1, tail) * np.sqrt(clips / (clips - 1))))


def _spread(
    part: Part, draws: Floats, tail: float, counted: tuple[Floats, Floats] | None
) -> tuple[Floats, Floats, Floats]:
    """Standard errors, and the ends of percentile intervals.

    A move that the data never shows is 0 in every refit, which does not make it certain. So no
    probability is surer than if its states were seen, by Jeffreys' interval for its counts.
    """
    tails = tail, 1 - tail
    quantile = np.nanquantile if np.isnan(draws).any() else np.quantile
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # rows of NaN
        errors = np.nanstd(draws - part.values, axis=0, ddof=1)
        low, high = quantile(draws, tails, axis=0, method="weibull")
    if counted:
        a, b = counted[0] + 0.5, np.maximum(counted[1], 0) + 0.5
        errors = np.fmax(errors, np.sqrt(a * b / (a + b + 1)) / (a + b))
        low, high = (
            np.fmin(low, betaincinv(a, b, tails[0])),
            np.fmax(high, betaincinv(a, b, tails[1])),
        )
    return errors, np.minimum(low, part.values), np.maximum(high, part.values)
