"""HMMs whose states last as long as a counter says, where a plain HMM's lengths are geometric.

Given `classes`, each network has a static class variable `label` above all else. The topology is
left to right by default. Other keywords are those of `Network.gaussian`.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from facepgm.architectures.motion import as_topology
from facepgm.architectures.streams import class_above
from facepgm.arrays import Bools, Floats
from facepgm.distributions.table import Table
from facepgm.errors import ModelError, check_count
from facepgm.graph.checks import MAX_PARAMETERS
from facepgm.graph.network import Network
from facepgm.graph.variables import Discrete, Reference, Topology, previous

MOST_FRAMES = 500


def minimum_duration_hmm(
    dimension: int,
    minimum: int = 3,
    classes: Sequence[str] = (),
    states: int = 3,
    topology: str | Topology | None = None,
    label: str = "AU",
    **gaussian: Any,
) -> Network:
    """S stays for at least `minimum` frames, unless the sequence ends first.

    "Age" counts the frames since S changed, from 0, and stops at `minimum` - 1.

    dimension: of V, whose data are (frames, dimension).
    classes, label: the states and name of a static class variable; without classes there is none.
    states, topology: of S; by default it runs left to right.
    gaussian: further options of `Network.gaussian`.
    """
    _check_sizes("minimum", minimum, states)
    net, topology = Network("Minimum-duration HMM"), as_topology(topology)
    above, ages = class_above(net, label, classes), np.arange(minimum)
    stay = np.eye(states, dtype=bool)
    moves = np.where((ages == minimum - 1)[:, None, None], topology.transitions(states), stay)
    state = _gated_chain(net, above, "Age", moves, topology)
    older = np.eye(minimum)[np.where(stay[..., None], np.minimum(ages + 1, minimum - 1), 0)]
    counting = Table(older, start=np.tile(ages == 0, (states, 1)))
    past = [previous("S"), previous("Age")]
    net.discrete("Age", minimum, [state, *past], initial=counting, frozen=True)
    net.gaussian("V", dimension, [*above, state], **gaussian)
    return net


def explicit_duration_hmm(
    dimension: int,
    longest: int = 20,
    classes: Sequence[str] = (),
    states: int = 3,
    topology: str | Topology | None = None,
    label: str = "AU",
    **gaussian: Any,
) -> Network:
    """A semi-Markov model: each state learns how often it lasts 1, 2, … `longest` frames.

    "Left" counts down the frames that remain. `model["Left"].probabilities[..., s, 0, n]` is the
    chance that state s lasts n + 1 frames, and `.start` has the same for a sequence's first state.
    A state with nowhere to go begins again.

    dimension: of V, whose data are (frames, dimension).
    classes, label: the states and name of a static class variable; without classes there is none.
    states, topology: of S; by default it runs left to right.
    gaussian: further options of `Network.gaussian`.
    """
    _check_sizes("longest", longest, states)
    net, topology = Network("Explicit-duration HMM"), as_topology(topology)
    above, stay = class_above(net, label, classes), np.eye(states, dtype=bool)
    onward = topology.transitions(states) & ~stay
    onward |= stay & ~onward.any(axis=1, keepdims=True)
    moves = np.where((np.arange(longest) == 0)[:, None, None], onward, stay)
    state = _gated_chain(net, above, "Left", moves, topology)
    countdown = np.eye(longest, k=-1, dtype=bool)
    countdown[0] = True
    sizes = [each.size for each in (*above, state)]
    table = Table(_uniform(countdown, sizes), start=_uniform(countdown[0], sizes))
    # A length that training never met must stay possible.
    net.discrete(
        "Left", longest, [*above, state, previous("Left")], initial=table, pseudo_count=0.1
    )
    net.gaussian("V", dimension, [*above, state], **gaussian)
    return net


def _gated_chain(
    net: Network, above: list[Discrete], counter: str, moves: Bools, topology: Topology
) -> Discrete:
    """The chain S, which may make the `moves` (counter's past, from, to)."""
    if topology.end == "learned":
        raise ModelError('a chain with durations cannot have end="learned"')
    sizes, states = [each.size for each in above], moves.shape[-1]
    table = Table(_uniform(moves, sizes), start=_uniform(topology.starts(states), sizes))
    parents: list[Reference] = [*above, previous(counter), previous("S")]
    return net.discrete("S", states, parents, topology=topology, initial=table)


def _uniform(allowed: Bools, sizes: Sequence[int]) -> Floats:
    """Equal chances of what is allowed, repeated along leading axes of these sizes."""
    return np.broadcast_to(allowed / allowed.sum(axis=-1, keepdims=True), (*sizes, *allowed.shape))


def _check_sizes(name: str, frames: int, states: int) -> None:
    """The tables are built here, before the network can check their sizes."""
    check_count(name, frames, most=MOST_FRAMES)
    check_count("states", states, most=math.isqrt(MAX_PARAMETERS // frames))
