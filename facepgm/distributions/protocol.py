"""What the engine asks of a continuous node."""

from typing import Any, Protocol, Self, runtime_checkable

from facepgm.arrays import Floats, Ints
from facepgm.distributions.tiles import Span

# A parent configuration with less posterior mass than this keeps its parameters.
UNUSED_MASS = 1e-10


@runtime_checkable
class Distribution(Protocol):
    """A user's own distribution, for `Network.custom`. Frames with a NaN never reach it.

    Make it a frozen dataclass of arrays and it can be saved. It may also have:
    sample(parents, rng): (frames, dimension), from an index array for each parent
    prepare(values):      (frames, any), worked out once; the other methods get it as `values`
    log_prior():          what a prior in `updated` adds to the objective
    partial = True:       it is also given frames in which only some values are NaN
    """

    def log_density(self, values: Floats) -> Floats:
        """(frames, dimension) -> (frames, *parent sizes)."""

    def statistics(self, values: Floats, weights: Floats) -> Floats:
        """An array that adds up over frames; weights (frames, *parent sizes) are posteriors."""

    def updated(self, statistics: Floats) -> Self:
        """A new distribution that fits the summed statistics."""


class Emission(Protocol):
    """A distribution as the engine runs it: on packed frames, for chosen rows.

    A row is one configuration of the parents, in C order.
    """

    @property
    def distribution(self) -> Any:
        """The parameters as users see them."""

    def prepare(self, values: Floats) -> Any:
        """(frames, width) in the form that the other methods take; it holds for every update."""

    def log_density(self, prepared: Any, rows: Ints, out: Span) -> None:
        """Write the log-densities of these rows."""

    def statistics(self, prepared: Any, rows: Ints, weights: Span) -> Floats:
        """Additive statistics of all rows, from the posteriors of these."""

    def mass(self, statistics: Floats) -> Floats | None:
        """(*parent sizes): the posterior mass behind each row, if the statistics tell."""

    def updated(self, statistics: Floats) -> "Emission":
        """The emission after one M-step."""

    def log_prior(self) -> float:
        """Up to a constant."""
