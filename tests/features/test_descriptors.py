from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from facepgm import DataError, ModelError
from facepgm.data import Clip, simulate, simulate_pain
from facepgm.features import descriptors
from facepgm.features.descriptors import FrameDescriptor, describe, principal_components


@pytest.fixture(scope="module")
def clips():
    return simulate(subjects=3, clips_per_subject=3).clips


def test_descriptors_are_coordinates_distances_or_both(clips):
    clip = clips[0]
    coordinates, distances, both = (describe(clip, kind, "none") for kind in ("L", "D", "L+D"))
    assert_allclose(coordinates, clip.landmarks.reshape(len(clip), 136))
    assert_allclose(np.sort(distances), [np.sort(pdist(shape)) for shape in clip.landmarks])
    assert_allclose(both, np.hstack([coordinates, distances]))


@pytest.mark.parametrize("alignment", ["all", "stable"])
def test_alignment_removes_position_size_and_roll(clips, alignment):
    moved = replace(clips[0], landmarks=clips[0].landmarks @ [[2, 1], [-1, 2]] + 30)
    expected = describe(clips[0], "L+D", alignment)
    assert_allclose(describe(moved, "L+D", alignment), expected, atol=1e-9)


@pytest.mark.parametrize("kind", ["L", "D"])
def test_new_clips_are_put_on_the_training_clips_axes(clips, kind):
    oracle = PCA(0.99).fit(np.vstack([describe(clip, kind) for clip in clips[1:]]))
    expected = oracle.transform(describe(clips[0], kind))
    frames = oracle.n_samples_
    expected /= (oracle.explained_variance_ * (frames - 1) / frames) ** 0.25
    FrameDescriptor(kind).fit(clips)  # what is kept from this fit must not serve the next
    (found,) = FrameDescriptor(kind).fit(clips[1:]).transform(clips[:1])
    assert_allclose(np.abs(found), np.abs(expected), atol=1e-3)


@pytest.mark.parametrize("decay", [0.8, 0.975])
def test_leading_axes_of_many_dimensions_keep_the_share(decay):
    frames = np.random.default_rng(0).normal(size=(700, 600)) * decay ** np.arange(600)
    frames -= frames.mean(axis=0)
    axes, variances = principal_components(frames, 0.99)
    assert_allclose(axes.T @ axes, np.eye(len(variances)), atol=1e-9)
    assert (frames @ axes).var(axis=0).sum() >= 0.99 * frames.var(axis=0).sum()
    assert len(variances) <= PCA(0.99).fit(frames).n_components_ + 1


def test_long_corpora_are_sampled_evenly(monkeypatch):
    monkeypatch.setattr(descriptors, "MOST_FRAMES", 10)
    values = np.random.default_rng(0).normal(size=(40, 2))
    tables = [Clip("t", np.arange(len(v)), values=v) for v in np.split(values, [7, 9])]
    assert_allclose(FrameDescriptor().fit(tables).mean_, values[::4].mean(axis=0))


def test_a_frame_with_a_lost_point_is_lost_and_no_other(clips):
    landmarks = clips[0].landmarks.copy()
    landmarks[2, 5] = np.nan
    found = FrameDescriptor("D").fit_transform([replace(clips[0], landmarks=landmarks), clips[1]])
    assert np.isnan(found[0][2]).all()
    assert np.isfinite(np.delete(found[0], 2, axis=0)).all()


def test_constant_frames_give_one_component_of_zeros():
    (found,) = FrameDescriptor().fit_transform([Clip("t", np.arange(4), values=np.ones((4, 3)))])
    assert found.tolist() == [[0]] * 4


def test_unsuitable_clips_and_settings_are_named(clips):
    other = simulate_pain(1, 1, 20)[0]
    with pytest.raises(DataError, match=f"{other.name} gives 132 values"):
        FrameDescriptor().fit(clips).transform([other])
    with pytest.raises(DataError, match="table has no facial landmarks"):
        FrameDescriptor("D").fit([Clip("table", np.arange(2), values=np.eye(2))])
    for name, value in {"descriptor": "X", "variance": 99, "whitening": -1}.items():
        with pytest.raises(ModelError, match=name):
            FrameDescriptor(**{name: value}).fit(clips)
