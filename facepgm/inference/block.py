"""Whole sequences of one chain, few enough to stay in the cache, run as one."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.graph.variables import Parent
from facepgm.inference.batch import Columns
from facepgm.inference.cells import ONE, ZERO, Cells
from facepgm.inference.elimination import Elimination, draw
from facepgm.inference.layer import Layer, Statistics
from facepgm.inference.parameters import Parameters
from facepgm.inference.paths import best_scores, trace_back
from facepgm.inference.plan import ChainPlan
from facepgm.inference.recursion import backward, forward
from facepgm.inference.softmax import exponentiate

_BEGIN = np.empty((0, 0))


class Filtered(NamedTuple):
    """A forward pass. Beliefs are (lanes, frames, states), held as in `recursion`."""

    within: Elimination
    weights: Floats
    logs: Floats
    predicted: Floats
    beliefs: Floats
    frame_log_likelihoods: Floats  # (lanes, frames)
    before: Floats
    spare: Floats  # (lanes, states, frames), free to be overwritten


class Block:
    """A lane is one configuration of the chain's static parents that these sequences allow."""

    def __init__(
        self,
        plan: ChainPlan,
        cells: Cells,
        columns: Columns,
        bounds: Ints,
        lanes: Mapping[str, Ints],
        begins: bool = True,
    ) -> None:
        self.plan, self.bounds = plan, bounds
        first = np.zeros(bounds[-1], dtype=bool)
        first[bounds[:-1]] = begins
        self.layer = Layer(plan.slice, cells, columns, len(first), lanes, first)
        self.lane_count = self.layer.lane_count
        self._shape = (self.lane_count, math.prod(plan.state_shape), len(first))
        self._no_offsets = np.zeros(self._shape[:2])
        self._last = bounds[1:] - 1
        self._edges = plan.circuit.edge_cells(lanes, self.lane_count)
        self._endings = []
        for variable in plan.endings:
            exits = cells.tables[variable.name].end
            family = [Parent(parent.name) for parent in variable.parents]
            if exits is None:
                exits = np.where(np.arange(variable.size) == variable.size - 1, ONE, ZERO)
                family = [Parent(variable.name)]
            spread = exits[self.layer.positions(family, plan.state)]
            whole = np.broadcast_to(spread, (self.lane_count, *plan.state_shape, 1))
            self._endings.append(whole.reshape(self.lane_count, 1, -1))

    def filter(self, parameters: Parameters, before: Floats = _BEGIN) -> Filtered:
        within = self.layer.eliminate(parameters)
        evidence = within.result.reshape(self._shape)
        scaled = evidence.copy()
        peaks, _ = exponentiate(scaled, self._no_offsets)
        weights, logs = parameters.values.take(self._edges), parameters.logs.take(self._edges)
        predicted, beliefs, totals = forward(
            *self.plan.circuit.wiring, weights, logs, evidence, scaled, peaks, self.bounds, before
        )
        peaks += np.log(totals, out=totals)
        return Filtered(within, weights, logs, predicted, beliefs, peaks, before, scaled)

    def conclude(
        self, parameters: Parameters, run: Filtered, end: bool = True
    ) -> tuple[Floats, Floats]:
        """Log-likelihoods (lanes, sequences), and last frames' posteriors (lanes, sequences, states)."""
        totals = np.add.reduceat(run.frame_log_likelihoods, self.bounds[:-1], axis=1)
        last = run.beliefs.take(self._last, axis=1)
        if not (end and self._endings):
            return totals, np.maximum(last, 0)
        logs = self._ended(parameters, np.log(last, out=last, where=last > 0))
        table = np.ascontiguousarray(logs.mT)
        peaks, sums = exponentiate(table, self._no_offsets)
        return totals + peaks + np.log(sums), np.ascontiguousarray(table.mT / sums[..., None])

    def _ended(self, parameters: Parameters, logs: Floats) -> Floats:
        for cells in self._endings:
            logs += parameters.logs[cells]
        return logs

    def smooth(self, run: Filtered, final: Floats, into: Statistics | None = None) -> list[Floats]:
        """The posterior of every factor of the slice; the circuit's own counts go `into`."""
        edge_counts = backward(
            *self.plan.circuit.wiring,
            run.weights,
            run.logs,
            run.predicted,
            run.beliefs,
            self.bounds,
            run.before,
            final,
            run.spare,
        )
        if into is not None:
            into.count(self._edges, edge_counts)
            for cells in self._endings:
                into.count(cells, final.sum(axis=1))
        return run.within.posteriors(run.spare.reshape(run.within.result.shape))

    def filtered(self, run: Filtered, lane_weights: Floats) -> list[Floats]:
        """As `smooth`, from no later frame; `lane_weights` is (lanes, frames)."""
        np.multiply(np.maximum(run.beliefs.mT, 0), lane_weights[:, None], out=run.spare)
        return run.within.posteriors(run.spare.reshape(run.within.result.shape))

    def best(self, parameters: Parameters) -> tuple[Floats, Floats]:
        """Best-path scores (lanes, frames, states), and those of whole sequences by last state."""
        evidence = self.layer.eliminate(parameters).result.reshape(self._shape)
        logs = parameters.logs.take(self._edges)
        scores = best_scores(*self.plan.circuit.wiring, logs, evidence, self.bounds)
        return scores, self._ended(parameters, scores.take(self._last, axis=1))

    def decode(self, parameters: Parameters, lanes: Ints) -> tuple[dict[Parent, Ints], Floats]:
        """The best path of each sequence in its lane, and its score."""
        scores, whole = self.best(parameters)
        whole = whole[lanes, np.arange(len(lanes))]
        path = self._trace(parameters, scores, lanes, whole.argmax(axis=1), -1)
        return path, whole.max(axis=1)

    def sample(
        self, parameters: Parameters, lanes: Ints, rng: np.random.Generator
    ) -> tuple[dict[Parent, Ints], Floats]:
        """Every discrete variable drawn from its posterior, and each sequence's log-likelihood."""
        run = self.filter(parameters)
        own = (lanes, np.arange(len(lanes)))
        totals, final = self.conclude(parameters, run)
        path = self._trace(
            parameters, run.beliefs, lanes, draw(final[own], rng), int(rng.integers(2**31))
        )
        return run.within.choose(np.repeat(lanes, np.diff(self.bounds)), path, rng), totals[own]

    def _trace(
        self, parameters: Parameters, messages: Floats, lanes: Ints, last: Ints, seed: int
    ) -> dict[Parent, Ints]:
        plan = self.plan
        if not plan.state:
            return {}
        weights, logs = parameters.values.take(self._edges), parameters.logs.take(self._edges)
        path = trace_back(
            *plan.circuit.wiring, weights, logs, messages, self.bounds, lanes, last, seed
        )
        states = np.unravel_index(path, plan.state_shape) if len(plan.state) > 1 else [path]
        return dict(zip(plan.state, states, strict=True))
