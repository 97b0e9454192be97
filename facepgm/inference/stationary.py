"""Chains that start from their own stationary law."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from facepgm.arrays import Floats, Ints


class Stationary(NamedTuple):
    """The cells of a chain's moves (chains, from, to), and of its start (chains, to)."""

    moves: Ints
    start: Ints

    def settle(self, values: Floats) -> None:
        """Make the start's cells follow those of the moves."""
        values[self.start] = _law(values[self.moves])[0]

    def improve(self, values: Floats, old: Floats, counts: Floats) -> None:
        """Replace the moves in `values` by an M-step from `old` that minds the first frames too.

        The start's gradient acts as further counts. A step that would lose is shortened.
        """
        moves, seen, first = old[self.moves], counts[self.moves], counts[self.start]
        law, inverse = _law(moves)
        pull = law[:, :, None] * (inverse @ (first / np.maximum(law, 1e-100))[..., None]).mT
        wanted = seen + moves * (pull - pull.min(axis=2, keepdims=True))
        totals = wanted.sum(axis=2, keepdims=True)
        trial = np.where(totals > 1e-100, wanted / np.maximum(totals, 1e-100), moves)

        def objective(table: Floats) -> float:
            return float(xlogy(seen, table).sum() + xlogy(first, _law(table)[0]).sum())

        before, values[self.moves] = objective(moves), moves
        for _ in range(20):
            if objective(trial) >= before:
                values[self.moves] = trial
                break
            trial = (trial + moves) / 2


def _law(moves: Floats) -> tuple[Floats, Floats]:
    """The stationary law (chains, states), and (I − P + 1)⁻¹, whose column sums it is."""
    inverse = np.linalg.pinv(np.eye(moves.shape[-1]) - moves + 1, rcond=1e-14)
    law = np.maximum(inverse.sum(axis=1), 0)
    return law / law.sum(axis=1, keepdims=True), np.asarray(inverse, np.float64)
