from itertools import permutations

import numpy as np
import pytest

import facepgm as fp
from facepgm.data.simulation.chains import coupled_chains

EDGES = [(0, 1), (2, 1), (1, 3)]
NAMED = {("S0", "S1"), ("S2", "S1"), ("S1", "S3")}


def chains(edges=()):
    return coupled_chains(edges, chains=4, states=2, dimension=1)


def only(letter, clips):
    return [{name: each for name, each in clip.items() if name[0] == letter} for clip in clips]


@pytest.mark.parametrize(("edges", "named"), [(EDGES, NAMED), ((), set())])
def test_hidden_chains_get_exactly_their_edges(edges, named):
    clips = only("V", chains(edges).sample(1000, 8))
    fit = fp.learn_structure(chains().network, clips, restarts=1)
    lagged = {(p.name, v.name) for v in fit.model.network.variables for p in v.parents if p.lagged}
    assert isinstance(fit, fp.Fit)
    assert set(fit.strengths) == named == {(a, b) for a, b in lagged if a != b}
    assert fit.draw().dot.count("->") == len(named)
    assert all(f"{each:.2g}" in fit._repr_svg_() for each in fit.strengths.values())


def test_declared_edges_must_earn_their_place():
    clips = only("V", chains(EDGES).sample(1000, 8))
    full = chains(list(permutations(range(4), 2)))
    assert set(fp.learn_structure(full, clips).strengths) == NAMED


def test_observed_chains_find_their_own_past_and_a_strength_is_mutual_information():
    clips, net = only("S", chains([(0, 1)]).sample(4000, 1)), fp.Network()
    for name in clips[0]:
        net.discrete(name, 2)
    fit = fp.learn_structure(net, clips[0])
    assert set(fit.strengths) == {("S0", "S1")} | {(name, name) for name in clips[0]}
    counts = np.zeros((2, 2, 2))
    np.add.at(counts, (clips[0]["S0"][:-1], clips[0]["S1"][:-1], clips[0]["S1"][1:]), 1)
    alone = counts.sum(0) / counts.sum((0, 2))[:, None]
    information = (counts * np.log(counts / counts.sum(2, keepdims=True) / alone)).sum() / 4000
    assert fit.strengths["S0", "S1"] == pytest.approx(information, abs=1e-9)


def test_a_frozen_table_keeps_its_parents_and_a_topology_holds():
    clips, net = only("S", chains(EDGES).sample(4000, 1)), fp.Network()
    for name in clips[0]:
        net.discrete(name, 2, fp.previous(name), frozen=name == "S3", topology=fp.cyclic())
    fit = fp.learn_structure(net, clips)
    assert set(fit.strengths) == NAMED - {("S1", "S3")}
    assert fit.model.network["S1"].topology.kind == "cyclic"


def test_a_network_without_chains_is_refused():
    net = fp.Network("plain")
    net.gaussian("V", 1)
    with pytest.raises(fp.ModelError, match="'plain' has no per-frame discrete variable"):
        fp.learn_structure(net, [{"V": np.arange(9.0)}])
