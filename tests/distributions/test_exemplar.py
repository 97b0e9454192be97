import runpy
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import facepgm as fp
from facepgm.hankel import hankel_windows
from tests.hankel.oracles import plain_table, walk

START, MOVES = np.array([0.4, 0.6]), np.array([[0.8, 0.2], [0.3, 0.7]])
WINDOWS = hankel_windows(walk(np.random.default_rng(0), 10), 5)
EXEMPLARS = hankel_windows(walk(np.random.default_rng(1), 10), 5)[::5]
CLIP = {"H": WINDOWS.observations()}


def model_of(node):
    net = fp.Network()
    net.custom("H", node.dimension, node, given=[net.discrete("S", 2, given=[fp.previous("S")])])
    return fp.Model(net, {"S": fp.Table(MOVES, start=START)})


def enumerated(rates, lost=()):
    """Every path, its probability together with the windows, and the dissimilarities."""
    distances = plain_table(WINDOWS, EXEMPLARS)
    densities = rates * np.exp(-rates * distances)
    densities[list(lost)] = 1
    paths = np.array(list(product([0, 1], repeat=len(WINDOWS))))
    chain = START[paths[:, 0]] * MOVES[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    return paths, chain * densities[np.arange(len(WINDOWS)), paths].prod(axis=1), distances


@pytest.mark.parametrize("lost", [(), (2,)])
def test_scores_and_paths_equal_enumeration(lost):
    rates = np.array([3.0, 5.0])
    paths, joint, _ = enumerated(rates, lost)
    model, clip = model_of(fp.HankelExemplar(EXEMPLARS, rates)), {"H": CLIP["H"].copy()}
    clip["H"][list(lost)] = np.nan
    assert model.log_likelihood(clip) == pytest.approx(np.log(joint.sum()))
    assert_array_equal(model.decode(clip)["S"], paths[joint.argmax()])


@pytest.mark.parametrize("tied", [False, True])
def test_one_step_learns_rates_and_leaves_the_exemplars(tied):
    paths, joint, distances = enumerated(np.array([4.0, 4.0]))
    posterior = np.tensordot(joint / joint.sum(), np.eye(2)[paths], 1)
    axis = None if tied else 0
    start = model_of(fp.HankelExemplar(EXEMPLARS, 4.0, tied))
    node = fp.train(start, [CLIP], iterations=1).model["H"]
    assert_allclose(node.rates, posterior.sum(axis) / (posterior * distances).sum(axis))
    assert_array_equal(node.exemplars, EXEMPLARS.array())


def test_a_state_on_its_own_window_is_capped_and_an_unused_one_is_kept():
    clip = {"H": EXEMPLARS[:1].observations(), "S": [0]}
    fit = fp.train(model_of(fp.HankelExemplar(EXEMPLARS, [3, 7])), [clip], iterations=2)
    assert_allclose(fit.model["H"].rates, [100, 7])


def test_the_models_script_trains_saves_and_loads(tmp_path):
    script = runpy.run_path(str(Path(__file__).parents[2] / "models" / "hankel_hmm.py"))
    fit = fp.train(script["net"], script["clips"], iterations=8, tolerance=0)
    assert (np.diff(fit.history) > -1e-9).all()
    assert fit.history[-1] > fit.history[0] + 1
    fit.model.save(tmp_path / "hmm.fpgm")
    loaded = fp.load(tmp_path / "hmm.fpgm")
    assert_array_equal(loaded["H"].rates, fit.model["H"].rates)
    assert loaded.log_likelihood(script["clips"]) == fit.model.log_likelihood(script["clips"])


def test_it_filters_frame_by_frame_and_refuses_sampling():
    model = model_of(fp.HankelExemplar(EXEMPLARS))
    online = model.online()
    assert_allclose([online.step({"H": row})["S"] for row in CLIP["H"]], model.filter(CLIP)["S"])
    with pytest.raises(fp.ModelError, match="'H'"):
        model.sample(3)


@pytest.mark.parametrize(
    "options", [{"rates": 0}, {"rates": [1, 2, 3]}, {"rates": 101}, {"rates": [1, 2], "tied": True}]
)
def test_bad_rates_are_refused(options):
    with pytest.raises(fp.ModelError, match="rates"):
        fp.HankelExemplar(EXEMPLARS, **options)
