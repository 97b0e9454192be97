import re

import numpy as np
import pytest

import facepgm as fp
from facepgm.data.simulation.chains import coupled_chains
from tests.oracle import possible_clips, random_model

CANNOT = "one chain cannot"


def two_chains(first=None, second=None, **options):
    net = fp.Network()
    x = net.input("X", 1)
    a = net.discrete("A", 2, [fp.previous("A"), *[x] * options.get("driven", 0)], topology=first)
    given = [fp.previous("B"), *[a, x] * options.get("beside", 0)]
    net.discrete("B", 3, given, topology=second)
    net.gaussian("V", 1, a)
    return net


def test_a_model_and_its_flat_hmm_agree_on_random_graphs():
    families, agreed = set(), 0
    for seed in range(120):
        rng = np.random.default_rng(seed)
        model = random_model(rng, rich=seed % 4 > 0)
        try:
            flat = fp.flatten(model)
        except fp.ModelError as error:
            assert re.match(f"'[XYZ]': {CANNOT}", str(error))
            continue
        if flat is model:
            continue
        lagged = {p.name for each in flat.network.variables for p in each.axes if p.lagged}
        assert lagged == {"State"}
        assert fp.flatten(model.network).shape("State") == flat.network.shape("State")
        for clip, _, truth in possible_clips(model, rng, count=2):
            assert flat.log_likelihood(clip) == pytest.approx(model.log_likelihood(clip), abs=1e-9)
            assert flat.log_likelihood(clip) == pytest.approx(truth.log_likelihood, abs=1e-9)
            theirs = flat.smooth(clip)
            for name, marginals in model.smooth(clip).items():
                np.testing.assert_allclose(theirs[name], marginals, atol=1e-9)
            agreed += 1
        widened = [each for each in flat.network.variables if ("State", False) in each.parents]
        families |= {type(flat[each.name]) for each in widened}
    assert agreed > 90
    assert families == {fp.Table, fp.Gaussian, fp.Poisson, fp.Student, fp.Gamma}


def test_shared_tied_frozen_and_custom_values_keep_the_likelihood(tmp_path):
    rng, net = np.random.default_rng(0), fp.Network()
    a = net.discrete("State", 2, fp.previous("State"))
    b = net.discrete("B", 2, fp.previous("B"), same_as=a)
    c = net.discrete("C", 2, static=True)
    u = net.gaussian("U", 1, [a, c], tied=a)
    net.gaussian("V", 1, [b, c], same_as=u)
    net.gaussian("W", 1, b, initial=fp.Gaussian([[0], [1]], [1]), frozen=True)
    net.custom("H", 4, fp.HankelExemplar(rng.normal(size=(2, 2, 2))), a)
    values = {"State": fp.Table([[0.9, 0.1], [0.3, 0.7]], [0.2, 0.8]), "C": fp.Table([0.4, 0.6])}
    values["U"] = fp.Gaussian(rng.normal(size=(2, 2, 1)), [[[1], [2]], [[1], [2]]])
    model = fp.Model(net, values)
    clip = {name: rng.normal(size=(30, 4 if name == "H" else 1)) for name in "UVWH"}
    fp.flatten(model).save(tmp_path / "flat.fpgm")
    flat = fp.load(tmp_path / "flat.fpgm")
    assert flat.log_likelihood(clip) == pytest.approx(model.log_likelihood(clip), abs=1e-9)
    shapes = [flat.network.shape(name)[:-1] for name in "UVWH"]
    assert shapes == [(4, 2), (4, 2), (2,), (2,)]
    assert flat.network["U"].family.tied_axes == (0,)


def test_the_flat_hmm_has_its_own_rows_and_takes_the_same_labels():
    model = coupled_chains([(0, 1)], chains=2, states=2, dimension=1)
    clips = model.sample(200, 3)
    flat = fp.train(fp.flatten(model.network), clips).model
    assert flat.free_parameters == 3 + 4 * 3 + 2 * 4 * 2
    dbn = fp.train(model.network, clips).model
    assert flat.log_likelihood(clips).sum() > dbn.log_likelihood(clips).sum()
    assert (flat.decode(clips[0])["State"] == 2 * clips[0]["S0"] + clips[0]["S1"]).all()


def test_topologies_become_their_product():
    first, second = fp.left_to_right(end="last"), fp.cyclic(end="last")
    joint = fp.flatten(two_chains(first, second))["State"].topology
    assert (joint.transitions(6) == np.kron(first.transitions(2), second.transitions(3))).all()
    assert (joint.starts(6).tolist(), joint.end) == ([True] * 3 + [False] * 3, "last")
    settled = fp.ergodic(start="stationary")
    assert fp.flatten(two_chains(settled, settled))["State"].stationary


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (two_chains(fp.ergodic("last")), f"'A': {CANNOT} end .* 'B'"),
        (two_chains(fp.ergodic("learned"), fp.ergodic("learned")), f"'A': {CANNOT} .* 'B'"),
        (two_chains(beside=True), f"'B': {CANNOT} express its input 'X' beside its parent 'A'"),
        (two_chains(None, fp.ergodic("learned"), driven=True), f"'A': {CANNOT} .* exits"),
        (coupled_chains((), chains=40).network, "'S0', .* 12,157,665,459,056,928,801 joint states"),
    ],
)
def test_what_one_chain_cannot_express_is_refused_by_name(network, message):
    with pytest.raises(fp.ModelError, match=message):
        fp.flatten(network)
