"""Saved models open whole, or are refused with the reason."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import facepgm as fp
from facepgm.storage import archive
from facepgm.storage.migrations import VERSION
from tests.models import umbrella
from tests.oracle import enumerate_clip, random_clip, random_model
from tests.storage.editing import rewrite


@pytest.mark.parametrize("seed", range(20))
def test_round_trip(seed, tmp_path):
    rng = np.random.default_rng(seed)
    model = random_model(rng)
    model.save(tmp_path / "model")
    clips = [random_clip(model, 3, rng) for _ in range(4)]
    loaded = fp.load(tmp_path / "model")
    assert_array_equal(loaded.log_likelihood(clips), model.log_likelihood(clips))


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_every_format_version_opens(version):
    """The file holds a model with every option, trained on simulated numbers."""
    model = fp.load(Path(__file__).with_name(f"version-{version}.fpgm"))
    net = model.network
    assert net["AU"].labels == ("absent", "10")
    assert (net["S"].end, net["S"].pseudo_count, net["W"].same_as) == ("learned", 0.5, "V")
    assert (net["V"].family.tied_axes, net["U"].order, net["U"].weight) == ((1,), 1, 0.5)
    assert_allclose(model["M"].probabilities, [[0.25, 0.75]] * 2)
    clip = {name: np.arange(6.0).reshape(3, 2) / 5 for name in "UVW"}
    assert model.log_likelihood(clip) == pytest.approx(
        enumerate_clip(model, clip, 3).log_likelihood
    )
    assert model.log_likelihood(clip) == pytest.approx(-18.121640, abs=1e-6)


@pytest.fixture
def saved(tmp_path):
    umbrella().save(tmp_path / "umbrella.fpgm")
    return tmp_path / "umbrella.fpgm"


def test_damage_is_refused_by_name_or_does_no_harm(saved):
    whole, clip, refused = saved.read_bytes(), {"y": [0, 0, 1]}, 0
    for place in range(0, len(whole), 7):
        flipped = whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]
        for damaged in (whole[:place], flipped):
            saved.write_bytes(damaged)
            try:
                assert fp.load(saved).log_likelihood(clip) == pytest.approx(-2.116562)
            except fp.DataError as error:
                assert "umbrella.fpgm" in str(error)
                refused += 1
    assert refused > len(whole) / 7


def test_other_versions_kinds_and_paths(saved):
    rewrite(saved, lambda text: json.dumps(json.loads(text) | {"version": VERSION + 1}))
    with pytest.raises(fp.DataError, match="upgrade facepgm"):
        fp.load(saved)
    archive.write(saved, "recogniser", {})
    with pytest.raises(fp.DataError, match="holds a recogniser, not a model"):
        fp.load(saved)
    with pytest.raises(fp.DataError, match="no such file"):
        fp.load(saved.with_name("missing"))


def test_a_pickled_array_is_refused(saved):
    header = {"format": "facepgm", "version": 1, "kind": "model", "content": None, "arrays": 1}
    with zipfile.ZipFile(saved, "w") as changed:
        changed.writestr("content.json", json.dumps(header))
        with changed.open("0.npy", "w") as member:
            np.save(member, np.array([{}]))
    with pytest.raises(fp.DataError, match="allow_pickle"):
        fp.load(saved)


def test_a_failed_save_leaves_the_old_file(saved):
    before = saved.read_bytes()
    with pytest.raises(fp.ModelError, match=r"the model holds .*lambda.* cannot be saved"):
        archive.write(saved, "model", [np.ones(3), lambda: 0])
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])
