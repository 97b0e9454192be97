"""The nodes of a network, and the topologies that limit a chain's moves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from facepgm.arrays import Bools, fixed_array
from facepgm.distributions.protocol import Family
from facepgm.distributions.table import Table
from facepgm.errors import ModelError, check_choice, check_count, suggestion

End = Literal["any", "last", "learned"]


@dataclass(frozen=True, eq=False)
class Topology:
    """Made by `left_to_right`, `ergodic`, `cyclic` or `allowed`.

    `end` is "any", "last" (a sequence must end in the last state) or "learned" (each state has
    an exit probability).
    """

    kind: Literal["left-to-right", "ergodic", "cyclic", "allowed"]
    end: End = "any"
    skip: int = 0
    mask: Bools | None = None
    start: Bools | None = None
    stationary: bool = False

    def __post_init__(self) -> None:
        check_choice("end", self.end, get_args(End))
        check_count("skip", self.skip, least=0)

    def transitions(self, size: int) -> Bools:
        """(from, to)."""
        if self.mask is not None:
            return self.mask
        ahead = np.arange(size) - np.arange(size)[:, None]
        if self.kind == "cyclic":
            ahead %= size
        return ((ahead >= 0) & (ahead <= self.skip + 1)) | (self.kind == "ergodic")

    def starts(self, size: int) -> Bools:
        """The states in which a sequence may begin."""
        if self.start is not None:
            return self.start
        return np.arange(size) < (1 if self.kind == "left-to-right" else size)


def left_to_right(skip: int = 0, end: End = "any") -> Topology:
    """Begin in the first state; then stay, or move on.

    skip: how many states a move may jump over
    end:  a sequence ends in "any" state, in the "last", or by "learned" exit probabilities
    """
    return Topology("left-to-right", end, skip)


def ergodic(end: End = "any", start: Literal["learned", "stationary"] = "learned") -> Topology:
    """Any state may begin, and may follow any other.

    end:   a sequence ends in "any" state, in the "last", or by "learned" exit probabilities
    start: "stationary" makes the first frame follow the chain's long-run shares, in training too
    """
    check_choice("start", start, ("learned", "stationary"))
    return Topology("ergodic", end, stationary=start == "stationary")


def cyclic(skip: int = 0, end: End = "any") -> Topology:
    """Left to right, with the first state after the last; any state may begin.

    skip: how many states a move may jump over
    end:  a sequence ends in "any" state, in the "last", or by "learned" exit probabilities
    """
    return Topology("cyclic", end, skip)


def allowed(mask: ArrayLike, start: ArrayLike | None = None, end: End = "any") -> Topology:
    """Only the moves that you mark.

    mask:  (from, to), true where a move is allowed
    start: (states,), true where a sequence may begin; by default anywhere
    end:   a sequence ends in "any" state, in the "last", or by "learned" exit probabilities
    """
    moves = fixed_array(mask, "a topology's mask") != 0
    if moves.ndim != 2 or moves.shape[0] != moves.shape[1] or not moves.any(axis=1).all():
        raise ModelError("a topology's mask must be square and allow a move from every state")
    first = np.ones(len(moves), dtype=bool) if start is None else np.array(start, dtype=bool)
    if first.shape != (len(moves),) or not first.any():
        raise ModelError(f"a topology's start must mark at least one of {len(moves)} states")
    return Topology("allowed", end, mask=moves, start=first)


class Parent(NamedTuple):
    """A variable in this slice or, if `lagged`, in the one before."""

    name: str
    lagged: bool = False


@dataclass(frozen=True, eq=False)
class Input:
    """Numbers that are always given, and never modelled."""

    name: str
    dimension: int
    static: bool = False


@dataclass(frozen=True, eq=False)
class Discrete:
    """`inputs` are named apart from `parents`, since they index no parameter."""

    name: str
    size: int
    labels: tuple[Any, ...] | None = None
    parents: tuple[Parent, ...] = ()
    static: bool = False
    topology: Topology | None = None
    initial: Table | None = None
    frozen: bool = False
    tied_axes: tuple[int, ...] = ()
    pseudo_count: float = 0.0
    same_as: str | None = None
    inputs: tuple[str, ...] = ()

    @property
    def axes(self) -> tuple[Parent, ...]:
        """The parents that index the parameters."""
        return self.parents

    @property
    def states(self) -> Sequence[Any]:
        """Their names or, without any, their numbers."""
        return self.labels or range(self.size)

    def index(self, state: str | int) -> int:
        """The place of a state. Where states are named by text, a number is that place already."""
        names = list(map(str, self.states))
        if isinstance(self.states[0], str) and state in range(self.size):
            return int(state)
        if str(state) in names:
            return names.index(str(state))
        raise ModelError(f"{self.name!r} has no state {state!r}; {suggestion(state, names)}")

    @property
    def has_lag(self) -> bool:
        return any(parent.lagged for parent in self.parents)

    @property
    def end(self) -> str:
        return self.topology.end if self.topology else "any"

    @property
    def stationary(self) -> bool:
        return bool(self.topology and self.topology.stationary)


@dataclass(frozen=True, eq=False)
class Continuous:
    """A vector of numbers. All that depends on its kind is asked of its `family`."""

    name: str
    dimension: int
    family: Family
    parents: tuple[Parent, ...] = ()
    static: bool = False
    initial: Any = None
    frozen: bool = False
    weight: float = 1.0
    same_as: str | None = None
    inputs: tuple[str, ...] = ()

    @property
    def axes(self) -> tuple[Parent, ...]:
        """The parents that index the parameters: all but the node's own past."""
        return tuple(parent for parent in self.parents if not parent.lagged)

    @property
    def order(self) -> int:
        """How many earlier frames the mean depends on."""
        return self.family.order


Variable: TypeAlias = Discrete | Continuous
Reference: TypeAlias = Discrete | Continuous | Input | Parent | str


def previous(variable: Variable | Input | str) -> Parent:
    """The variable in the frame before.

    variable: itself or its name; by name, it may be one that is declared later
    """
    return Parent(str(getattr(variable, "name", variable)), lagged=True)
