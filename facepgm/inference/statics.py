"""The static variables, solved from what each chain sends them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.simd import WIDTH
from facepgm.graph.variables import Parent
from facepgm.inference.layer import Layer, Statistics
from facepgm.inference.layout import Chain
from facepgm.inference.parameters import Parameters

Places = Ints | slice | int


class Statics:
    """The static variables, solved. A column of the layer is a sequence or, for filtering, a frame.

    `scores` gives, for chains and some of the columns, log-likelihoods (lanes, columns).
    """

    def __init__(
        self,
        layer: Layer,
        parameters: Parameters,
        scores: Iterable[tuple[Chain, Places, Floats]],
        best: bool = False,
    ) -> None:
        self._layer, self._parameters = layer, parameters
        self._tiles = layer.fill(parameters)
        for first, last in layer.layout.incoming:
            self._tiles[:, first:last] = 0
        for chain, columns, logs in scores:
            self._tiles[self._index(chain, columns)] = logs
        peaks = layer.eliminate(parameters, self._tiles, best=best)
        self.log_likelihoods: Floats = peaks[0, : layer.width]

    def statistics(self) -> Statistics:
        return self._layer.statistics(self._parameters, self._certain())

    def marginals(self) -> dict[str, Floats]:
        """(columns, states) for each static discrete variable that is not known."""
        self._layer.distribute(self._certain())
        return self._layer.marginals(self._tiles)

    def lane_posteriors(self, chain: Chain, columns: Places) -> Floats:
        """(lanes, columns), after `statistics` or `marginals`."""
        posteriors: Floats = self._tiles[self._index(chain, columns)]
        return posteriors

    def choose(self, rng: np.random.Generator | None) -> dict[str, Ints]:
        """Each column's states: drawn or, if solved with `best`, the best."""
        layer = self._layer
        chosen: dict[Parent, Ints] = layer.choose(
            self._tiles, np.zeros(layer.width, np.intp), {}, rng
        )
        return {axis.name: states for axis, states in chosen.items()}

    def _certain(self) -> Floats:
        """The tiles, with a posterior of 1 for the single state that is kept, and 0 for padding."""
        kept = self._tiles[:, self._layer.layout.kept.start]
        kept[...] = 1
        kept[-1, self._layer.width % WIDTH or WIDTH :] = 0
        return self._tiles

    def _index(self, chain: Chain, columns: Places) -> tuple[Any, Ints, Any]:
        if isinstance(columns, slice):
            columns = np.arange(columns.start, columns.stop)
        first, _ = self._layer.layout.incoming[chain.place]
        rows = chain.rows if isinstance(columns, int) else chain.rows[:, None]
        return columns // WIDTH, first + rows, columns % WIDTH


class NoStatics:
    """As `Statics`, where there is nothing to solve: every chain has one lane."""

    def __init__(self, layer: Layer) -> None:
        self._cells = layer.layout.cells
        self.log_likelihoods: Floats = np.zeros(layer.width)

    def statistics(self) -> Statistics:
        return Statistics(np.zeros(self._cells.count))

    def marginals(self) -> dict[str, Floats]:
        return {}

    def lane_posteriors(self, chain: Chain, columns: Places) -> Floats:
        return np.ones((1, 1))

    def choose(self, rng: np.random.Generator | None) -> dict[str, Ints]:
        return {}
