"""Which transitions a chain may make: masks that training cannot break."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from facepgm.arrays import Bools
from facepgm.distributions.values import fixed_array
from facepgm.errors import ModelError, suggestion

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

    def __post_init__(self) -> None:
        if self.end not in get_args(End):
            raise ModelError(f"unknown end {self.end!r}: {suggestion(self.end, get_args(End))}")
        if not isinstance(self.skip, int | np.integer) or self.skip < 0:
            raise ModelError(f"skip must be a whole number from 0, not {self.skip!r}")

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
    """Begin in the first state; then stay, or move on past at most `skip` states."""
    return Topology("left-to-right", end, skip)


def ergodic(end: End = "any") -> Topology:
    """Any state may begin, and may follow any other."""
    return Topology("ergodic", end)


def cyclic(skip: int = 0, end: End = "any") -> Topology:
    """Left to right, with the first state after the last; any state may begin."""
    return Topology("cyclic", end, skip)


def allowed(mask: ArrayLike, start: ArrayLike | None = None, end: End = "any") -> Topology:
    """The transitions (from, to) that `mask` marks, from the first states that `start` marks."""
    moves = fixed_array(mask, "a topology's mask") != 0
    if moves.ndim != 2 or moves.shape[0] != moves.shape[1] or not moves.any(axis=1).all():
        raise ModelError("a topology's mask must be square and allow a move from every state")
    first = np.ones(len(moves), dtype=bool) if start is None else np.array(start, dtype=bool)
    if first.shape != (len(moves),) or not first.any():
        raise ModelError(f"a topology's start must mark at least one of {len(moves)} states")
    return Topology("allowed", end, mask=moves, start=first)
