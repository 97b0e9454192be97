"""Learning which labels depend on which, with pgmpy."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from facepgm.arrays import Ints
from facepgm.learning.structure import fit_of


def learn_relations(
    names: Sequence[str], codes: Ints, most_parents: int = 2
) -> list[tuple[str, str]]:
    """(parent, child) links among labels, by hill climbing on the BIC score.

    The links describe how labels occur together: their direction is no cause.

    names:        (labels,)
    codes:        (clips, labels) state indices; -1 is unknown, and counts as the commonest state
    most_parents: of any one label
    """
    import pandas as pd
    from pgmpy.causal_discovery import HillClimbSearch
    from pgmpy.structure_score import BaseStructureScore

    filled = with_commonest(codes)
    # pgmpy breaks ties in the order of a set, which for text differs from run to run.
    varying = np.flatnonzero(np.ptp(filled, axis=0)).tolist()
    if len(varying) < 2:
        return []
    table = pd.DataFrame(filled[:, varying], columns=varying).astype("category")
    family_score = cache(lambda child, parents: _family_score(filled, child, parents))

    class Score(BaseStructureScore):  # type: ignore[misc]
        """pgmpy's own BIC counts with pandas, which cannot group by numbered columns."""

        def local_score(self, variable: int, parents: tuple[int, ...]) -> float:
            return family_score(variable, parents)

    search = HillClimbSearch(
        Score(table), max_indegree=most_parents, return_type="dag", show_progress=False
    )
    edges = sorted(search.fit(table).causal_graph_.edges())
    return [(names[parent], names[child]) for parent, child in edges]


def with_commonest(codes: Ints) -> Ints:
    """(clips, labels) codes in which each -1 has become its label's commonest state."""
    usual = [np.bincount(column[column >= 0], minlength=1).argmax() for column in codes.T]
    return np.where(codes < 0, usual, codes)


def _family_score(codes: Ints, child: int, parents: tuple[int, ...]) -> float:
    """The log-likelihood of one label given its parents, less BIC's charge for each parameter."""
    family = codes[:, [*parents, child]]
    counts = np.zeros(family.max(axis=0) + 1)
    np.add.at(counts, tuple(family.T), 1)
    return fit_of(counts) - 0.5 * math.log(len(codes)) * (counts.size - counts[..., 0].size)
