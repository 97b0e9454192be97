"""Learning which chains follow the past of which others.

Paths drawn from the posterior suggest edges, as in Friedman's structural EM. They understate what
an edge between hidden chains is worth, so each change is judged by training it: on BIC, with the
exact likelihood.
"""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.special import xlogy

from facepgm.arrays import Floats
from facepgm.distributions.table import Table
from facepgm.errors import ModelError
from facepgm.graph.network import Network
from facepgm.graph.variables import Discrete, Parent
from facepgm.inference.batch import ClipValues, pack
from facepgm.inference.engine import Engine
from facepgm.inference.model import Model
from facepgm.inference.parameters import Parameters
from facepgm.inference.sampling import generator
from facepgm.learning.em import Fit, train

# From a variable in the frame before, to one in this frame.
Link: TypeAlias = tuple[str, str]

_DRAWS = 4
# An edge is tried if the drawn paths show this share of its price.
_PROMISING = 0.2
# A trial ends after this many updates, or once one gains this share of its edges' price.
_TRIAL_STEPS, _SETTLED = 30, 0.02


@dataclass(frozen=True)
class StructureFit(Fit):
    """A `Fit` whose lagged edges were learned. A notebook shows its drawing.

    chains:    the variables among which edges were sought
    strengths: for each edge (from, to), the nats a frame that the likelihood loses without it
    """

    chains: tuple[str, ...] = ()
    strengths: Mapping[Link, float] = field(default_factory=dict)

    def draw(self, path: str | os.PathLike[str] | None = None) -> Any:
        """Draw the edges with their strengths; `path` is an .svg, .png or .dot file to write."""
        from facepgm.report.drawing import draw_couplings

        return draw_couplings(self.chains, self.strengths, path)

    def _repr_svg_(self) -> str:
        return str(self.draw()._repr_svg_())


def learn_structure(
    start: Network | Model, clips: Iterable[ClipValues], **settings: Any
) -> StructureFit:
    """Fit a network with the lagged edges that the clips support, among hidden or observed chains.

    A chain is a per-frame discrete variable with a lagged parent or child, or with no parent in its
    frame. Declared edges between chains must earn their place too; a declared own past stays. A
    table that is frozen, shared or stationary keeps its parents.

    start:    a network, or a model to go on from
    clips:    dicts of data by variable, as `Model` describes
    settings: those of `train`, for the first fit and the last
    """
    if not isinstance(start, Network | Model):
        raise ModelError(f"learn_structure takes a Network or a Model, not {type(start).__name__}")
    network = start.network if isinstance(start, Model) else start
    network.check()
    # Edges change no column, so one packing serves every trial.
    batch: Any = pack(network, clips)
    if settings.get("moments_from") is not None:
        settings["moments_from"] = pack(network, settings["moments_from"])
    fit = train(start, batch, **settings)
    chains = _chains(fit.model.network)
    search = _Search(fit.model, batch, chains, settings)
    model, strengths = search.run()
    if model is not fit.model:
        fit = train(model, batch, **settings | {"init": None, "restarts": None})
    fit = replace(fit, notes=(*fit.notes, *dict.fromkeys(search.notes)))
    names = tuple(each.name for each in chains)
    return StructureFit(**vars(fit), chains=names, strengths=strengths)


def _chains(network: Network) -> list[Discrete]:
    framewise = [e for e in network.variables if isinstance(e, Discrete) and not e.static]
    followed = {parent.name for each in framewise for parent in each.parents if parent.lagged}
    chains = [
        each
        for each in framewise
        if each.has_lag or each.name in followed or all(network[n].static for n, _ in each.parents)
    ]
    if not chains:
        raise ModelError(
            f"{network.name!r} has no per-frame discrete variable to take lagged edges"
        )
    return chains


class _Scored(NamedTuple):
    model: Model
    likelihood: float
    score: float  # the likelihood, less the price of the tables


class _Search:
    """Adds edges while any pays for itself, then drops any that no longer does."""

    def __init__(
        self,
        model: Model,
        batch: Any,
        chains: Sequence[Discrete],
        settings: Mapping[str, Any],
    ) -> None:
        network = model.network
        self._batch = batch
        self._reference, self._rng = (
            settings.get("moments_from"),
            generator(settings.get("seed", 0)),
        )
        self._frames = int(self._batch.bounds[-1])
        self._price = math.log(max(self._frames, 2)) / 2
        shared = {each.same_as for each in network.variables}
        self._links = [
            (source.name, target.name)
            for target in chains
            if not (target.frozen or target.stationary or target.same_as or target.name in shared)
            for source in chains
            if source is not target or Parent(target.name, lagged=True) not in target.parents
        ]
        self._best = self._scored(model)
        self.notes: list[str] = []

    def run(self) -> tuple[Model, dict[Link, float]]:
        """Every step raises the score, so it ends."""
        # What training would have gained anyway must not be credited to the first edge.
        self._accepts(self._trial([]))
        while True:
            if any(self._accepts(self._trial(links)) for links in self._additions()):
                continue
            best, present = self._best, filter(self._has, self._links)
            without = {link: found for link in present if (found := self._trial([link]))}
            if not self._accepts(max(without.values(), key=lambda e: e.score, default=None)):
                losses = {link: best.likelihood - each.likelihood for link, each in without.items()}
                return best.model, {link: loss / self._frames for link, loss in losses.items()}

    def _has(self, link: Link) -> bool:
        return Parent(link[0], lagged=True) in self._best.model.network[link[1]].parents

    def _accepts(self, trial: _Scored | None) -> bool:
        if trial is not None and trial.score > self._best.score:
            self._best = trial
        return self._best is trial

    def _scored(self, model: Model) -> _Scored:
        likelihood = float(model.log_likelihood(self._batch).sum())
        return _Scored(model, likelihood, likelihood - self._price * model.cells.free_parameters)

    def _trial(self, links: Sequence[Link]) -> _Scored | None:
        """The best model with these edges added or dropped, trained on."""
        model = self._best.model
        try:
            for link in links:
                model = toggled(model, *link)
            added = abs(model.cells.free_parameters - self._best.model.cells.free_parameters)
            tolerance = _SETTLED * self._price * max(added, 1) / self._frames
            effort = {"iterations": _TRIAL_STEPS, "tolerance": tolerance}
            fit = train(model, self._batch, moments_from=self._reference, **effort)  # type: ignore[arg-type]
        except ModelError as error:
            self.notes.append(f"an edge could not be tried: {error}")
            return None
        return self._scored(fit.model)

    def _additions(self) -> Iterator[list[Link]]:
        """Each chain's best edge, if the paths alone pay for it; then promising ones singly."""
        model = self._best.model
        engine = Engine(model.cells, self._batch, marginals=True)
        parameters = Parameters.of(model.cells, model.parameters)
        draws = [engine.paths(parameters, self._rng) for _ in range(_DRAWS)]
        shares = {}
        for link in self._links:
            with suppress(ModelError):
                if not self._has(link):
                    shares[link] = self._paid_share(model.network, link, draws)
        ranked = sorted(shares, key=shares.__getitem__, reverse=True)
        paid = {link[1]: link for link in reversed(ranked) if shares[link] > 1}
        if len(paid) > 1:
            yield list(paid.values())
        yield from ([link] for link in ranked if shares[link] > _PROMISING)

    def _paid_share(
        self, network: Network, link: Link, draws: Sequence[Mapping[str, Any]]
    ) -> float:
        """What an edge gains on the drawn paths, as a share of its price."""
        old = network[link[1]]
        new = replace(old, parents=(*old.parents, Parent(link[0], lagged=True)))
        wider = network.with_variables(new)
        wider.check()
        shape = wider.shape(new.name)
        counts = np.zeros(math.prod(shape))
        for states in draws:
            index = (*self._batch.parent_states(network, new, states), states[new.name])
            cells = np.delete(np.ravel_multi_index(index, shape), self._batch.bounds[:-1])
            counts += np.bincount(cells, minlength=len(counts)) / len(draws)
        table = counts.reshape(shape)
        # Only moves that occur are counted, so that forbidden ones cost nothing.
        free = np.maximum(table.any(axis=-2).sum(axis=-1) - 1, 0).sum() * (shape[-2] - 1)
        gain = fit_of(table) - fit_of(table.sum(axis=-2))
        return float(gain / (self._price * max(free, 1)))


def fit_of(counts: Floats) -> float:
    """The log-likelihood of (*parents, states) counts under their own shares."""
    totals = counts.sum(axis=-1)
    return float(xlogy(counts, counts).sum() - xlogy(totals, totals).sum())


def toggled(model: Model, source: str, target: str) -> Model:
    """With the edge, whose rows start alike; or, if it is there, with their mean in its place."""
    network, edge = model.network, Parent(source, lagged=True)
    old = network[target]
    assert isinstance(old, Discrete)
    dropped = edge in old.parents
    parents = tuple(p for p in old.parents if p != edge) if dropped else (*old.parents, edge)
    axis, size = (old.parents if dropped else parents).index(edge), network.shape(source)[-1]

    def along(part: Any) -> Any:
        if part is None:
            return None
        return part.mean(axis) if dropped else np.expand_dims(part, axis).repeat(size, axis)

    def changed(table: Table) -> Table:
        first = table.probabilities if table.start is None else table.start
        start = first if any(parent.lagged for parent in parents) else None
        return Table(along(table.probabilities), start, along(table.end), along(table.coefficients))

    tied = tuple(parents.index(old.parents[i]) for i in old.tied_axes if old.parents[i] != edge)
    initial = old.initial and changed(old.initial)
    new = replace(old, parents=parents, tied_axes=tied, initial=initial)
    return Model(network.with_variables(new), model.parameters | {target: changed(model[target])})
