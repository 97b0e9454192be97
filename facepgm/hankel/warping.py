"""Dynamic time warping of one sequence against many."""

from collections.abc import Iterable

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compiled import kernel
from facepgm.errors import DataError


def warped_costs(cost_blocks: Iterable[Floats], lengths: Ints) -> Floats:
    """The least summed cost of aligning a query with each of several references.

    The references lie end to end, with these `lengths`. Each block is (query steps, all reference
    steps), in the query's order, so the whole table need never be held. A path joins both starts
    to both ends, moving one step in either sequence or in both.
    """
    if not len(lengths) or np.min(lengths) < 1:
        raise DataError("warping needs references of at least one step each")
    ends = np.cumsum(lengths)
    totals = np.full(ends[-1], np.inf)
    corner = 0.0
    for costs in cost_blocks:
        if np.shape(costs)[1:] != totals.shape:
            raise DataError(f"costs have shape {np.shape(costs)}, not (steps, {len(totals)})")
        _advance(totals, np.ascontiguousarray(costs, float), ends, corner)
        corner = np.inf
    return totals[ends - 1]


@kernel
def _advance(totals: Floats, costs: Floats, ends: Ints, corner: float) -> None:
    """Move `totals`, the last row of the table of best sums, down through these rows of costs."""
    for row in costs:
        start = 0
        for end in ends:
            diagonal, left = corner, np.inf
            for step in range(start, end):
                above = totals[step]
                left = row[step] + min(diagonal, above, left)
                totals[step], diagonal = left, above
            start = end
        corner = np.inf
