"""Networks that must draw well."""

import numpy as np

from facepgm.face.facs import PAPER_AUS
from facepgm.face.schemes import REGIONS
from facepgm.graph.network import Network
from facepgm.graph.variables import previous

BINARY = ["absent", "present"]
ODD_NAMES = [
    '<b>x</b> & "y"',
    "$a_1$ costs 5$",
    "état d'âme \\N",
    "a_very_long_name_of_a_hidden_variable",
]


def gmm_hmm():
    net = Network()
    s = net.discrete("S", 3, given=[previous("S")])
    net.gaussian("V", 12, given=[s, net.discrete("M", 4, given=[s])])
    return net


def state_dbn(regions=("",)):
    net = Network()
    au = net.discrete("AU", BINARY, static=True)
    s = net.discrete("S", 3, given=[au, previous("S")])
    for region in regions:
        m = net.discrete(f"M {region}".strip(), 4, given=[au, s])
        net.gaussian(f"V {region}".strip(), 2, given=[au, s, m])
    return net


def state_dbn_regions():
    return state_dbn(REGIONS)


def causal_dbn():
    net = Network()
    au = net.discrete("AU", BINARY, given=[previous("AU")])
    for region in REGIONS:
        net.gaussian(f"V_{region}", 2, given=[au, net.discrete(f"M_{region}", 4, given=[au])])
    return net


def coupled(names=("upper", "lower")):
    net = Network()
    for index, name in enumerate(names):
        net.discrete(name, 3, given=map(previous, names[max(0, index - 1) : index + 2]))
    for name in names:
        net.gaussian(f"V {name}", 6, given=[name])
    return net


def twelve_chains():
    return coupled([f"S{index}" for index in range(12)])


def factorial():
    net = Network()
    net.gaussian("V", 8, given=[net.discrete(name, 2, given=[previous(name)]) for name in "ABC"])
    return net


def autoregressive():
    net = Network()
    s = net.discrete("S", 4, given=[previous("S")])
    net.gaussian("V", 6, given=[s, previous("V")], order=2)
    return net


def streams():
    net = Network()
    emotion = net.discrete("emotion", 7, static=True)
    for half in ("upper", "lower"):
        s = net.discrete(f"S {half}", 3, given=[emotion, previous(f"S {half}")])
        net.gaussian(half, 12, given=[emotion, s])
    return net


def relations(seed=0):
    net, rng = Network(), np.random.default_rng(seed)
    for index, au in enumerate(PAPER_AUS):
        parents = rng.permutation(index)[: rng.choice([1, 2, 2])]
        net.discrete(au, BINARY, given=[PAPER_AUS[p] for p in parents], static=True)
    return net


def with_chains(net):
    for index, au in enumerate(PAPER_AUS):
        s = net.discrete(f"S {au}", 3, given=[au, previous(f"S {au}")])
        net.gaussian(f"V {au}", 4 + index % 3 * 4, given=[au, s])
    return net


def related_chains():
    return with_chains(relations(1))


def expression():
    net = Network()
    emotion = net.discrete("emotion", 7, static=True)
    for au in PAPER_AUS:
        net.discrete(au, BINARY, given=[emotion], static=True)
    return with_chains(net)


def combinations():
    net = Network()
    together = net.discrete("AUs", 60, given=[net.discrete("emotion", 7, static=True)], static=True)
    for au in PAPER_AUS:
        net.discrete(au, BINARY, given=[together], static=True)
    net.gaussian("V", 8, given=[together, net.discrete("S", 3, given=[previous("S")])])
    return net


def odd_names():
    net = Network("</svg>")
    label = net.discrete(ODD_NAMES[0], 2, static=True)
    s = net.discrete(ODD_NAMES[3], 3, given=[label, previous(ODD_NAMES[3])])
    net.gaussian(ODD_NAMES[1], 2, given=[label, s])
    net.discrete(ODD_NAMES[2], 5, given=[s])
    return net


def tangled(seed):
    net, rng = Network(), np.random.default_rng(seed)
    static = [f"label {index}" for index in range(rng.integers(4))]
    timed = ["x" * rng.integers(1, 20) + str(index) for index in range(rng.integers(2, 7))]
    for name in static + timed:
        given = [v.name for v in net.variables if rng.random() < 0.4]
        given += [previous(other) for other in timed if name in timed and rng.random() < 0.2]
        net.discrete(name, 2, given=given, static=name in static)
    return net


GALLERY = [
    gmm_hmm, state_dbn, state_dbn_regions, causal_dbn, coupled, factorial, autoregressive, streams,
    expression, related_chains, combinations, odd_names, twelve_chains,
]  # fmt: skip
