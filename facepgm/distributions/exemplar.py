"""States that are linear systems, each known by one Hankel matrix."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from facepgm.arrays import Floats, fixed_array
from facepgm.distributions.protocol import UNUSED_MASS
from facepgm.errors import ModelError
from facepgm.hankel.dissimilarity import dissimilarities
from facepgm.hankel.stacks import Stack

# An exemplar is at distance 0 from the window it was taken from. A state left with that window
# alone would raise its rate, and the likelihood, without end.
HIGHEST_RATE = 100.0


@dataclass(frozen=True, eq=False, init=False)
class HankelExemplar:
    """Scores a window λ·exp(−λ·d), by its dissimilarity d from the exemplar of the parents' state.

    A value is a flattened Hankel matrix with the same rows, as `Stack.observations` gives it.

    exemplars:    (*parents, rows, columns), or a `Stack` for one parent; never learned
    rates:        λ, (*parents,) or one for all; learned
    tied:         learn one rate for all
    highest_rate: no rate is learned past this
    """

    exemplars: Floats
    rates: Floats
    tied: bool
    highest_rate: float

    frozen_parts = ("exemplars", "highest_rate")

    def __init__(
        self,
        exemplars: ArrayLike | Stack,
        rates: ArrayLike = 10.0,
        tied: bool = False,
        highest_rate: float = HIGHEST_RATE,
    ) -> None:
        given = exemplars.array() if isinstance(exemplars, Stack) else exemplars
        matrices = fixed_array(given, "Hankel exemplars")
        if matrices.ndim < 3:
            raise ModelError(
                f"Hankel exemplars have shape (*parent sizes, rows, columns), not {matrices.shape}"
            )
        states = matrices.shape[:-2]
        if np.ndim(rates) and np.shape(rates) != states:
            raise ModelError(f"Hankel rates have shape {np.shape(rates)}, not {states}")
        checked = fixed_array(np.broadcast_to(rates, states), "Hankel rates")
        if not 0 < checked.min() <= checked.max() <= highest_rate < np.inf:
            raise ModelError(f"Hankel rates must be above 0 and at most {highest_rate=:g}")
        if tied and np.ptp(checked):
            raise ModelError("Hankel rates differ, though they are tied")
        vars(self).update(
            exemplars=matrices, rates=checked, tied=bool(tied), highest_rate=float(highest_rate)
        )

    @property
    def dimension(self) -> int:
        """The numbers in a flattened matrix of the exemplars' shape."""
        return int(self.exemplars.shape[-2] * self.exemplars.shape[-1])

    @property
    def free_parameters(self) -> int:
        return 1 if self.tied else self.rates.size

    def prepare(self, values: Floats) -> Floats:
        """(frames, rows · columns) -> (frames, *parent sizes) dissimilarities."""
        rows, columns = self.exemplars.shape[-2:]
        if values.shape[1] % rows:
            raise ModelError(f"{values.shape[1]} values are no Hankel matrix of {rows} rows")
        windows = values.reshape(len(values), rows, -1)
        table = dissimilarities(windows, self.exemplars.reshape(-1, rows, columns))
        return table.reshape(-1, *self.rates.shape)

    def log_density(self, distances: Floats) -> Floats:
        return np.asarray(np.log(self.rates) - self.rates * distances)

    def statistics(self, distances: Floats, weights: Floats) -> Floats:
        return np.array([weights.sum(axis=0), (weights * distances).sum(axis=0)])

    def updated(self, statistics: Floats) -> "HankelExemplar":
        """λ = Σγ / Σγd, capped; an unused state keeps its rate."""
        mass, distance = statistics.reshape(2, -1).sum(axis=1) if self.tied else statistics
        best = mass / np.maximum(distance, np.maximum(mass, UNUSED_MASS) / self.highest_rate)
        rates = np.where(mass > UNUSED_MASS, np.minimum(best, self.highest_rate), self.rates)
        return HankelExemplar(self.exemplars, rates, self.tied, self.highest_rate)
