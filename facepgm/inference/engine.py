"""Answers every question about a batch.

Each chain sends the static variables its likelihood in every lane; they are solved by variable
elimination, and send back each lane's posterior.
"""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.threads import in_parallel
from facepgm.errors import DataError, SequenceError
from facepgm.graph.variables import Discrete
from facepgm.inference.batch import Batch
from facepgm.inference.block import MAX_NUMBERS, Part, partition
from facepgm.inference.layer import Layer, Statistics
from facepgm.inference.layout import Chain, Chains
from facepgm.inference.parameters import CellMap, Parameters
from facepgm.inference.plan import Plan, observed_in
from facepgm.inference.statics import NoStatics, Places, Statics

PARTS_AT_ONCE = 32
IMPOSSIBLE = (
    "the model gives it probability 0; look for a label or a move that a table forbids, or for too "
    "few frames to reach a required last state"
)


class Engine:
    def __init__(self, cells: CellMap, batch: Batch, marginals: bool = False) -> None:
        """`marginals` prepares for `smoothed`, `filtered` and drawn `paths`."""
        observed = observed_in(cells.network, batch, marginals)
        if observed not in cells.plans:
            cells.plans[observed] = Chains(Plan(cells, observed))
        chains = cells.plans[observed]
        self.plan, self.batch, self._layout = chains.plan, batch, chains.statics
        self.parts = partition(chains, batch)
        self._statics = self._static_layer(np.arange(len(batch)))
        # A part with one lane adds a constant, which cannot move the static variables.
        self._certain = [part for part in self.parts if part.block.chain.lane_count == 1]
        self._uncertain = [part for part in self.parts if part.block.chain.lane_count > 1]

    def log_likelihoods(self, parameters: Parameters, best: bool = False) -> Floats:
        """(sequences,), summed over every path or of the best one."""
        totals = _scores(self._certain, parameters, best)
        return self._added(self._solved(parameters, best).log_likelihoods, totals)

    def statistics(self, parameters: Parameters) -> tuple[Floats, Statistics]:
        """The E-step: log-likelihoods (sequences,), and statistics."""
        statics = self._solved(parameters)
        total = statics.statistics()

        def visit(part: Part) -> tuple[Floats, Statistics]:
            run = part.block.filter(parameters, for_backward=True)
            totals, final = part.block.conclude(parameters, run)
            if part.block.chain.lane_count > 1:
                final *= statics.lane_posteriors(part.block.chain, part.sequences)[..., None]
            return totals, part.block.statistics(parameters, run, final)

        # Each part's statistics are as large as the model, so only a few are held at a time.
        totals = {}
        for begin in range(0, len(self.parts), PARTS_AT_ONCE):
            some = self.parts[begin : begin + PARTS_AT_ONCE]
            for part, (own, found) in zip(some, in_parallel(visit, some), strict=True):
                totals[part] = own
                total.add(found)
        return self._possible(parameters, statics.log_likelihoods, totals), total

    def smoothed(self, parameters: Parameters) -> dict[str, Floats]:
        """(frames, states) for each discrete variable, or (sequences, states) if it is static."""
        statics = self._solved(parameters)
        marginals = statics.marginals() | self._certainties(self._statics)

        def visit(part: Part) -> tuple[Floats, dict[str, Floats]]:
            run = part.block.filter(parameters, for_backward=True)
            totals, final = part.block.conclude(parameters, run)
            final *= statics.lane_posteriors(part.block.chain, part.sequences)[..., None]
            return totals, part.block.smoothed(run, final)

        return marginals | self._gathered(parameters, visit, statics.log_likelihoods)

    def static_marginals(self, parameters: Parameters) -> dict[str, Floats]:
        """The static part of `smoothed`, which takes one forward pass and no backward one."""
        statics = self._solved(parameters)
        self._possible(parameters, statics.log_likelihoods, _scores(self._certain, parameters))
        return statics.marginals() | self._certainties(self._statics)

    def filtered(self, parameters: Parameters, means: Collection[str] = ()) -> dict[str, Floats]:
        """(frames, states) for each discrete variable, and (frames, d) for those in `means`."""

        def so_far(part: Part) -> tuple[Chain, Places, Floats]:
            steps = part.block.filter(parameters).frame_log_likelihoods
            pieces = np.split(steps, part.block.bounds[1:-1], axis=1)
            return part.block.chain, part.frames, np.hstack([each.cumsum(1) for each in pieces])

        layer = self._static_layer(np.repeat(np.arange(len(self.batch)), self.batch.lengths))
        statics = Statics(layer, parameters, in_parallel(so_far, self._uncertain))
        marginals = statics.marginals() | self._certainties(layer)

        def visit(part: Part) -> tuple[Floats, dict[str, Floats]]:
            run = part.block.filter(parameters)
            totals, _ = part.block.conclude(parameters, run, end=False)
            lanes = statics.lane_posteriors(part.block.chain, part.frames)
            return totals, part.block.filtered(parameters, run, lanes, means)

        whole = statics.log_likelihoods[self.batch.bounds[1:] - 1]
        return marginals | self._gathered(parameters, visit, whole)

    def paths(
        self, parameters: Parameters, rng: np.random.Generator | None, chainless: bool = False
    ) -> dict[str, Ints]:
        """The best states of static and chain variables; with `rng`, a draw of every state.

        chainless: the network has no chain, and per-frame variables get their best states too.
        """
        statics = self._solved(parameters, best=rng is None)
        chosen = statics.choose(rng) | {n: self.batch.columns[n] for n in self.plan.statics.known}
        streams = dict(zip(self.parts, rng.spawn(len(self.parts)), strict=True)) if rng else {}

        def visit(part: Part) -> tuple[Floats, dict[str, Ints]]:
            lanes = np.zeros(len(part.sequences), np.intp)
            for name in part.block.chain.hidden:
                lanes = lanes * self.plan.statics.sizes[name] + chosen[name][part.sequences]
            if rng is None:
                path, totals = part.block.decode(parameters, lanes)
                if chainless:
                    path = part.block.modes(parameters, lanes)
            else:
                path, totals = part.block.sample(parameters, lanes, streams[part])
            return totals[None], {axis.name: each for axis, each in path.items() if not axis.lagged}

        return chosen | self._gathered(parameters, visit, statics.log_likelihoods)

    def _certainties(self, statics: Layer) -> dict[str, Floats]:
        """The marginals of the variables that are observed throughout."""
        columns, plan = self.batch.columns | statics.columns, self.plan.statics
        found = {name: np.zeros((len(columns[name]), plan.sizes[name])) for name in plan.known}
        for name, marginal in found.items():
            marginal[np.arange(len(marginal)), columns[name]] = 1
        return found

    def _static_layer(self, sequences: Ints) -> Layer:
        network, width = self.plan.cells.network, self.plan.statics.width
        if width * len(sequences) > MAX_NUMBERS:
            raise DataError(
                f"{len(sequences):,} sequences or frames of {width:,} joint static states are "
                f"past the limit of {MAX_NUMBERS:,} in all; pass fewer at a time"
            )
        columns = self.batch.columns.items()
        static = {name: column[sequences] for name, column in columns if network[name].static}
        firsts = self.batch.bounds[sequences]
        static |= {e.name: self.batch.inputs[e.name][firsts] for e in network.inputs if e.static}
        return Layer(self._layout, static, len(sequences))

    def _solved(self, parameters: Parameters, best: bool = False) -> Statics | NoStatics:
        if not self.plan.statics.factors:
            return NoStatics(self._statics)
        scores = _scores(self._uncertain, parameters, best).items()
        lanes = ((part.block.chain, part.sequences, logs) for part, logs in scores)
        return Statics(self._statics, parameters, lanes, best)

    def _gathered(
        self,
        parameters: Parameters,
        work: Callable[[Part], tuple[Floats, Any]],
        static_scores: Floats,
    ) -> dict[str, Any]:
        """The parts' results by variable, for the whole batch."""
        results = dict(zip(self.parts, in_parallel(work, self.parts), strict=True))
        self._possible(parameters, static_scores, {part: r[0] for part, r in results.items()})
        whole: dict[str, Any] = {}
        frames = self.batch.bounds[-1]
        for part, (_, arrays) in results.items():
            for name, array in arrays.items():
                if len(array) == frames:
                    whole[name] = array
                    continue
                if name not in whole:
                    whole[name] = np.empty((frames, *array.shape[1:]), array.dtype)
                whole[name][part.frames] = array
        return whole

    def _possible(
        self, parameters: Parameters, static_scores: Floats, totals: dict[Part, Floats]
    ) -> Floats:
        """The log-likelihoods; a sequence that is ruled out is refused."""
        scores = self._added(static_scores, totals)
        if scores.min() == -math.inf:
            index = int(scores.argmin())
            raise SequenceError(index, self._unseen(parameters, index) or IMPOSSIBLE)
        return scores

    def _unseen(self, parameters: Parameters, index: int) -> str | None:
        """The first state in a sequence that its table never gives, as a message."""
        cells, begin, end = parameters.cells, *self.batch.bounds[index : index + 2]
        for variable in cells.network.variables:
            if isinstance(variable, Discrete) and variable.name in self.batch.columns:
                table = cells.tables[variable.name]
                chances = parameters.values[table.probabilities] + parameters.values[table.start]
                never = np.flatnonzero(~chances.reshape(-1, variable.size).any(axis=0))
                own = slice(index, index + 1) if variable.static else slice(begin, end)
                codes = self.batch.columns[variable.name][own]
                for frame in np.flatnonzero(np.isin(codes, never)):
                    state = variable.states[codes[frame]]
                    where = "" if variable.static else f" at frame {frame}"
                    return (
                        f"{variable.name!r}{where} is {state!r}, which the model gives probability "
                        "0; if training never saw it, declare the variable with pseudo_count=0.5"
                    )
        return None

    def _added(self, scores: Floats, totals: dict[Part, Floats]) -> Floats:
        for part in self._certain:
            scores[part.sequences] += totals[part][0]
        return scores


def _scores(parts: list[Part], parameters: Parameters, best: bool = False) -> dict[Part, Floats]:
    """Each part's log-likelihoods, (lanes, sequences)."""

    def score(part: Part) -> Floats:
        if best:
            return np.asarray(part.block.best(parameters)[1].max(axis=2))
        return part.block.conclude(parameters, part.block.filter(parameters))[0]

    return dict(zip(parts, in_parallel(score, parts), strict=True))
