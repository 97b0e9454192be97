"""The probabilities of a discrete variable."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from facepgm.arrays import Floats, fixed_array
from facepgm.errors import ModelError

SUM_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False, init=False)
class Table:
    """P(variable | parents). Axes are the parents in their order, then the variable.

    probabilities: (*parents, states)
    start:         (*parents that are not lagged, states) for the first frame, if any is lagged
    end:           (*parents,) exit probabilities; each row and its exit then sum to 1
    coefficients:  (*parents, states, inputs) for a variable with inputs. A row is then the softmax
                   of log(probabilities) + coefficients @ inputs; `start` does not depend on them
    """

    probabilities: Floats
    start: Floats | None
    end: Floats | None
    coefficients: Floats | None

    def __init__(
        self,
        probabilities: ArrayLike,
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
        coefficients: ArrayLike | None = None,
    ) -> None:
        rows = fixed_array(probabilities, "a table's probabilities")
        first = None if start is None else fixed_array(start, "a table's start")
        exits = None if end is None else fixed_array(end, "a table's end")
        if exits is None:
            rows = _normalised(rows, "probabilities")
        elif exits.shape != rows.shape[:-1]:
            raise ModelError(f"a table's end has shape {exits.shape}, not {rows.shape[:-1]}")
        else:
            both = _normalised(np.append(rows, exits[..., None], axis=-1), "probabilities and end")
            rows, exits = both[..., :-1], both[..., -1]
        object.__setattr__(self, "probabilities", rows)
        object.__setattr__(self, "start", None if first is None else _normalised(first, "start"))
        object.__setattr__(self, "end", exits)
        slopes = None if coefficients is None else fixed_array(coefficients, "coefficients")
        if slopes is not None and slopes.shape[:-1] != rows.shape:
            raise ModelError(f"coefficients {slopes.shape} do not fit probabilities {rows.shape}")
        object.__setattr__(self, "coefficients", slopes)


def _normalised(rows: Floats, part: str) -> Floats:
    if (rows < 0).any():
        raise ModelError(f"a table's {part} must not be negative")
    totals = rows.sum(axis=-1, keepdims=True)
    errors = np.abs(totals - 1)
    if errors.max() > SUM_TOLERANCE:
        row = [int(index) for index in np.unravel_index(errors.argmax(), errors.shape)[:-1]]
        total = totals.flat[errors.argmax()]
        raise ModelError(f"a table's {part} must sum to 1, but row {row} sums to {total:.6g}")
    # Printed values are mended; values that are right to rounding stay bit for bit.
    return rows if errors.max() < 1e-12 else fixed_array(rows / totals, part)
