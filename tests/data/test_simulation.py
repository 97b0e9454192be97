import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from facepgm import DataError
from facepgm.data import read_corpus, simulate, simulate_pain
from facepgm.data.simulation.writing import write_simulated_faces, write_simulated_pain
from facepgm.face.alignment import head_pose
from facepgm.face.facs import PAPER_AUS
from facepgm.features.shape import ApexDisplacement


@pytest.fixture(scope="module")
def corpus():
    return simulate()


def test_the_seed_fixes_everything():
    assert simulate(2, 2, seed=1).digest == simulate(2, 2, seed=1).digest
    assert simulate(2, 2, seed=1).digest != simulate(2, 2, seed=2).digest


def test_units_occur_together_and_heads_move(corpus):
    units = {unit: [clip.labels[unit] for clip in corpus] for unit in PAPER_AUS}
    assert corpus.simulated
    assert min(map(sum, units.values())) >= 10
    assert np.corrcoef(units["AU1"], units["AU2"])[0, 1] > 0.5
    assert np.corrcoef(units["AU24"], units["AU25"])[0, 1] < -0.2
    assert np.median([abs(head_pose(clip.landmarks)[-1, 0]) for clip in corpus]) > 0.01


def test_units_can_be_learned_but_not_perfectly(corpus):
    features, scores = 30 * np.vstack(ApexDisplacement().transform(corpus)), []
    for unit in PAPER_AUS:
        truth = [clip.labels[unit] for clip in corpus]
        fitted = LogisticRegression(solver="liblinear").fit(features[:120], truth[:120])
        scores.append(roc_auc_score(truth[120:], fitted.decision_function(features[120:])))
    assert 0.85 < np.mean(scores) < 0.99


def test_pain_has_the_size_of_the_archive():
    corpus = simulate_pain()
    scores = np.concatenate([clip.frame_labels["PSPI"] for clip in corpus])
    assert (len(corpus.subjects), len(corpus), corpus.frames) == (25, 200, 48_398)
    assert corpus[0].scheme.points == 66
    assert 0.1 < np.mean(scores > 0) < 0.3
    assert 10 <= scores.max() <= 16


def test_written_faces_are_read_back_as_simulated(tmp_path):
    write_simulated_faces(tmp_path, 2, 2, seed=3)
    corpus = read_corpus(tmp_path)
    assert corpus.simulated
    for read, made in zip(corpus, simulate(2, 2, seed=3), strict=True):
        assert_array_equal(read.landmarks, made.landmarks)
        assert read.labels.items() <= made.labels.items()
        assert read.labels.keys() >= {name for name, value in made.labels.items() if value}
    assert read_corpus(tmp_path / "Landmarks/S001/001").simulated


def test_written_pain_is_read_back_from_scores_or_from_codes(tmp_path):
    write_simulated_pain(tmp_path, 2, 2, 300, seed=0)
    made = simulate_pain(2, 2, 300, seed=0)
    assert any(clip.frame_labels["pain"].any() for clip in made)
    assert read_corpus(tmp_path).digest == made.digest
    (tmp_path / "Frame_Labels/PSPI").rename(tmp_path / "aside")
    assert read_corpus(tmp_path).digest == made.digest


def test_nothing_is_overwritten_or_left_half_written(tmp_path):
    with pytest.raises(ValueError, match="subjects must be a whole number from 1 to 999"):
        write_simulated_faces(tmp_path / "new", 0)
    assert not any(tmp_path.iterdir())
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(DataError, match="is there already"):
        write_simulated_faces(tmp_path, 1, 1)
