import shutil
import tracemalloc

import cv2
import numpy as np
import pandas as pd
import pytest

from facepgm import DataError, ModelError
from facepgm.face.alignment import as_complex, as_points, region_centres
from facepgm.face.schemes import REGIONS
from facepgm.video import Extractor, Layout, Normaliser, Region, extractor, write_overlay
from facepgm.video.images import Square
from facepgm.video.tracking import Sighting, Tracker
from tests.video.films import EYE_DISTANCE, folder_of, movie_of, portrait, showing, smile

PIXELS_A_FRAME = EYE_DISTANCE / 30


def drifting(frames):
    """A rigid face that goes (1, -0.5) px, turns 0.01 rad and grows 0.3% a frame."""
    steps, pivot = np.arange(frames)[:, None], 160 + 95j + 0.15j * EYE_DISTANCE
    face = as_complex(showing("AU12", [0])) - pivot
    return as_points(face * np.exp(steps * (0.003 + 0.01j)) + pivot + steps * (1 - 0.5j))


@pytest.mark.tracks
@pytest.mark.parametrize(
    "stages", [{"landmarker": "mesh"}, {"landmarker": "attention"}, {"detector": "viola-jones"}]
)
def test_a_smile_is_tracked_and_measured(tmp_path, stages):
    truth, pictures = smile()
    found = Extractor(**stages).extract(folder_of(tmp_path / "f", pictures))
    assert np.linalg.norm(found.landmarks - truth, axis=2)[:, 17:].mean() < 0.07 * EYE_DISTANCE
    assert tuple(found.flow) == REGIONS
    assert np.isnan(found.velocities[0]).all()
    summed, moved = (
        found.velocities[1:].sum(axis=0) / 30,
        np.diff(region_centres(truth[::5]), axis=0),
    )
    assert np.corrcoef(summed.ravel(), moved.ravel())[0, 1] > 0.95
    assert summed[REGIONS.index("left_lip_corner")] == pytest.approx([0.104, -0.096], abs=0.035)
    assert found.notes == ()


@pytest.mark.parametrize("jitter", [pytest.param(None, marks=pytest.mark.tracks), 0.5])
def test_head_motion_leaves_the_regions_and_is_kept_apart(tmp_path, jitter):
    truth = drifting(12)
    given = jitter and truth + np.random.default_rng(0).normal(0, jitter, truth.shape)
    found = Extractor().extract(folder_of(tmp_path / "f", list(portrait().film(truth))), given)
    assert np.linalg.norm(found.velocities[1:], axis=2).mean() * PIXELS_A_FRAME < 0.1
    expected = [1 / EYE_DISTANCE, -0.5 / EYE_DISTANCE, 0.01, 0.003]
    assert found.head[1:].mean(axis=0) / 30 == pytest.approx(expected, rel=0.15)


def test_uneven_timestamps_give_the_same_speed(tmp_path):
    """Positions 0, 1, 3 at 0, 1/30 and 3/30 s."""
    truth = showing("AU1", [0, 0.2, 0.6])
    movie = movie_of(tmp_path / "v.mov", list(portrait().film(truth)), durations=[1, 2, 1])
    first, second = Extractor().extract(movie, truth).flow["left_inner_brow"][1:, 1]
    inner_brow = portrait().flow(*truth[:2])[68:85, 168:187, 1].mean()
    assert first * PIXELS_A_FRAME == pytest.approx(inner_brow, abs=0.15)
    assert inner_brow < -1
    assert second == pytest.approx(first, rel=0.08)


@pytest.mark.tracks
def test_a_sideways_video_with_a_rotation_tag_gives_the_same_features(tmp_path):
    pictures = smile()[1][:3]
    upright = Extractor().extract(movie_of(tmp_path / "a.mov", pictures))
    sideways = movie_of(tmp_path / "b.mov", [np.rot90(p).copy() for p in pictures], 1)
    assert Extractor().extract(sideways).table().equals(upright.table())


@pytest.mark.tracks
@pytest.mark.parametrize("change", ["on its head", "far", "tight", "grey"])
def test_awkward_faces_are_found(tmp_path, change):
    points, picture = smile()[0][0], smile()[1][0]
    picture, points = {
        "on its head": (picture[::-1, ::-1].copy(), (319, 255) - points),
        "far": (np.pad(picture, ((500, 324), (1300, 300), (0, 0))), points + np.array([1300, 500])),
        "tight": (picture[55:215, 92:228], points - (92, 55)),
        "grey": (cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), points),
    }[change]
    found = Extractor().extract(folder_of(tmp_path / "f", [picture]))
    assert np.linalg.norm(found.landmarks[0] - points, axis=1)[17:].mean() < 0.1 * EYE_DISTANCE


@pytest.mark.tracks
def test_frames_without_a_face_are_missing(tmp_path):
    pictures = [*smile()[1]]
    pictures[2] = np.zeros_like(pictures[2])
    found = Extractor().extract(folder_of(tmp_path / "f", pictures))
    assert found.success.tolist() == [True, True, False, True, True, True]
    assert np.isnan(found.velocities).all(axis=(1, 2)).tolist() == [1, 0, 1, 1, 0, 0]
    assert found.notes == ("no face in 1 of 6 frames, whose values are missing",)
    with pytest.raises(DataError, match="dark: no face was found in any of its 2 frames"):
        Extractor().extract(folder_of(tmp_path / "dark", [pictures[2]] * 2))


@pytest.mark.tracks
def test_the_largest_face_is_followed_and_never_swapped(tmp_path):
    large = smile()[1][0]
    small = np.pad(cv2.resize(large, None, fx=0.75, fy=0.75), ((32, 32), (0, 0), (0, 0)), "edge")
    both, one = np.hstack([small, large]), np.hstack([small, 0 * large])
    found = Extractor().extract(folder_of(tmp_path / "f", [both, one, both]))
    assert found.landmarks[:, 30, 0] == pytest.approx([400, np.nan, 400], abs=5, nan_ok=True)
    assert found.notes[0].startswith("2 faces were seen")


@pytest.mark.parametrize(
    ("followed", "side", "swapped"), [(2, 120, True), (2, 80, False), (30, 120, False)]
)
def test_only_a_passing_face_gives_way_and_only_to_a_larger_one(followed, side, swapped):
    first, bystander, other = Square(100j, 100), Square(200 + 100j, 50), Square(400 + 100j, side)

    def landmarker(faces, square):
        there = [face for face in faces if abs(face.centre - square.centre) < 20]
        return Sighting(showing("AU12", [0])[0], there[0]) if there else None

    tracker = Tracker(list, landmarker, facing=True)
    found = [tracker(faces) for faces in [[first, bystander]] * followed + [[other]] * 32]
    assert [seen and seen.square for seen in found[followed:]] == (
        [None] * 30 + [other if swapped else None] * 2
    )
    assert swapped or tracker([first, other]).square == first


def test_a_region_outside_the_picture_is_missing(tmp_path):
    truth, pictures = smile()
    found = Extractor().extract(folder_of(tmp_path / "f", [p[:190] for p in pictures]), truth)
    assert [name for name, flow in found.flow.items() if np.isnan(flow[1:]).any()] == ["chin"]


def test_given_landmarks_must_fit_the_frames(tmp_path):
    truth, pictures = smile()
    folder = folder_of(tmp_path / "f", pictures)
    for wrong in (truth[:4], np.vstack([truth, truth])):
        with pytest.raises(DataError, match=f"has 6 frames, but .* landmarks for {len(wrong)}"):
            Extractor().extract(folder, wrong)
    with pytest.raises(DataError, match=r"shape \(6, 5, 2\)"):
        Extractor().extract(folder, truth[:, :5])
    widened = Extractor().extract(folder, np.delete(truth, [60, 64], axis=1)).landmarks
    assert np.array_equal(widened, truth[:, [*range(60), 48, 61, 62, 63, 54, 65, 66, 67]])


def test_every_stage_can_be_replaced(tmp_path, own_cache):
    truth, pictures = smile()

    def lower_half_sinks(before, after, earlier):
        flow = np.zeros((*before.shape, 2))
        flow[len(flow) * 2 // 3 :, :, 1] = 2
        return flow

    found = Extractor(
        detector=lambda picture: [Square(160 + 130j, 250)],
        landmarker=lambda picture, square: truth[0],
        normaliser=Normaliser(eye_distance=40),
        regions=Layout([Region("jaw", (8,), 0, 0, 0.4, 0.2)]),
        flow=lower_half_sinks,
    ).extract(folder_of(tmp_path / "f", pictures))
    assert found.flow["jaw"][1:] == pytest.approx(np.tile([0, 2 / 40 * 30], (5, 1)))
    assert not list(own_cache.iterdir())
    with pytest.raises(ModelError, match="did you mean 'lucas-kanade'"):
        Extractor(flow="lucas_kanade")


def test_the_cache_goes_by_content_and_settings(tmp_path, own_cache, monkeypatch):
    truth, pictures = smile(3)
    reads, read_frames = [], extractor.read_frames
    monkeypatch.setattr(extractor, "read_frames", lambda *a: reads.append(a) or read_frames(*a))
    folder = folder_of(tmp_path / "f", pictures)
    first = Extractor().extract(folder, truth).table()
    assert (
        Extractor().extract(shutil.copytree(folder, tmp_path / "copy"), truth).table().equals(first)
    )
    assert len(reads) == 1

    (entry,) = own_cache.rglob("*.npz")
    entry.write_bytes(entry.read_bytes()[:-50])
    assert Extractor().extract(folder, truth).table().equals(first)
    Extractor(regions="grid").extract(folder, truth)
    Extractor(flow="dis").extract(folder, truth)
    Extractor(cache=False).extract(folder, truth)
    Extractor(cuts=True, turning=False).extract(folder, truth)
    Extractor().extract(folder, truth, rate=25)
    Extractor().extract(folder, truth + 1)
    shutil.copy(folder / "0.bmp", folder / "1.bmp")
    Extractor().extract(folder, truth)
    assert len(reads) == 9


def test_frames_are_not_kept(tmp_path):
    truth, pictures = smile()
    folder = folder_of(tmp_path / "f", pictures * 20)
    tracemalloc.start()
    try:
        Extractor(normaliser=Normaliser(32), cache=False).extract(
            folder, np.tile(truth, (20, 1, 1))
        )
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 25 * pictures[0].nbytes


def test_without_flow_there_are_only_points(tmp_path):
    truth, pictures = smile(3)
    folder = folder_of(tmp_path / "f", pictures)
    found = Extractor(flow="none").extract(folder, truth)
    assert found.flow == {}
    assert list(found.table())[138:] == ["y_67", "yaw", "pitch", "roll", "cut", "measured_with"]
    write_overlay(folder, found, tmp_path / "look.png")
    assert cv2.imread(str(tmp_path / "look.png")).shape == (400, 1600, 3)


def test_a_record_is_stable_text_that_gives_the_extractor_back(tmp_path):
    released = (
        "detector=blazeface landmarker=mesh flow=lucas-kanade regions=landmarks eye_distance=64 "
        "cuts=no turning=no"
    )
    assert Extractor(landmarker="mesh", cache=False).record == released
    other = Extractor(
        detector="viola-jones", landmarker="attention", flow="3drs", regions="grid",
        normaliser=Normaliser(48), cuts=True, turning=False,
    )  # fmt: skip
    truth, pictures = smile(3)
    other.extract(folder_of(tmp_path / "f", pictures), truth).table().to_csv(tmp_path / "t.csv")
    (record,) = set(pd.read_csv(tmp_path / "t.csv")["measured_with"])
    assert Extractor.from_record(record) == other
    assert Extractor(landmarker="attention").record.endswith("cuts=yes turning=yes")


def test_a_record_that_cannot_be_followed_is_refused():
    layout = Layout([Region("jaw", (8,), 0, 0, 0.4, 0.2)])
    record = Extractor(regions=layout).record
    with pytest.raises(DataError, match="own regions"):
        Extractor.from_record(record)
    assert Extractor.from_record(record, regions=layout).layout == layout
    usual = Extractor().record
    for wrong in ("", usual + " blur=2", *(usual.replace(w, w + "x") for w in ("64", "blazeface"))):
        with pytest.raises(DataError, match=repr(wrong)):
            Extractor.from_record(wrong)
