"""The HMM of Lo Presti and La Cascia, whose states are linear systems."""

from collections.abc import Mapping

import numpy as np

from facepgm.distributions.exemplar import HankelExemplar
from facepgm.distributions.table import Table
from facepgm.errors import DataError
from facepgm.graph.network import Network
from facepgm.graph.variables import previous
from facepgm.hankel.dissimilarity import medoids
from facepgm.hankel.stacks import Stack

# Keeps a transition that training never saw from ruling a clip out.
PSEUDO_COUNT = 0.1


def hankel_hmm(
    windows: Stack | Mapping[str, Stack], states: int = 10, tied: bool = False, seed: int = 0
) -> Network:
    """S → H: any state may follow any other, and each is one medoid of the training windows.

    windows: the training windows. Given {class: windows}, it is Class → S → H: one such HMM a
        class, with equal priors.
    states: of S. If windows are too few, medoids repeat.
    tied: all states share one rate.
    seed: of the search for medoids.
    """
    groups = windows.values() if isinstance(windows, Mapping) else [windows]
    if not all(group.seen.any() for group in groups):
        raise DataError("the states of a Hankel HMM need at least one window with tracked frames")
    chosen = [g[np.resize(medoids(g, states, seed), states)].array() for g in groups]
    if len({own.shape for own in chosen}) > 1:
        raise DataError("the windows of all classes need the same length, order and dimension")
    exemplars = np.array(chosen)

    net = Network("Hankel HMM")
    label = []
    if isinstance(windows, Mapping):
        label.append(net.discrete("Class", list(windows), static=True, frozen=True))
    # The exemplars tell the states apart, so the transitions need no random start.
    even = np.full((*exemplars.shape[: len(label)], states, states), 1 / states)
    start = Table(even, start=even[..., 0])
    state = net.discrete(
        "S", states, [*label, previous("S")], initial=start, pseudo_count=PSEUDO_COUNT
    )
    node = HankelExemplar(exemplars if label else exemplars[0], tied=tied)
    net.custom("H", node.dimension, node, given=[*label, state])
    return net
