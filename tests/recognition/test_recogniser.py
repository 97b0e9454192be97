"""Training, saving, loading and predicting, on simulated faces."""

import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import facepgm as fp
from facepgm.data import Clip, Corpus, resample, simulate, simulate_pain
from facepgm.data.clip import frame_times
from facepgm.face.schemes import REGIONS
from facepgm.recognition import catalogue
from facepgm.recognition.contract import abilities
from facepgm.recognition.names import MODELS

FACES = simulate(6, 5, seed=1)
NEW = [clip.unlabelled() for clip in simulate(2, 2, seed=2)]
PAIN = simulate_pain(3, 3, 600, seed=3)


def trained(model, target, options=None, corpus=FACES, **settings):
    settings.setdefault("calibration_folds", 0)
    return fp.train_recogniser(corpus, model, target, options, **settings)


@pytest.fixture(scope="module")
def smile():
    return trained("hmm", "AU12", {"mixtures": 1}, simulate(12, 6), calibration_folds=3)


def uses():
    for name in MODELS:
        for level in abilities(catalogue.find(name)).levels:
            yield name, level


@pytest.mark.parametrize(("name", "level"), list(uses()))
def test_every_catalogue_model_predicts_the_same_after_loading(name, level, tmp_path):
    if name == "hmm-pomegranate" and not find_spec("pomegranate"):
        pytest.skip("pomegranate is an extra, and is not installed")
    builder = catalogue.find(name)
    quick = {"iterations": 1, "mixtures": 1, "state_choices": "1,2", "mixture_choices": "1"}
    options = {key: quick[key] for key in quick if key in catalogue.all_options(builder)}
    if level == "frames":
        corpus, target, new = PAIN, "pain", [PAIN[0].cut(0, 40), PAIN[1].cut(0, 30)]
    else:
        corpus, target, new = FACES, "emotion" if "expression" in name else "AU12,AU25", NEW
    recogniser = trained(name, target, options, corpus)
    before = recogniser.predict(new)
    recogniser.save(tmp_path / "saved")
    loaded = fp.Recogniser.load(tmp_path / "saved")

    assert_frame_equal(loaded.predict(new), before, rtol=0, atol=1e-12)
    assert before["score"].between(0, 1).all()
    assert before["score"].nunique() > 1 or name == "majority"
    alone = before[before["clip"] == new[1].name].reset_index(drop=True)
    assert_frame_equal(loaded.predict(new[1]), alone, atol=1e-9)


def test_a_new_process_gives_the_same_numbers(smile, tmp_path):
    smile.save(tmp_path / "smile.fpgm")
    script = (
        "import facepgm as fp; from facepgm.data import simulate; "
        "print(*fp.Recogniser.load('smile.fpgm').predict(simulate(2, 2, seed=2))['score'])"
    )
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert list(map(float, run.stdout.split())) == smile.predict(NEW)["score"].tolist(), run.stderr


def test_it_recognises_new_subjects_without_their_labels():
    new = simulate(10, 6, seed=5)
    answers = trained("static", "AU12", corpus=simulate(12, 6), calibration_folds=3).predict(new)
    truth = np.array([clip.labels["AU12"] for clip in new])
    assert roc_auc_score(truth, answers["score"]) > 0.8
    assert answers["predicted"].astype(int).tolist() == (answers["score"] > 0.5).tolist()
    assert list(answers) == ["clip", "target", "predicted", "score"]


def test_many_classes_each_get_a_column():
    answers = trained("static", "emotion").predict(NEW)
    each = answers.filter(regex="^p_")
    np.testing.assert_allclose(each.sum(axis=1), 1)
    assert ("p_" + answers["predicted"]).tolist() == each.idxmax(axis=1).tolist()
    assert answers["score"].tolist() == each.max(axis=1).tolist()


def test_resolution_and_position_do_not_matter(smile):
    larger = [replace(clip, landmarks=3 * clip.landmarks + 200) for clip in NEW]
    assert_frame_equal(smile.predict(larger), smile.predict(NEW), atol=1e-8)


def test_another_frame_rate_is_resampled(smile):
    faster = [resample(clip, 120) for clip in NEW]
    assert_frame_equal(smile.predict(faster), smile.predict(NEW), atol=1e-6)


def test_a_recording_without_times_has_the_training_rate():
    slow = [replace(clip, times=frame_times(len(clip), 12)) for clip in FACES]
    recogniser = trained("hmm", "AU12", {"mixtures": 1}, Corpus(slow))
    untimed = replace(FACES[0], timed=False)
    assert_frame_equal(recogniser.predict(untimed), recogniser.predict(slow[0]))


def test_68_landmarks_serve_a_recogniser_of_66():
    recogniser = trained("static", "pain", corpus=PAIN)
    fewer = replace(NEW[0], landmarks=np.delete(NEW[0].landmarks, [60, 64], axis=1))
    assert_frame_equal(recogniser.predict(NEW[0]), recogniser.predict(fewer))


def with_noise_as_flow(clips):
    rng = np.random.default_rng(0)
    return [replace(c, flow={r: rng.normal(size=(len(c), 2)) for r in REGIONS}) for c in clips]


def test_flow_in_the_input_does_not_replace_the_landmarks_of_training(smile):
    assert_frame_equal(smile.predict(with_noise_as_flow(NEW)), smile.predict(NEW))


def test_flow_is_demanded_only_by_a_model_that_reads_it():
    filmed = Corpus(with_noise_as_flow(FACES))
    with pytest.raises(fp.DataError, match="no optical flow, on which the recogniser was trained"):
        trained("hmm", "AU12", {"mixtures": 1}, filmed).predict(NEW)
    assert_frame_equal(
        trained("static", "AU12", corpus=filmed).predict(NEW),
        trained("static", "AU12").predict(NEW),
    )


def signals(count, shift, seed):
    """Plain tables whose class shifts the first column."""
    rng = np.random.default_rng(seed)
    clips = []
    for index in range(count):
        values = rng.normal(size=(8, 3)) + np.array([shift * (index % 2), 0, 0])
        about = {"values": values, "columns": ("a", "b", "c"), "labels": {"kind": index % 2}}
        clips.append(Clip(str(index), frame_times(8), str(index // 4), **about))
    return Corpus(clips)


def test_columns_of_a_table_are_matched_by_name_or_else_by_position(smile):
    corpus = signals(12, 1.0, 0)
    recogniser, clip = trained("hmm", "kind", {"mixtures": 1}, corpus), corpus[0]
    expected = recogniser.predict(clip)
    shuffled = replace(clip, values=clip.values[:, [2, 0, 1, 1]], columns=("C", "A", "b", "more"))
    assert_frame_equal(recogniser.predict(shuffled), expected)
    assert_frame_equal(recogniser.predict(replace(clip, columns=())), expected)
    with pytest.raises(fp.DataError, match="has 4 columns"):
        recogniser.predict(replace(shuffled, columns=()))
    with pytest.raises(fp.DataError, match=r"holds a face, but .* a table of 3 columns"):
        recogniser.predict(NEW)
    with pytest.raises(fp.DataError, match="has no facial landmarks"):
        smile.predict(clip)


def test_held_out_subjects_mend_a_model_that_learns_its_training_clips_by_heart():
    corpus, new = signals(48, 0.0, 0), signals(300, 0.0, 1)
    truth = [clip.labels["kind"] for clip in new]
    own, mended = (
        log_loss(truth, trained("hmm", "kind", {}, corpus, calibration_folds=n).predict(new).score)
        for n in (0, 3)
    )
    # The classes do not differ, so even odds are the best answer.
    assert mended < np.log(2) + 0.03 < own - 0.1


def test_a_model_that_needs_every_training_clip_is_still_trained():
    def every_neighbour(target):
        last = FunctionTransformer(lambda clips: [clip.values[-1] for clip in clips])
        return make_pipeline(last, KNeighborsClassifier(24))

    recogniser = trained(every_neighbour, "kind", corpus=signals(24, 1.0, 0), calibration_folds=3)
    assert recogniser.predict(signals(1, 1.0, 1))["score"].tolist() == [0.5]


def test_notes_say_what_calibration_could_not_do(smile):
    assert "simulated clips of 12 subjects" in smile.notes[0]
    assert "subjects held out" in smile.notes[1]
    few = trained("static", "kind", corpus=signals(8, 3.0, 0), calibration_folds=3)
    assert not few.calibrations
    assert "Too few examples" in few.notes[-1]
    assert not trained("frame-by-frame", "pain", corpus=PAIN, calibration_folds=3).calibrations


def test_bad_requests_are_refused_by_name(smile):
    with pytest.raises(fp.DataError, match=f"{NEW[0].name}: every frame is lost"):
        smile.predict(replace(NEW[0], landmarks=NEW[0].landmarks * np.nan))
    with pytest.raises(fp.DataError, match="arrays go into a Clip"):
        smile.predict(NEW[0].landmarks)
    with pytest.raises(fp.ModelError, match="labels whole clips"):
        smile.events(NEW)
    with pytest.raises(fp.ModelError, match="phase-hmm: it labels frames"):
        trained("phase-hmm", "AU12")
    with pytest.raises(fp.ModelError, match="2 or more folds"):
        trained("static", "AU12", calibration_folds=1)


def test_rows_come_clip_by_clip():
    answers = trained("static", "AU25,AU12").predict(NEW[:2])
    expected = [(clip.name, target) for clip in NEW[:2] for target in ("AU25", "AU12")]
    assert pd.MultiIndex.from_frame(answers[["clip", "target"]]).tolist() == expected
