"""The three models of Popa et al., "Facial Action Units Recognition: A Comparative Study".

`regions` is the dimension of one vector V, or else a node for each face region: names that each
give (Vx, Vy), or names with their dimensions. Other keywords are those of `Network.gaussian`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from facepgm.errors import check_choice
from facepgm.graph.network import Network
from facepgm.graph.variables import Discrete, Topology, ergodic, left_to_right, previous

Regions: TypeAlias = Iterable[str] | Mapping[str, int]

ABSENT_PRESENT = ("absent", "present")
# HTK's usual floor. Repeated frames have no motion, and a component would collapse on them.
VARIANCE_FLOOR = 0.01
_TOPOLOGIES = {"left-to-right": left_to_right(), "ergodic": ergodic()}


def gmm_hmm(
    regions: int | Regions,
    states: int = 3,
    mixtures: int = 4,
    topology: str | Topology = "left-to-right",
    **gaussian: Any,
) -> Network:
    """S → M → V: an HMM with a mixture of Gaussians in each state.

    regions: the dimension of one node V; or names, or {name: dimension}, for an M and a V each.
    states, mixtures: the sizes of S and M.
    topology: of S: "left-to-right", "ergodic" or a `Topology`.
    gaussian: further options of `Network.gaussian`.
    """
    net = Network("GMM-HMM")
    state = net.discrete("S", states, given=[previous("S")], topology=as_topology(topology))
    _mixtures(net, regions, mixtures, [state], gaussian)
    return net


def state_dbn(
    regions: int | Regions,
    classes: Sequence[str] = ABSENT_PRESENT,
    states: int = 3,
    mixtures: int = 4,
    topology: str | Topology = "left-to-right",
    label: str = "AU",
    **gaussian: Any,
) -> Network:
    """AU → S → M → V, with one AU value a clip.

    With one mixture node, this is exactly one `gmm_hmm` for each class and a prior.

    regions: the dimension of one node V; or names, or {name: dimension}, for an M and a V each.
    classes, label: the states and name of the class variable.
    states, mixtures: the sizes of S and M.
    topology: of S: "left-to-right", "ergodic" or a `Topology`.
    gaussian: further options of `Network.gaussian`.
    """
    net = Network("State DBN")
    au = net.discrete(label, classes, static=True)
    state = net.discrete("S", states, given=[au, previous("S")], topology=as_topology(topology))
    _mixtures(net, regions, mixtures, [au, state], gaussian)
    return net


def causal_dbn(
    regions: int | Regions,
    classes: Sequence[str] = ABSENT_PRESENT,
    mixtures: int = 4,
    label: str = "AU",
    **gaussian: Any,
) -> Network:
    """AU(t−1) → AU → Mᵢ → Vᵢ, with an AU value in every frame.

    regions: the dimension of one node V; or names, or {name: dimension}, for an M and a V each.
    classes, label: the states and name of the class variable.
    mixtures: the size of each M.
    gaussian: further options of `Network.gaussian`.
    """
    net = Network("Causal DBN")
    au = net.discrete(label, classes, given=[previous(label)])
    _mixtures(net, regions, mixtures, [au], gaussian)
    return net


def _mixtures(
    net: Network,
    regions: int | Regions,
    size: int,
    causes: list[Discrete],
    gaussian: dict[str, Any],
) -> None:
    if not isinstance(regions, Iterable):
        regions = {"": regions}
    elif not isinstance(regions, Mapping):
        regions = dict.fromkeys([regions] if isinstance(regions, str) else regions, 2)
    options: dict[str, Any] = {"variance_floor": VARIANCE_FLOOR} | gaussian
    for region, dimension in regions.items():
        mixture = net.discrete(f"M {region}".strip(), size, given=causes)
        net.gaussian(f"V {region}".strip(), dimension, given=[*causes, mixture], **options)


def as_topology(topology: str | Topology | None) -> Topology:
    """Itself, or the one of this name; by default, left to right."""
    if isinstance(topology, Topology):
        return topology
    topology = topology or "left-to-right"
    check_choice("topology", topology, _TOPOLOGIES)
    return _TOPOLOGIES[topology]
