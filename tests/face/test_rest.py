import numpy as np
import pytest
from numpy.testing import assert_allclose

from facepgm.face.deformation import ACTION_UNITS, SOLID_DISPLACEMENTS, deform
from facepgm.face.pose import turned
from facepgm.face.rest import HALF, half_faces, held_expression, lip_gap, relaxed, resting_face
from facepgm.face.schemes import IBUG_68, INNER_LIP_CORNERS
from facepgm.face.screening import jumps, screened

FACE = IBUG_68.neutral


def showing(**strengths):
    """(frames, 68, 2) with each named unit at its (frames,) strengths."""
    activations = sum(np.outer(v, np.equal(ACTION_UNITS, unit)) for unit, v in strengths.items())
    return deform(FACE, activations, SOLID_DISPLACEMENTS[..., :2])


def test_a_half_face_is_the_same_from_66_points_turned_or_with_a_side_hidden():
    seen = 90 * turned(FACE, np.array([20.0, -10, 5])) + 200
    assert_allclose(half_faces(np.delete(seen, INNER_LIP_CORNERS, 0)), FACE[HALF], atol=1e-9)
    seen[[22, 23, 24, 54]] = np.nan
    assert_allclose(half_faces(seen), FACE[HALF], atol=1e-9)


@pytest.mark.parametrize(
    "strengths",
    [
        {"AU4": np.r_[0, np.linspace(0, 1, 5), np.ones(20)]},  # from rest to a held frown
        {"AU1": np.r_[np.ones(30), np.zeros(300)]},  # a long recording that begins raised
        {"AU26": np.r_[np.ones(60), np.zeros(20)]},  # mostly talking
        {"AU43": np.r_[np.ones(4), np.zeros(30)]},  # it begins in a blink
        {"AU12": np.r_[np.ones(50), np.zeros(5)]},
    ],
    ids=lambda strengths: next(iter(strengths)),
)
def test_the_rest_is_found(strengths):
    assert_allclose(resting_face(half_faces(showing(**strengths))), FACE[HALF], atol=1e-9)


def test_a_held_expression_is_named_and_can_be_taken_out():
    rest, smile, gape = half_faces(showing(AU12=[0, 1, 0], AU25=[0, 1, 1], AU27=[0, 0, 1]))
    assert held_expression(rest) is None
    assert relaxed(rest) is rest
    assert held_expression(smile) == "smiles broadly"
    assert held_expression(gape) == "has its mouth wide open"
    assert abs(relaxed(smile) - rest).max() < 0.2 * abs(smile - rest).max()
    assert lip_gap(relaxed(gape)) == pytest.approx(0, abs=0.02)


def test_points_that_are_no_face_are_lost_and_a_partly_hidden_face_is_kept():
    rng = np.random.default_rng(0)
    hidden = np.where(np.arange(68)[:, None] < 36, np.nan, FACE)
    frames = [FACE + rng.normal(0, spread, FACE.shape) for spread in (0.02, 0.15)]
    found = screened(np.array([hidden, *frames, FACE[IBUG_68.mirror], rng.random((68, 2))]))
    assert np.isnan(found).all(axis=(1, 2)).tolist() == [False, False, True, True, True]
    assert_allclose(found[0], hidden)


def test_a_sudden_jump_is_a_cut_and_a_fast_move_or_a_sudden_smile_is_not():
    def at(places):
        return FACE + np.multiply.outer(places, [1, 0])[:, None]

    assert np.flatnonzero(jumps(at([0, 0, 0, 0, 0.3, 0.3]))).tolist() == [4]
    assert not jumps(at(np.arange(9) ** 2 / 30)).any()
    assert not jumps(at([0, 0.3])).any()
    assert not jumps(showing(AU12=[0, 0, 0, 0, 1, 1], AU27=[0, 0, 0, 0, 1, 1])).any()
