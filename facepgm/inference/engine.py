"""Answers every question about a batch.

Each chain sends the static variables its likelihood in every lane; they are solved by variable
elimination, and send back each lane's posterior.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.errors import DataError, SequenceError
from facepgm.graph.variables import Continuous, Parent
from facepgm.inference.batch import Batch
from facepgm.inference.elimination import Elimination
from facepgm.inference.layer import Layer, Statistics
from facepgm.inference.parameters import Parameters
from facepgm.inference.partition import MAX_NUMBERS, Part, partition
from facepgm.inference.plan import Plan
from facepgm.inference.threading import in_parallel

IMPOSSIBLE = (
    "the model gives it probability 0; look for a label or a move that a table forbids, or for too "
    "few frames to reach a required last state"
)


class Solved(NamedTuple):
    """The static variables, with a column for each sequence or for each frame."""

    layer: Layer
    elimination: Elimination
    log_likelihoods: Floats


class Engine:
    def __init__(self, plan: Plan, batch: Batch) -> None:
        self.plan, self.batch = plan, batch
        self.parts = partition(plan, batch)
        self._statics = self._static_layer(np.arange(len(batch)))
        # A part with one lane adds a constant, which cannot move the static variables.
        self._uncertain = [part for part in self.parts if part.block.lane_count > 1]

    def log_likelihoods(self, parameters: Parameters, best: bool = False) -> Floats:
        """(sequences,), summed over every path or of the best one."""
        return self._solve(parameters, self.parts, best).log_likelihoods

    def statistics(
        self, parameters: Parameters, weights: Floats | None = None
    ) -> tuple[Floats, Statistics]:
        """The E-step: log-likelihoods (sequences,), and statistics with these sequence weights."""
        solved = self._solve(parameters, self._uncertain)
        weights = np.ones(len(self.batch)) if weights is None else weights
        posteriors = solved.elimination.posteriors(weights[None].copy())

        def collect(part: Part) -> tuple[Floats, Statistics]:
            found, block = Statistics(np.zeros(self.plan.cells.count)), part.block
            run = block.filter(parameters)
            totals, final = block.conclude(parameters, run)
            final *= self._lane_posteriors(posteriors, part, part.sequences)[..., None]
            block.layer.collect(parameters, block.smooth(run, final, found), found)
            return totals, found

        total = Statistics(np.zeros(self.plan.cells.count))
        solved.layer.collect(parameters, posteriors, total)
        results = in_parallel(collect, self.parts)
        for _, found in results:
            total.add(found)
        return self._completed(solved, [totals for totals, _ in results]), total

    def marginals(self, parameters: Parameters, filtered: bool) -> dict[str, Floats]:
        """(frames, states) for each discrete variable; smoothed static ones are (sequences, states).

        A Gaussian gets the mean that its parents' posterior implies, (frames, d), when filtered.
        """
        solved = (
            self._solve_framewise(parameters)
            if filtered
            else self._solve(parameters, self._uncertain)
        )
        posteriors = solved.elimination.posteriors(np.ones((1, solved.layer.width)))

        def visit(part: Part) -> tuple[Floats, dict[str, Floats]]:
            block, run = part.block, part.block.filter(parameters)
            totals, final = block.conclude(parameters, run, end=not filtered)
            if not filtered:
                final *= self._lane_posteriors(posteriors, part, part.sequences)[..., None]
                return totals[0], block.layer.marginals(block.smooth(run, final))
            found = block.filtered(run, self._lane_posteriors(posteriors, part, part.frames))
            return totals[0], block.layer.marginals(found) | self._means(
                parameters, block.layer, found
            )

        results = in_parallel(visit, self.parts)
        if filtered:
            solved = solved._replace(
                log_likelihoods=solved.log_likelihoods[self.batch.bounds[1:] - 1]
            )
        self._completed(solved, [totals[None] for totals, _ in results])
        marginals = self._gathered([found for _, found in results]) | solved.layer.marginals(
            posteriors
        )
        for name in self.plan.statics.known:
            codes = solved.layer.columns.get(name, self.batch.columns[name])
            marginals[name] = (codes[:, None] == np.arange(self.plan.statics.sizes[name])) * 1.0
        return marginals

    def paths(self, parameters: Parameters, rng: np.random.Generator | None) -> dict[str, Ints]:
        """The best states of static and chain variables or, with `rng`, a draw of all discrete ones."""
        solved = self._solve(parameters, self._uncertain, best=rng is None)
        chosen = solved.elimination.choose(np.zeros(len(self.batch), np.intp), {}, rng)
        streams = (
            dict(zip(map(id, self.parts), rng.spawn(len(self.parts)), strict=True)) if rng else {}
        )

        def visit(part: Part) -> tuple[Floats, dict[str, Ints]]:
            rows = np.zeros(len(part.sequences), np.intp)
            for axis in self._incoming_scope(part.chain):
                rows = rows * self.plan.statics.sizes[axis.name] + chosen[axis][part.sequences]
            lanes = (rows[:, None] == part.rows).argmax(axis=1)
            if rng is None:
                states, totals = part.block.decode(parameters, lanes)
            else:
                states, totals = part.block.sample(parameters, lanes, streams[id(part)])
            return totals[None], {
                axis.name: each for axis, each in states.items() if not axis.lagged
            }

        results = in_parallel(visit, self.parts)
        self._completed(solved, [totals for totals, _ in results])
        known = {name: self.batch.columns[name] for name in self.plan.statics.known}
        statics = {axis.name: states for axis, states in chosen.items()}
        return known | statics | self._gathered([found for _, found in results])

    def _static_layer(self, sequences: Ints) -> Layer:
        plan, network = self.plan.statics, self.plan.cells.network
        if plan.width * len(sequences) > MAX_NUMBERS:
            raise DataError(
                f"{len(sequences):,} sequences or frames of {plan.width:,} joint static states are "
                f"past the limit of {MAX_NUMBERS:,} in all; pass fewer at a time"
            )
        columns = {
            name: each[sequences]
            for name, each in self.batch.columns.items()
            if network[name].static
        }
        return Layer(plan, self.plan.cells, columns, len(sequences))

    def _solve(self, parameters: Parameters, parts: list[Part], best: bool = False) -> Solved:
        def score(part: Part) -> Floats:
            if best:
                return np.asarray(part.block.best(parameters)[1].max(axis=2))
            return part.block.conclude(parameters, part.block.filter(parameters))[0]

        return self._eliminate(
            parameters, self._statics, parts, score, lambda part: part.sequences, best
        )

    def _solve_framewise(self, parameters: Parameters) -> Solved:
        def score(part: Part) -> Floats:
            steps = part.block.filter(parameters).frame_log_likelihoods
            pieces = np.split(steps, part.block.bounds[1:-1], axis=1)
            return np.concatenate([piece.cumsum(axis=1) for piece in pieces], axis=1)

        layer = self._static_layer(np.repeat(np.arange(len(self.batch)), self.batch.lengths))
        return self._eliminate(
            parameters, layer, self._uncertain, score, lambda part: part.frames, False
        )

    def _eliminate(
        self,
        parameters: Parameters,
        layer: Layer,
        parts: list[Part],
        score: Callable[[Part], Floats],
        columns: Callable[[Part], Ints | slice],
        best: bool,
    ) -> Solved:
        sizes = self.plan.statics.sizes
        incoming = [
            np.zeros((1, *(sizes[axis.name] for axis in self._incoming_scope(chain)), layer.width))
            for chain in range(len(self.plan.chains))
        ]
        for part, scores in zip(parts, in_parallel(score, parts), strict=True):
            incoming[part.chain].reshape(-1, layer.width)[_crossed(part.rows, columns(part))] = (
                scores
            )
        elimination = layer.eliminate(parameters, incoming, best)
        return Solved(layer, elimination, elimination.result[0])

    def _incoming_scope(self, chain: int) -> tuple[Parent, ...]:
        return self.plan.statics.schedule.scopes[len(self.plan.statics.factors) + chain]

    def _lane_posteriors(
        self, posteriors: list[Floats], part: Part, columns: Ints | slice
    ) -> Floats:
        posterior = posteriors[len(self.plan.statics.factors) + part.chain]
        return posterior.reshape(-1, posterior.shape[-1])[_crossed(part.rows, columns)]

    def _completed(self, solved: Solved, totals: list[Floats]) -> Floats:
        """Add the parts with one lane, and refuse a sequence that the model rules out."""
        result = solved.log_likelihoods
        for part, total in zip(self.parts, totals, strict=True):
            if part.block.lane_count == 1:
                result[part.sequences] += total[0]
        if result.min() == -math.inf:
            raise SequenceError(int(result.argmin()), IMPOSSIBLE)
        return result

    def _gathered(self, found: list[dict[str, Any]]) -> dict[str, Any]:
        whole: dict[str, Any] = {}
        for part, arrays in zip(self.parts, found, strict=True):
            for name, array in arrays.items():
                if name not in whole:
                    whole[name] = np.empty((self.batch.bounds[-1], *array.shape[1:]), array.dtype)
                whole[name][part.frames] = array
        return whole

    def _means(
        self, parameters: Parameters, layer: Layer, posteriors: list[Floats]
    ) -> dict[str, Floats]:
        means = {}
        for name, (rows, weights) in layer.families(posteriors).items():
            variable = self.plan.cells.network[name]
            if isinstance(variable, Continuous) and variable.gaussian and not variable.order:
                centres = parameters.emission(variable).distribution.means
                means[name] = weights.T @ centres.reshape(-1, variable.dimension)[rows]
        return means


def _crossed(rows: Ints, columns: Ints | slice) -> tuple[Ints, Ints | slice]:
    return (rows if isinstance(columns, slice) else rows[:, None]), columns
