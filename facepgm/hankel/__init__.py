"""Dynamics as block-Hankel matrices: building, comparing, aligning and clustering them."""

from facepgm.hankel.clustering import medoids
from facepgm.hankel.dissimilarity import dissimilarities, similarities
from facepgm.hankel.matrices import hankel_matrix, hankel_windows
from facepgm.hankel.stacks import Stack
from facepgm.hankel.warping import warped_costs

__all__ = [
    "Stack",
    "dissimilarities",
    "hankel_matrix",
    "hankel_windows",
    "medoids",
    "similarities",
    "warped_costs",
]
