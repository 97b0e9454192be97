"""The HMM of Lo Presti and La Cascia, whose states are linear systems."""

from facepgm.distributions.exemplar import HankelExemplar
from facepgm.graph.network import Network
from facepgm.graph.variables import previous
from facepgm.hankel.clustering import medoids
from facepgm.hankel.stacks import Stack


def hankel_hmm(
    windows: Stack, states: int = 10, seed: int = 0, pseudo_count: float = 0.1
) -> Network:
    """S → H: any state may follow any other, and each is one medoid of the training `windows`.

    There are fewer states if there are fewer windows. `pseudo_count` keeps a transition that
    training never saw from ruling a clip out.
    """
    exemplars = HankelExemplar(windows[medoids(windows, states, seed)])
    net = Network("Hankel HMM")
    count = len(exemplars.rates)
    state = net.discrete("S", count, given=[previous("S")], pseudo_count=pseudo_count)
    net.custom("H", exemplars.dimension, exemplars, given=[state])
    return net
