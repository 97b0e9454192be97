"""Dynamics as block-Hankel matrices: building, comparing, aligning and clustering them."""

from facepgm.hankel.dissimilarity import dissimilarities, medoids, similarities, warped_costs
from facepgm.hankel.matrices import hankel_matrix, hankel_windows
from facepgm.hankel.stacks import Stack

__all__ = [
    "Stack",
    "dissimilarities",
    "hankel_matrix",
    "hankel_windows",
    "medoids",
    "similarities",
    "warped_costs",
]
