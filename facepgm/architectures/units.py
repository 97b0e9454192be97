"""Networks that recognise all action units (AUs) of a clip at once."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np

from facepgm.architectures.combinations import Combinations
from facepgm.arrays import Floats
from facepgm.distributions.additive import AdditiveGaussian
from facepgm.distributions.table import Table
from facepgm.errors import ModelError
from facepgm.graph.network import Network
from facepgm.graph.variables import Discrete, allowed, previous

COMBINATION, PHASE = "AUs", "Phase"
PHASES = ("neutral", "partial", "apex")
# How much of an expression each phase shows.
LEVELS = np.array([0.0, 0.5, 1.0])
# The priors, in clips: those that show no effect, and those that each vary as all the data does
# in total, but along every dimension apart.
EFFECT_RIDGE, PADDING = 3.0, 0.12
_LOOSENESS = 100.0
# Training starts from an expression that rises; it may also fall back.
_RISING = Table([[0.5, 0.5, 0], [0.1, 0.4, 0.5], [0, 0.1, 0.9]], start=[0.8, 0.15, 0.05])


def au_network(
    combinations: Combinations, streams: Mapping[str, AdditiveGaussian], weight: float = 1.0
) -> Network:
    """AUs → Face ← Phase. "AUs" is the joint value of all units, so the face is explained once.

    Each unit is also a variable of its own, to be asked for or observed.

    combinations: the states of "AUs".
    streams: {name: `additive_face`}; they are independent given the units and the phase.
    weight: multiplies each stream's log-density.
    """
    return _with_units(Network("AU network"), [], combinations, streams, weight)


def expression_dbn(
    emotions: Sequence[str],
    combinations: Combinations,
    streams: Mapping[str, AdditiveGaussian],
    weight: float = 1.0,
    label: str = "emotion",
) -> Network:
    """emotion → AUs → Face ← Phase: the emotion reaches the face only through its units.

    emotions, label: the states and name of the emotion's variable.
    combinations, streams, weight: as in `au_network`.
    """
    net = Network("Expression DBN")
    emotion = net.discrete(label, emotions, static=True, pseudo_count=1.0)
    return _with_units(net, [emotion], combinations, streams, weight)


def related_units(
    labels: Mapping[str, Sequence[str]],
    relations: Iterable[tuple[str, str]],
    dimensions: Mapping[str, int],
    **gaussian: Any,
) -> Network:
    """Units linked by a graph, each with its own chain and evidence "V unit".

    labels: {unit: states}.
    relations: (parent, child) pairs, without a cycle.
    dimensions: {unit: dimension} of the evidence; a unit that is left out has none, and no chain.
    gaussian: further options of `Network.gaussian`. Units that move the same region each count its
        evidence; give a `weight` below 1 for that.
    """
    graph = nx.DiGraph(list(relations))
    graph.add_nodes_from(labels)
    if len(graph) > len(labels) or not nx.is_directed_acyclic_graph(graph):
        raise ModelError("relations must link the labels that are given, and hold no cycle")
    net = Network("Related AUs")
    for name in nx.lexicographical_topological_sort(graph, list(labels).index):
        parents = list(graph.predecessors(name))
        net.discrete(name, labels[name], given=parents, static=True, pseudo_count=0.5)
    for name, dimension in dimensions.items():
        phase = _phase(net, f"{PHASE} {name}")
        net.gaussian(f"V {name}", dimension, given=[name, phase], **gaussian)
    return net


def additive_face(
    combinations: Combinations,
    variances: Floats,
    frames: float = 1.0,
    nuisance: Floats | None = None,
) -> AdditiveGaussian:
    """An untrained stream: a mean for each phase, plus the phase's level of each unit's effect.

    combinations: the sets of units that the stream tells apart.
    variances, frames: the data's (d,) variances, and the weighted count of frames in a clip. Both
        only set the strength of the priors, which fade as clips are added.
    nuisance: (directions, d) along which the covariance is made wide, so that movement along them
        says nothing.
    """
    design = face_design(combinations)
    ridge = np.full(design.shape[-1], EFFECT_RIDGE * frames)
    ridge[: len(PHASES)] *= 1e-3
    spread = float(variances.sum()) or 1.0
    d = len(variances)
    loose = np.zeros((d, d)) if nuisance is None else _LOOSENESS * nuisance.T @ nuisance
    padding = frames * spread * (PADDING * np.eye(d) + loose)
    return AdditiveGaussian(
        design, np.zeros((len(ridge), d)), np.eye(d) * spread / d, ridge, padding
    )


def face_design(combinations: Combinations) -> Floats:
    """(combinations, phases, effects)."""
    effects = combinations.design()[:, None] * LEVELS[:, None]
    phases = np.broadcast_to(np.eye(len(PHASES)), (*effects.shape[:2], len(PHASES)))
    return np.concatenate([phases, effects], axis=2)


def _with_units(
    net: Network,
    causes: list[Discrete],
    combinations: Combinations,
    streams: Mapping[str, AdditiveGaussian],
    weight: float,
) -> Network:
    units = net.discrete(COMBINATION, combinations.names, given=causes, static=True)
    for (name, states), table in zip(
        combinations.labels.items(), combinations.indicators(), strict=True
    ):
        net.discrete(name, states, given=units, static=True, initial=Table(table), frozen=True)
    phase = _phase(net, PHASE)
    for name, face in streams.items():
        net.custom(name, len(face.covariance), face, given=[units, phase], weight=weight)
    return net


def _phase(net: Network, name: str) -> Discrete:
    neighbours = allowed(_RISING.probabilities > 0)
    return net.discrete(
        name, PHASES, given=previous(name), topology=neighbours, initial=_RISING, pseudo_count=0.1
    )
