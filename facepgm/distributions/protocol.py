"""The one protocol through which every part of facepgm reaches a continuous variable.

A `Family` is what a variable is declared with, and an `Emission` its values as the engine runs
them. A row is one configuration of the discrete parents, in C order. For a new family, subclass
`plain.PlainFamily` or, for an exponential family, the faster `linear.LinearFamily` in one file, and
add one line to `storage/names.py`.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import fields
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.compute.tiles import Span
from facepgm.distributions.moments import Moments
from facepgm.errors import ModelError

# A parent configuration with less posterior mass than this keeps its parameters.
UNUSED_MASS = 1e-10


class Emission(Protocol):
    """A distribution as the engine runs it: on packed frames, for chosen rows."""

    @property
    def distribution(self) -> Any:
        """The parameters as users see them."""

    def prepare(self, values: Floats) -> Any:
        """(frames, [lags, inputs, x]) as the other methods take it; it holds for every update."""

    def log_density(self, prepared: Any, rows: Ints, out: Span) -> None:
        """Write the log-densities of these rows."""

    def statistics(self, prepared: Any, rows: Ints, weights: Span) -> Any:
        """Additive statistics of all rows, from the posteriors of these."""

    def mass(self, statistics: Any) -> Floats | None:
        """(*parent sizes): the posterior mass behind each row, if the statistics tell."""

    def updated(self, statistics: Any) -> "Emission":
        """The emission after one M-step."""

    def log_prior(self) -> float:
        """Up to a constant."""


class Node(NamedTuple):
    """A variable's name, its sizes (*parents, d), and the numbers in a frame of its inputs."""

    name: str
    shape: tuple[int, ...]
    inputs: int


class Family(ABC):
    """A kind of distribution, as a frozen dataclass of its options.

    A `ModelError` that a method raises is given the variable's name.
    """

    title: ClassVar[str]
    # A dataclass of arrays with the parents' axes first. Its first field is (*parents, d).
    parameters: ClassVar[type]
    # The fields that are the same along `tied_axes`.
    tied_parts: ClassVar[tuple[str, ...]] = ()
    takes_inputs: ClassVar[bool] = False
    # Whether one update reaches the best values for given weights.
    closed_form: ClassVar[bool] = True
    # Whether training needs the scale of its data.
    uses_moments: ClassVar[bool] = True
    # What `invalid` asks of the data, as the end of a message.
    expects: ClassVar[str] = ""

    tied_axes: tuple[int, ...] = ()
    order: int = 0  # the earlier frames that a value depends on
    variance_floor: float | None = None

    @property
    def caption(self) -> str:
        """What a drawing says under the variable's name."""
        return self.title

    @property
    def movable(self) -> bool:
        """Whether `started` and `parted` may choose where its states lie."""
        return True

    def check(self, initial: object) -> None:
        """Refuse options, or a kind of initial values, that cannot be."""
        floor = self.variance_floor
        if floor is not None and not (isinstance(floor, Real) and 1e-12 <= floor < math.inf):
            raise ModelError("variance_floor is a share of the data's variance, from 1e-12")
        if initial is not None and not isinstance(initial, self.parameters):
            wanted = self.parameters.__name__
            raise ModelError(f"initial must be a {wanted}, not {type(initial).__name__}")

    def check_values(self, distribution: Any, node: Node) -> None:
        """Refuse parameters that do not fit the variable."""
        if not isinstance(distribution, self.parameters):
            wanted, found = self.parameters.__name__, type(distribution).__name__
            raise ModelError(f"a {self.title} variable needs a {wanted}, not {found}")
        parts = self.named(distribution)
        name, first = next(iter(parts.items()))
        if first.shape != node.shape:
            raise ModelError(f"its {name} have shape {first.shape}, not {node.shape}")
        slopes = parts["coefficients"].shape[-1] if "coefficients" in parts else 0
        if slopes != self.order * node.shape[-1] + node.inputs:
            raise ModelError(
                f"it is declared with {self.order} lags and {node.inputs} inputs, which its "
                "coefficients do not match"
            )
        for name in parts.keys() & self.tied_parts:
            if any(np.ptp(parts[name], axis=axis).any() for axis in self.tied_axes):
                raise ModelError(f"its {name} differ where they are tied")

    def distinct(self, parents: tuple[int, ...]) -> tuple[Ints, Ints]:
        """The first of each set of tied rows, and every row's set."""
        rows = np.arange(math.prod(parents)).reshape(parents)
        firsts = rows.min(axis=self.tied_axes, keepdims=True)
        sets = np.broadcast_to(np.arange(firsts.size).reshape(firsts.shape), parents)
        return np.ravel(firsts), sets.flatten()

    def size(self, node: Node) -> int:
        """About how many numbers its parameters hold, known before any is made."""
        return math.prod(node.shape) * max(node.inputs, 1)

    def invalid(self, values: Floats) -> Bools | None:
        """Which of (frames, d) values no distribution of this family can give; never a NaN."""
        return None

    def features(self, values: Floats) -> Floats:
        """(frames, d) on a scale where distance tells states apart."""
        return values

    @abstractmethod
    def emission(self, distribution: Any, node: Node, moments: Moments | None) -> Emission:
        """Checked values, ready to run; `moments` are needed only to learn."""

    @abstractmethod
    def started(self, centres: Floats, moments: Moments, node: Node) -> Any:
        """Parameters with their means near `centres` (*parents, d), as wide as the data."""

    @abstractmethod
    def parted(self, distribution: Any, signs: Floats, size: int) -> Any:
        """With each row moved by about a deviation times `signs`, which broadcast to (*parents,).

        size: of the mixture that is split, so that each split can take another direction
        """

    @abstractmethod
    def means(self, distribution: Any, regressors: Floats) -> Floats:
        """(rows, d, frames or 1) expected values, given (frames, [lags, inputs])."""

    @abstractmethod
    def sample(
        self,
        distribution: Any,
        parents: tuple[Ints, ...],
        values: Floats,
        inputs: Floats,
        bounds: Ints,
        rng: np.random.Generator,
    ) -> Floats:
        """`values` (frames, d) with each NaN drawn, given the rest of its frame.

        parents: each one's states (frames,); without any, one array of zeros
        bounds:  of the sequences
        """

    def named(self, distribution: Any) -> dict[str, Floats]:
        """The parameters by name, each with the parents' axes first."""
        parts = {each.name: getattr(distribution, each.name) for each in fields(distribution)}
        return {name: part for name, part in parts.items() if part is not None}

    def frozen_parts(self, distribution: Any) -> tuple[str, ...]:
        """Those of `named` that training leaves alone."""
        return ()

    def shared_parts(self, distribution: Any) -> tuple[str, ...]:
        """Those of `named` that have no axes for the parents after all."""
        return ()

    def free_parameters(self, distribution: Any, node: Node) -> int:
        """How many numbers training chooses."""
        copies = math.prod(node.shape[axis] for axis in self.tied_axes)
        parts = self.named(distribution).items()
        return sum(part.size // (copies if name in self.tied_parts else 1) for name, part in parts)

    def floored(self, distribution: Any, moments: Moments) -> Bools:
        """(*parents, d): where a floor, and not the data, sets the spread."""
        return np.zeros(1, bool)

    def advice(self, values: Floats) -> str:
        """What to do about floored states, in view of (frames, d) training data."""
        return "they hold too few distinct values, so try fewer states or tie their spread"


def irregular_direction(d: int, size: int) -> Floats:
    """A fixed unit vector that follows no axis, and changes with a mixture's size."""
    direction = np.cos(2 * np.arange(d) + size * np.arange(d) ** 2 + 0.5)
    return np.asarray(direction / np.linalg.norm(direction))


def rows_of(parents: tuple[Ints, ...], shape: tuple[int, ...]) -> Ints:
    """Each frame's row, for a variable of sizes (*parents, d)."""
    return np.asarray(np.ravel_multi_index(parents, shape[:-1] or (1,)))
