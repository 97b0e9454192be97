from dataclasses import replace

import numpy as np
import pytest

import facepgm as fp
from facepgm.architectures.combinations import Combinations
from facepgm.architectures.units import additive_face, au_network, expression_dbn, related_units
from tests.architectures.recovery import assert_equals_enumeration, observed, retrained

LABELS = dict.fromkeys(["AU1", "AU2"], ("absent", "present"))
EVERY = Combinations.among(LABELS, np.array(list(np.ndindex(2, 2))))
UNITS_GIVEN_EMOTION = [[0.7, 0.3, 0, 0], [0.1, 0, 0.3, 0.6]]
RISING = fp.Table([[0.6, 0.4, 0], [0.1, 0.5, 0.4], [0, 0.2, 0.8]], start=[1, 0, 0])


def expressions():
    face = additive_face(EVERY, np.ones(2))
    effects = np.zeros_like(face.effects)
    effects[:5] = [[0, 0], [2, 2], [4, 4], [4, 0], [0, 4]]
    faces = {"Face": replace(face, effects=effects, covariance=np.eye(2) / 10)}
    tables = {"emotion": fp.Table([0.4, 0.6]), "AUs": fp.Table(UNITS_GIVEN_EMOTION)}
    return fp.Model(expression_dbn(["calm", "fear"], EVERY, faces), tables | {"Phase": RISING})


def related():
    net = related_units(LABELS, [("AU2", "AU1")], dict.fromkeys(LABELS, 1))
    moved = fp.Gaussian([[[0], [2], [4]], [[0], [4], [8]]], [0.2])
    chains = {
        f"{part} {unit}": v for unit in LABELS for part, v in (("Phase", RISING), ("V", moved))
    }
    tables = {"AU2": fp.Table([0.6, 0.4]), "AU1": fp.Table([[0.9, 0.1], [0.2, 0.8]])}
    return fp.Model(net, tables | chains)


def test_combinations_are_named_and_unknown_labels_take_the_commonest_state():
    labels = LABELS | {"pain": ("no", "mild", "strong")}
    found = Combinations.among(labels, np.array([[1, 1, 2], [1, 0, 0], [-1, 0, 0]]))
    assert found.names == ["AU1+pain=no", "AU1+AU2+pain=strong"]
    assert EVERY.names == ["none", "AU2", "AU1", "AU1+AU2"]


def test_unseen_combinations_share_the_chance_of_a_new_one():
    seen = Combinations.among(LABELS, np.array([[0, 0], [1, 1]]))
    wider, chances = seen.widened(np.array([7.0, 1.0]))
    assert wider.names == ["none", "AU1+AU2", "AU2", "AU1"]
    # One clip of eight is alone, so (1 + 1) / (8 + 2) goes to the neighbours.
    assert chances == pytest.approx([0.7, 0.1, 0.1, 0.1])
    assert wider.design()[:2] == pytest.approx(seen.design())


def test_the_expression_dbn_equals_enumeration():
    model = expressions()
    plain = fp.Network(variables=model.network.variables[:-1])
    plain.gaussian("Face", 2, ["AUs", "Phase"], covariance="full")
    face = fp.Gaussian(model["Face"].means, covariances=model["Face"].covariance)
    twin = fp.Model(plain, model.parameters | {"Face": face})
    clip = {"Face": np.array([[0, 0], [3, np.nan], [6, 6.0]])}
    assert_equals_enumeration(twin, clip)
    for name, chances in twin.smooth(clip).items():
        assert model.smooth(clip)[name] == pytest.approx(chances)


def test_related_units_equal_enumeration():
    values = np.array([[0], [3], [5.0]])
    assert_equals_enumeration(related(), {"V AU1": values, "V AU2": values / 2})


def test_both_networks_recover_their_parameters():
    truth, faces = expressions(), {"Face": additive_face(EVERY, np.ones(2))}
    clips = observed(truth, ["emotion", "AU1", "AU2", "Face"], 8, 500)
    model = retrained(expression_dbn(["calm", "fear"], EVERY, faces), clips)
    assert model["AUs"].probabilities == pytest.approx(np.array(UNITS_GIVEN_EMOTION), abs=0.07)
    plain = retrained(au_network(EVERY, faces), observed(truth, [*LABELS, "Face"], 8, 500))
    for fitted in (model, plain):
        assert fitted["Face"].means == pytest.approx(truth["Face"].means, abs=0.15)
        assert fitted["Phase"].probabilities == pytest.approx(RISING.probabilities, abs=0.05)


def test_related_units_recover_their_parameters():
    truth = related()
    model = retrained(truth.network, observed(truth, [*LABELS, "V AU1", "V AU2"], 8, 400))
    assert model["AU1"].probabilities == pytest.approx(truth["AU1"].probabilities, abs=0.07)
    assert model["V AU2"].means == pytest.approx(truth["V AU2"].means, abs=0.15)


@pytest.mark.parametrize("relations", [[("AU1", "AU9")], [("AU1", "AU2"), ("AU2", "AU1")]])
def test_relations_that_are_no_graph_of_the_labels_are_refused(relations):
    with pytest.raises(fp.ModelError, match="relations must link"):
        related_units(LABELS, relations, {})
