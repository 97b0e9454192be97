from pathlib import Path

import numpy as np
import pytest

from facepgm import ModelError
from facepgm.face.alignment import as_complex
from facepgm.face.facs import AU_REGIONS
from facepgm.face.schemes import IBUG_68
from facepgm.video import Layout, Region, grid
from facepgm.video.entropy import CANDIDATES, entropy, most_informative, motion_counts
from facepgm.video.normalisation import CORNER, EXTENT
from facepgm.video.regions import LANDMARKS, LAYOUTS

FACE = as_complex(IBUG_68.neutral)


@pytest.mark.parametrize(("name", "count"), [("grid", 24), ("large", 8), ("landmarks", 13)])
def test_layouts_are_symmetric_in_view_and_cover_every_action_unit(name, count):
    layout = LAYOUTS[name]
    first, last = layout.boxes(FACE)
    centres = (first + last) / 2
    assert len(centres) == count
    assert abs(centres[:, None] + centres.conj()).min(axis=1).max() < 1e-9
    for margin in (first - CORNER, CORNER + EXTENT - last):
        assert min(margin.real.min(), margin.imag.min()) > 0
    assert all(layout.covering(parts) for parts in AU_REGIONS.values())


def test_a_part_on_the_midline_is_covered_from_both_sides():
    assert LAYOUTS["large"].covering(["upper_lip"]) == ("right_mouth", "left_mouth")
    assert grid(2, 2).covering(["left_eye"]) == ("row_1_column_2",)


def test_a_layout_is_saved_and_checked(tmp_path):
    LANDMARKS.save(tmp_path / "layout.zip")
    assert Layout.load(tmp_path / "layout.zip") == LANDMARKS
    with pytest.raises(ModelError, match="different name"):
        Layout(LANDMARKS.regions[:1] * 2)
    with pytest.raises(ModelError, match="'lip'"):
        Region("lip", (68,), 0, 0, 1, 1)


def test_entropy_counts_directions_and_speeds_but_not_noise_or_lost_frames():
    noise = [(0.01, 0), (0, 0.01), (-0.01, 0), (0, -0.01)]
    varied = [(1, 0), (0, 1), (0.1, 0), (0, 0)]
    half_lost = [(-1, 0.01), (-1, -0.01), (np.nan, np.nan), (np.nan, np.nan)]
    counts = motion_counts(np.stack([noise, varied, half_lost], axis=1))
    assert counts.sum(axis=1).tolist() == [4, 4, 2]
    assert entropy(counts).tolist() == [0, 2, 0]


def test_the_box_with_the_richest_motion_wins_on_both_sides():
    velocities = np.zeros((50, len(CANDIDATES.regions), 2))
    assert most_informative(motion_counts(velocities)) == LANDMARKS
    index = CANDIDATES.names.index("left_lip_corner_41")
    velocities[:, index] = np.random.default_rng(0).standard_normal((50, 2))
    learned = most_informative(motion_counts(velocities))
    right, left = learned.regions[9:11]
    wanted = CANDIDATES.regions[index]
    assert (left.x, left.y, left.width) == (wanted.x, wanted.y, wanted.width)
    assert right.mirrored() == left


def test_a_left_region_has_a_right_twin():
    left = Region("left_cheek", (45, 54), 0.1, 0.1, 0.4, 0.3)
    assert left.mirrored() == Region("right_cheek", (36, 48), -0.1, 0.1, 0.4, 0.3)
    assert left.mirrored().mirrored() == left


def test_a_point_named_twice_counts_twice_in_the_mean():
    first, last = Layout([Region("a", (3, 3, 9), 0, 0, 1, 1)]).boxes(np.arange(68) + 0j)
    assert (first + last) / 2 == pytest.approx([5])


def test_a_layout_of_format_1_opens():
    assert Layout.load(Path(__file__).with_name("layout-format-1.zip")) == grid(2, 2)
