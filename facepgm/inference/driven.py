"""Tables that inputs drive: each row is a softmax, frame by frame.

Every cell of such a table has a slope on each input, so ties and topologies hold as they are.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.distributions.regression import LARGEST_INTERCEPT, design_of, newton_step


class Driven(NamedTuple):
    """A table's cells, where each of its rows begins among them, and its number of inputs."""

    cells: slice
    rows: Ints
    inputs: int

    @property
    def size(self) -> int:
        return int(self.cells.stop - self.cells.start)

    def logs(self, logs: Floats, slopes: Floats, inputs: Floats) -> Floats:
        """(cells, frames), from all cells' logs, these cells' slopes and (frames, inputs)."""
        return _log_softmax(logs[self.cells, None] + slopes @ inputs.T, self.rows)

    def fitted(
        self, logs: Floats, slopes: Floats, inputs: Floats, counts: Floats, imagined: Floats
    ) -> tuple[Floats, Floats]:
        """These cells' values and slopes after a Newton step on expected counts (cells, frames).

        imagined: (cells,) pseudo-counts, as one more frame whose inputs are 0
        """
        if imagined.any():
            inputs = np.vstack([inputs, np.zeros(self.inputs)])
            counts = np.column_stack([counts, imagined])
        both, units = np.column_stack([logs[self.cells], slopes]), design_of(inputs)
        for begin, end in pairwise([*self.rows, self.size]):
            own = begin + np.flatnonzero(both[begin:end, 0] > -np.inf)
            if len(own) > 1:
                both[own] = _regressed(both[own], counts[own], inputs, *units)
        return np.exp(_log_softmax(both[:, :1], self.rows)[:, 0]), both[:, 1:]


def _log_softmax(odds: Floats, rows: Ints) -> Floats:
    sizes = np.diff(rows, append=len(odds))
    odds = odds - np.maximum.reduceat(odds, rows).repeat(sizes, axis=0)
    return np.asarray(odds - np.log(np.add.reduceat(np.exp(odds), rows)).repeat(sizes, axis=0))


def _regressed(
    start: Floats, counts: Floats, inputs: Floats, design: Floats, back: Floats
) -> Floats:
    """One step of multinomial regression from (states, [intercept, slopes])."""

    def logs(both: Floats) -> Floats:
        odds = both[:, :1] + both[:, 1:] @ inputs.T
        odds -= odds.max(axis=0)
        return np.asarray(odds - np.log(np.exp(odds).sum(axis=0)))

    def objective(both: Floats) -> float:
        within = np.ptp(both[:, 0]) < LARGEST_INTERCEPT
        return float(np.vdot(counts, logs(both))) if within else -np.inf

    chances, totals, width = np.exp(logs(start)), counts.sum(axis=0), design.shape[1]
    shares = (chances[:, None] * design.T).reshape(-1, len(design))
    curvature = -(shares * totals) @ shares.T
    for at in range(0, len(shares), width):
        curvature[at : at + width, at : at + width] += shares[at : at + width] * totals @ design
    return newton_step(start, (counts - totals * chances) @ design, curvature, back, objective)
