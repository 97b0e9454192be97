"""Several streams of evidence, several chains, or evidence that follows its own past.

Given `classes`, each network has a static class variable `label` above all else. Other keywords are
those of `Network.gaussian`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from facepgm.architectures.motion import as_topology
from facepgm.errors import ModelError, check_count, suggestion
from facepgm.graph.checks import MAX_PARENTS
from facepgm.graph.network import Network
from facepgm.graph.variables import Discrete, Topology, previous


def stream_hmm(
    streams: Mapping[str, int],
    weights: Mapping[str, float] | None = None,
    classes: Sequence[str] = (),
    states: int = 3,
    topology: str | Topology | None = None,
    label: str = "AU",
    **gaussian: Any,
) -> Network:
    """One chain S, and a Gaussian for each stream. Where a stream is missing, it says nothing.

    streams: {name: dimension} of the Gaussians, whose data are (frames, dimension).
    weights: {name: factor} of a stream's log-density, by default 1.
    classes, label: the states and name of a static class variable; without classes there is none.
    states, topology: of S; by default it runs left to right.
    gaussian: further options of `Network.gaussian`.
    """
    weights = weights or {}
    for name in weights:
        if name not in streams:
            raise ModelError(f"a weight for no stream {name!r}; {suggestion(name, streams)}")
    net = Network("Stream HMM")
    above = class_above(net, label, classes)
    state = net.discrete("S", states, [*above, previous("S")], topology=as_topology(topology))
    for name, size in streams.items():
        net.gaussian(name, size, [*above, state], weight=weights.get(name, 1.0), **gaussian)
    return net


def coupled_hmm(
    streams: Mapping[str, int],
    classes: Sequence[str] = (),
    states: int = 3,
    topology: str | Topology | None = None,
    label: str = "AU",
    **gaussian: Any,
) -> Network:
    """A chain "S name" for each stream, given every chain's past.

    streams: {name: dimension} of the Gaussians, whose data are (frames, dimension).
    classes, label: the states and name of a static class variable; without classes there is none.
    states, topology: of each chain; by default it runs left to right.
    gaussian: further options of `Network.gaussian`.
    """
    net = Network("Coupled HMM")
    above = class_above(net, label, classes)
    past = [previous(f"S {name}") for name in streams]
    for name, size in streams.items():
        state = net.discrete(f"S {name}", states, [*above, *past], topology=as_topology(topology))
        net.gaussian(name, size, [*above, state], **gaussian)
    return net


def factorial_hmm(
    dimension: int,
    chains: int = 2,
    classes: Sequence[str] = (),
    states: int = 2,
    topology: str | Topology | None = None,
    label: str = "AU",
    **gaussian: Any,
) -> Network:
    """Independent chains "S 1", "S 2", …. V has a mean for each joint state.

    dimension: of V, whose data are (frames, dimension).
    chains: how many.
    classes, label: the states and name of a static class variable; without classes there is none.
    states, topology: of each chain; by default it is ergodic.
    gaussian: further options of `Network.gaussian`.
    """
    check_count("chains", chains, most=MAX_PARENTS)
    net = Network("Factorial HMM")
    above, moves = class_above(net, label, classes), as_topology(topology or "ergodic")
    causes = [
        net.discrete(name, states, [*above, previous(name)], topology=moves)
        for name in (f"S {number}" for number in range(1, chains + 1))
    ]
    net.gaussian("V", dimension, [*above, *causes], **gaussian)
    return net


def autoregressive_hmm(
    dimension: int,
    order: int = 1,
    classes: Sequence[str] = (),
    states: int = 3,
    topology: str | Topology | None = None,
    label: str = "AU",
    **gaussian: Any,
) -> Network:
    """A switching linear system: S chooses how V follows its past.

    dimension: of V, whose data are (frames, dimension).
    order: the earlier frames in V's mean.
    classes, label: the states and name of a static class variable; without classes there is none.
    states, topology: of S; by default it runs left to right.
    gaussian: further options of `Network.gaussian`.
    """
    net = Network("Autoregressive HMM")
    above = class_above(net, label, classes)
    state = net.discrete("S", states, [*above, previous("S")], topology=as_topology(topology))
    net.gaussian("V", dimension, [*above, state, previous("V")], order=order, **gaussian)
    return net


def class_above(net: Network, label: str, classes: Sequence[str]) -> list[Discrete]:
    """The class variable as a list of parents, which is empty if there are no classes."""
    return [net.discrete(label, classes, static=True)] if len(classes) else []
