"""Faces that a recogniser was not made for, as simulated ones can show them."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import facepgm as fp
from facepgm.data import Clip, read_clip, simulate
from facepgm.data.clip import frame_times
from facepgm.face.deformation import smooth_field
from facepgm.face.pose import turned
from facepgm.recognition.inputs import InputForm
from facepgm.recognition.training import train_recogniser
from facepgm.video import Extractor
from tests.face.test_rest import FACE, showing
from tests.recognition.test_builtin import clip_of
from tests.video import films
from tests.video.films import own_cache  # noqa: F401

UNITS = ["AU1", "AU4", "AU9", "AU12", "AU25"]
RISING = np.linspace(0, 1, 12)


@cache
def trained(target="units"):
    if target == "units":
        return train_recogniser(simulate(20, 7), "au-network", UNITS)
    return train_recogniser(simulate(20, 7), "expression-dbn", target)


@cache
def strangers():
    return list(simulate(8, 7, seed=5))


def test_few_strangers_are_refused():
    failures = []
    trained().predict(strangers(), failures)
    trained("emotion").predict(strangers(), failures)
    assert len(failures) <= 2


@pytest.mark.parametrize("turn", [(0, 0, 0), (0, 10, 0), (-20, -10, 0)])
def test_a_face_at_rest_shows_no_unit_and_has_no_emotion_however_it_turns(turn):
    clip = clip_of(turned(FACE, np.outer(RISING, turn)))
    assert trained().predict(clip)["score"].max() < 0.02
    with pytest.raises(fp.NoAnswerError, match="face: the face stays at rest"):
        trained("emotion").predict(clip)


def test_a_nod_changes_no_answer():
    smile = showing(AU12=RISING)
    ahead, nodding = (
        trained().predict(clip_of(turned(smile, np.outer(RISING, [0, d, 0])))) for d in (0, 10)
    )
    assert ahead.set_index("target")["predicted"].to_dict() == {
        u: str(int(u == "AU12")) for u in UNITS
    }
    assert_allclose(nodding["score"], ahead["score"], atol=0.02)


def test_a_turn_that_may_be_the_label_is_kept():
    nods = [clip_of(turned(FACE, np.outer(RISING, [0, 15, 0])), frame_labels={"nod": RISING > 0.5})]
    assert_allclose(InputForm.of(nods).conform(nods[0]).landmarks, nods[0].landmarks)
    assert InputForm.of([replace(nods[0], labels={"AU12": 0})]).facing


def test_nothing_is_measured_across_a_cut():
    first, second = (strangers()[index].landmarks[0] for index in (0, 7))
    clip = Clip("cut", frame_times(12), landmarks=[first] * 6 + [second + 40] * 6)
    assert trained().predict(clip)["score"].max() < 0.02
    stated = replace(clip, landmarks=[first] * 6 + [second] * 6, cuts=(0.2,))
    assert trained().predict(stated)["score"].max() < 0.02


def test_another_trackers_points_are_adapted():
    # Its brows lie lower, and all its points lie a little elsewhere.
    bias = 2 * smooth_field(np.random.default_rng(0), reach=0.05)[0]
    bias[17:27, 1] += 25
    other = [replace(clip, landmarks=clip.landmarks + bias) for clip in strangers()]
    truth = {clip.name: clip.labels["emotion"] for clip in strangers()}

    def accuracy(recogniser, clips):
        table = recogniser.predict(clips, [])
        return (table["predicted"] == table["clip"].map(truth)).mean()

    adapting = trained("emotion")
    assert all(adapting.experience.adapted(clip) is not clip for clip in other)
    assert accuracy(adapting, other) > accuracy(adapting, strangers()) - 0.06
    assert accuracy(adapting, other) > accuracy(replace(adapting, experience=None), other)


@pytest.mark.parametrize(
    ("shapes", "reason"),
    [
        (showing(AU12=np.ones(9), AU25=np.ones(9)), "smiles broadly in its first frame"),
        (turned(FACE, np.tile([65.0, 0, 0], (9, 1))), "the head is turned too far in 9"),
        ([FACE, *[FACE * np.nan] * 8], "1 of its 9 frames can be used"),
        (
            FACE
            + 0.12
            * (np.arange(68)[:, None] > 47)
            * np.random.default_rng(0).normal(0, 3, (9, 68, 2)),
            "do not draw a face",
        ),
    ],
    ids=["held", "turned", "one frame", "noise"],
)
def test_a_clip_that_cannot_be_answered_is_named_and_the_others_are_answered(shapes, reason):
    odd, good = clip_of(shapes, "odd"), strangers()[0]
    with pytest.raises(fp.NoAnswerError, match=f"no answer for odd: .*{reason}"):
        trained().predict(odd)
    with pytest.warns(UserWarning, match=reason):
        assert set(trained().predict([odd, good])["clip"]) == {good.name}


def test_a_clip_that_is_turned_away_is_left_out_of_training():
    away = clip_of(turned(FACE, np.tile([65.0, 0, 0], (9, 1))), "away", labels={"AU12": 1})
    notes = train_recogniser([*strangers(), away], "static", "AU12").notes
    assert any("Left out" in note and "away" in note for note in notes)


def test_a_table_on_another_scale_is_refused():
    rng = np.random.default_rng(0)
    clips = [
        Clip(
            str(n),
            frame_times(9),
            values=rng.normal(n % 2, 1, (9, 2)),
            columns=("a", "b"),
            labels={"y": n % 2},
        )
        for n in range(20)
    ]
    recogniser = train_recogniser(clips, "static", "y")
    with pytest.raises(fp.NoAnswerError, match="column 'b' lies far outside"):
        recogniser.predict(replace(clips[0], values=clips[0].values * [1, 1000]))


@pytest.mark.tracks
def test_a_recogniser_measures_as_its_tables_were_measured(tmp_path):
    folder = films.folder_of(tmp_path / "smile", films.smile()[1])
    chosen = Extractor(landmarker="mesh", flow="3drs")
    for name, extractor in {"own": chosen, "usual": Extractor()}.items():
        extractor.extract(folder).table().to_csv(tmp_path / f"{name}.csv", index=False)
    table = read_clip(tmp_path / "own.csv")
    form = InputForm.of([table])
    assert form.measured_with == chosen.record
    for clip in (form.read(folder)[0], read_clip(folder)):
        assert_allclose(form.conform(clip).flow["chin"], table.flow["chin"], atol=1e-6)
    with pytest.raises(
        fp.NoAnswerError, match="flow lucas-kanade, and the training clips with 3drs"
    ):
        form.conform(read_clip(tmp_path / "usual.csv"))
