"""Recognisers that a release saved, with the answers that it gave. All saw simulated faces only.

Never write these files again: they stand for the files that users hold.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import facepgm as fp
from facepgm.data import Clip
from facepgm.data.clip import frame_times
from facepgm.recognition.timelines import frame_table
from tests.video.films import own_cache  # noqa: F401

SAVED = Path(__file__).parent / "saved"
RELEASED = [
    pytest.param(
        file,
        id=f"{file.parent.name}/{file.stem}",
        marks=[pytest.mark.tracks] * file.stem.endswith("pictures"),
    )
    for file in sorted(SAVED.rglob("*.fpgm"))
]


def face(name, landmarks):
    return Clip(name, frame_times(len(landmarks)), landmarks=landmarks.astype(float))


def table(name, landmarks):
    clip = face(name, landmarks)
    heights = (clip.landmarks - clip.landmarks[:, 27:28])[:, [19, 48, 57], 1] / 100
    return Clip(name, clip.times, values=heights, columns=("brow", "corner", "lip"))


def inputs_of(file):
    if file.parent == SAVED:
        return face("simulated", np.load(SAVED / "simulated_face.npy"))
    if file.stem.endswith("pictures"):
        return file.with_name("simulated_pictures")
    make = table if file.stem.endswith("table") else face
    with np.load(file.with_name("simulated_faces.npz")) as faces:
        return [make(name, landmarks) for name, landmarks in faces.items()]


def assert_answers(recogniser, file):
    inputs = inputs_of(file)
    found = {".csv": recogniser.predict(inputs)}
    if file.with_suffix(".causal.csv").exists():
        found[".causal.csv"] = frame_table(recogniser.timelines(inputs, causal=True))
    # The tracker computes in single precision, which differs among processors.
    tolerance = 0.01 if file.stem.endswith("pictures") else 1e-6
    for suffix, answers in found.items():
        expected = pd.read_csv(file.with_suffix(suffix), dtype={"predicted": str})
        assert_frame_equal(answers, expected, check_dtype=False, rtol=0, atol=tolerance)


@pytest.mark.parametrize("file", RELEASED)
def test_a_released_file_gives_its_answers_also_when_saved_again(file, tmp_path):
    recogniser = fp.Recogniser.load(file)
    assert_answers(recogniser, file)
    recogniser.save(tmp_path / "again")
    assert_answers(fp.Recogniser.load(tmp_path / "again"), file)
