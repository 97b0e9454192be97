"""The nodes of a network."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from facepgm.distributions.gaussian import Gaussian, GaussianOptions
from facepgm.distributions.protocol import Distribution
from facepgm.distributions.table import Table
from facepgm.graph.topologies import Topology


class Parent(NamedTuple):
    """A variable in this slice or, if `lagged`, in the one before."""

    name: str
    lagged: bool = False


@dataclass(frozen=True, eq=False)
class Discrete:
    name: str
    size: int
    labels: tuple[str, ...] | None = None
    parents: tuple[Parent, ...] = ()
    static: bool = False
    topology: Topology | None = None
    initial: Table | None = None
    frozen: bool = False
    tied_axes: tuple[int, ...] = ()
    pseudo_count: float = 0.0
    same_as: str | None = None

    @property
    def axes(self) -> tuple[Parent, ...]:
        """The parents that index the parameters."""
        return self.parents

    @property
    def has_lag(self) -> bool:
        return any(parent.lagged for parent in self.parents)

    @property
    def end(self) -> str:
        return self.topology.end if self.topology else "any"


@dataclass(frozen=True, eq=False)
class Continuous:
    """A Gaussian node or, where `gaussian` is None, a user's own distribution."""

    name: str
    dimension: int
    parents: tuple[Parent, ...] = ()
    static: bool = False
    gaussian: GaussianOptions | None = None
    initial: Gaussian | Distribution | None = None
    frozen: bool = False
    weight: float = 1.0
    same_as: str | None = None

    @property
    def axes(self) -> tuple[Parent, ...]:
        """The parents that index the parameters: all but the node's own past."""
        return tuple(parent for parent in self.parents if not parent.lagged)

    @property
    def order(self) -> int:
        """How many earlier frames the mean depends on."""
        return self.gaussian.order if self.gaussian else 0


Variable: TypeAlias = Discrete | Continuous
Reference: TypeAlias = Discrete | Continuous | Parent | str


def previous(variable: Variable | str) -> Parent:
    """The variable in the frame before. By name, it may be one that is declared later."""
    return Parent(str(getattr(variable, "name", variable)), lagged=True)
