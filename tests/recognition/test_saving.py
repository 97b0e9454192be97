"""The recogniser's file: what it can hold, and what it refuses."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from sklearn import (
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    model_selection,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
)
from sklearn.pipeline import make_pipeline

import facepgm as fp
from facepgm.data import simulate
from facepgm.storage import archive

FACES = simulate(4, 5, seed=1)

OWN_FILE = """
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import facepgm as fp
from facepgm.features.motion import RegionMotion

Path(__file__).with_name("was-run").touch()


def network(classes, dimension):
    net = fp.Network()
    net.gaussian("V", dimension, given=[net.discrete("AU", classes, static=True)])
    return net


@dataclass(frozen=True)
class Laplace:
    centres: np.ndarray

    def log_density(self, values):
        return -abs(values[:, None] - self.centres).sum(axis=2)

    def statistics(self, values, weights):
        return np.column_stack([weights.sum(axis=0), weights.T @ values])

    def updated(self, statistics):
        return Laplace(statistics[:, 1:] / statistics[:, :1])


def own_distribution(classes, dimension):
    net = fp.Network()
    au = net.discrete("AU", classes, static=True)
    net.custom("V", dimension, Laplace(np.zeros((2, dimension))), given=[au])
    return net


def averages(sequences):
    return np.array([rows.mean(axis=0) for rows in sequences])


def own_function(target):
    return make_pipeline(RegionMotion(), FunctionTransformer(averages), LogisticRegression())


def nameless(target):
    summary = FunctionTransformer(lambda sequences: averages(sequences))
    return make_pipeline(RegionMotion(), summary, LogisticRegression())
"""


@pytest.fixture
def own(tmp_path):
    def train(function):
        (tmp_path / "own.py").write_text(OWN_FILE)
        model = f"{tmp_path / 'own.py'}:{function}"
        recogniser = fp.train_recogniser(FACES, model, "AU25", calibration_folds=0)
        (tmp_path / "was-run").unlink()
        return recogniser

    return train


@pytest.fixture
def file(tmp_path):
    fp.train_recogniser(FACES, "static", "AU25", calibration_folds=0).save(tmp_path / "saved")
    return tmp_path / "saved"


def test_a_network_from_a_file_needs_that_file_no_more(own, tmp_path):
    recogniser = own("network")
    recogniser.save(tmp_path / "saved")
    (tmp_path / "own.py").unlink()
    loaded = fp.Recogniser.load(tmp_path / "saved")
    assert_frame_equal(loaded.predict(FACES), recogniser.predict(FACES), check_exact=True)
    assert "V" in loaded.models["AU25"].network


@pytest.mark.parametrize(
    ("function", "needed"), [("own_function", "averages"), ("own_distribution", "Laplace")]
)
def test_own_code_runs_only_when_it_is_handed_in(own, tmp_path, function, needed):
    recogniser = own(function)
    recogniser.save(tmp_path / "saved")
    with pytest.raises(fp.DataError, match=f"needs {needed}.*--code FILE.py"):
        fp.Recogniser.load(tmp_path / "saved")
    assert not (tmp_path / "was-run").exists()
    loaded = fp.Recogniser.load(tmp_path / "saved", code=tmp_path / "own.py")
    assert_frame_equal(loaded.predict(FACES), recogniser.predict(FACES), check_exact=True)
    (tmp_path / "other.py").write_text("")
    with pytest.raises(fp.DataError, match=r"other\.py does not define"):
        fp.Recogniser.load(tmp_path / "saved", code=tmp_path / "other.py")


def test_a_failed_save_names_the_cause_and_keeps_the_earlier_file(own, file):
    before = file.read_bytes()
    with pytest.raises(fp.ModelError, match=r"FunctionTransformer\.func holds .*lambda.*with def"):
        own("nameless").save(file)
    assert file.read_bytes() == before


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "steps",
    [
        [impute.SimpleImputer(), decomposition.PCA(2), svm.SVC()],
        [preprocessing.FunctionTransformer(np.tanh), neighbors.KNeighborsClassifier()],
        [feature_selection.SelectKBest(k=2), naive_bayes.GaussianNB()],
        [preprocessing.StandardScaler(), discriminant_analysis.LinearDiscriminantAnalysis()],
        [ensemble.RandomForestClassifier(3)],
        [ensemble.GradientBoostingClassifier(n_estimators=2)],
        [ensemble.HistGradientBoostingClassifier(max_iter=1, max_depth=2)],
        [neural_network.MLPClassifier(4, max_iter=3)],
        [model_selection.GridSearchCV(linear_model.LogisticRegression(), {"C": [1, 9]}, cv=2)],
    ],
    ids=lambda steps: type(steps[-1]).__name__,
)
def test_scikit_learn_estimators_survive(steps, tmp_path):
    rng = np.random.default_rng(0)
    rows, new = rng.normal(size=(2, 60, 3))
    fitted = make_pipeline(*steps).fit(rows, rows[:, 0] > 0)
    archive.write(tmp_path / "saved", "test", fitted)
    loaded = archive.read(tmp_path / "saved", "test", type(fitted))
    method = "predict_proba" if hasattr(fitted, "predict_proba") else "decision_function"
    np.testing.assert_array_equal(getattr(loaded, method)(new), getattr(fitted, method)(new))


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped", "text"])
def test_a_damaged_file_is_refused(file, damage):
    whole = file.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    file.write_bytes(
        {"empty": b"", "cut": whole[:middle], "flipped": flipped, "text": b"a,b\n"}[damage]
    )
    with pytest.raises(fp.DataError, match="saved is damaged"):
        fp.Recogniser.load(file)
