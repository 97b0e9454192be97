"""Whole sequences of one chain, few enough to stay in the cache, run as one."""

from typing import NamedTuple

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.graph.variables import Parent
from facepgm.inference.batch import Columns
from facepgm.inference.chain import Chain
from facepgm.inference.layer import Layer, Statistics, draw
from facepgm.inference.parameters import Parameters
from facepgm.inference.paths import best_scores, trace_back
from facepgm.inference.recursion import backward, forward


class Run(NamedTuple):
    """A forward pass, which the next method to take it uses up."""

    tiles: Floats
    weights: tuple[Floats, Floats]  # of the circuit, and their logs
    states: Floats  # (lanes, frames, padded states), as in `recursion`
    frame_log_likelihoods: Floats  # (lanes, frames)


class Block:
    """Results are by lane, and padded like `Run.states`."""

    def __init__(self, chain: Chain, columns: Columns, bounds: Ints) -> None:
        self.chain, self.bounds = chain, bounds
        first = np.zeros(bounds[-1], dtype=bool)
        first[bounds[:-1]] = True
        self.layer = Layer(chain.layout, columns, len(first), first)
        self._last = bounds[1:] - 1

    def filter(self, parameters: Parameters) -> Run:
        chain, tiles = self.chain, self.layer.fill(parameters)
        states, logs = self.layer.eliminate(parameters, tiles, as_odds=True)
        weights = parameters.at(chain.edges)
        forward(*chain.wiring, *weights, self.bounds, chain.origin, True, states, logs)
        return Run(tiles, weights, states, logs[:, : self.layer.width])

    def conclude(self, parameters: Parameters, run: Run, end: bool = True) -> tuple[Floats, Floats]:
        """Log-likelihoods (lanes, sequences), and the posterior of each sequence's last state."""
        totals = np.add.reduceat(run.frame_log_likelihoods, self.bounds[:-1], axis=1)
        last = run.states.take(self._last, axis=1)
        if not (end and self.chain.endings):
            return totals, np.maximum(last, 0, out=last)
        logs = self._ended(parameters, np.log(last, out=last, where=last > 0))
        endings = np.logaddexp.reduce(logs, axis=2)
        return totals + endings, np.exp(logs - np.maximum(endings, -1e308)[..., None])

    def _ended(self, parameters: Parameters, logs: Floats) -> Floats:
        for cells in self.chain.endings:
            logs += parameters.logs[cells]
        return logs

    def statistics(self, parameters: Parameters, run: Run, final: Floats) -> Statistics:
        """Given the posterior of each lane and last state."""
        edge_counts = self._backward(run, final)
        found = self.layer.statistics(parameters, run.tiles, run.states)
        found.count(self.chain.edges, edge_counts)
        for cells in self.chain.endings:
            found.count(cells, final.sum(axis=1))
        return found

    def smoothed(self, run: Run, final: Floats) -> dict[str, Floats]:
        self._backward(run, final)
        self.layer.distribute(run.tiles, run.states)
        return self.layer.marginals(run.tiles)

    def filtered(self, parameters: Parameters, run: Run, lane_weights: Floats) -> dict[str, Floats]:
        """Marginals and Gaussians' means from no later frame; `lane_weights` is (lanes, frames)."""
        np.maximum(run.states, 0, out=run.states)
        self.layer.distribute(
            run.tiles, np.multiply(run.states, lane_weights[..., None], run.states)
        )
        return self.layer.marginals(run.tiles) | self.layer.means(parameters, run.tiles)

    def _backward(self, run: Run, final: Floats) -> Floats:
        chain = self.chain
        return backward(
            *chain.wiring, *run.weights, self.bounds, chain.origin, True, run.states, final
        )

    def best(self, parameters: Parameters) -> tuple[Floats, Floats]:
        """Best-path scores (lanes, frames, states), and those of whole sequences by last state."""
        scores, _ = self.layer.eliminate(parameters, self.layer.fill(parameters))
        best_scores(*self.chain.wiring, parameters.logs.take(self.chain.edges), self.bounds, scores)
        return scores, self._ended(parameters, scores.take(self._last, axis=1))

    def decode(self, parameters: Parameters, lanes: Ints) -> tuple[dict[Parent, Ints], Floats]:
        """The best path of each sequence in its lane, and its score."""
        scores, whole = self.best(parameters)
        whole = whole[lanes, np.arange(len(lanes))]
        return self._trace(parameters, scores, lanes, whole.argmax(axis=1), None), whole.max(axis=1)

    def sample(
        self, parameters: Parameters, lanes: Ints, rng: np.random.Generator
    ) -> tuple[dict[Parent, Ints], Floats]:
        """Every discrete variable drawn from its posterior, and each sequence's log-likelihood."""
        run, own = self.filter(parameters), (lanes, np.arange(len(lanes)))
        totals, final = self.conclude(parameters, run)
        path = self._trace(parameters, run.states, lanes, draw(final[own], rng), rng)
        return self.layer.choose(run.tiles, lanes.repeat(np.diff(self.bounds)), path, rng), totals[
            own
        ]

    def _trace(
        self,
        parameters: Parameters,
        states: Floats,
        lanes: Ints,
        last: Ints,
        rng: np.random.Generator | None,
    ) -> dict[Parent, Ints]:
        plan, weights = self.chain.plan, parameters.at(self.chain.edges)
        if not plan.state:
            return {}
        path = trace_back(*self.chain.wiring, *weights, self.bounds, states, lanes, last, rng)
        each = np.unravel_index(path, plan.state_shape) if len(plan.state) > 1 else [path]
        return dict(zip(plan.state, each, strict=True))
