import numpy as np
import pytest

from facepgm import ModelError
from facepgm.classifiers.hankel import svm
from facepgm.data import simulate
from facepgm.recognition.catalogue import build
from facepgm.recognition.fitting import fit
from facepgm.recognition.targets import select_targets


@pytest.fixture(scope="module")
def faces():
    return simulate(subjects=5, clips_per_subject=4)


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        ("hankel-nn", {"descriptor": "LD"}, "descriptor"),
        ("hankel-nn", {"window": "6"}, "frame labels only"),
        ("hankel-vote", {"window": "2", "order": "3"}, "window"),
        ("hankel-svm", {"codebook": "0"}, "codebook"),
        ("hankel-hmm", {"states": "100000"}, "states"),
        ("hankel-hmm", {"seed": "-1"}, "seed"),
        ("hankel-kernel", {"order": "0"}, "order"),
        ("raw-dtw", {"variance": "99"}, "variance"),
    ],
)
def test_a_bad_option_fails_before_any_fit(faces, model, options, words):
    with pytest.raises(ModelError, match=words):
        build(model, select_targets(faces, "emotion"), options)


def test_the_kernel_models_inner_folds_are_by_subject(faces, monkeypatch):
    seen = []
    monkeypatch.setattr(svm, "_mean_recall", lambda *given: seen.extend(given[2]) or 0.0)
    targets = select_targets(faces, "emotion")
    fit(build("hankel-kernel", targets), faces.clips, targets)
    subjects = np.array([clip.subject for clip in faces])
    assert seen
    assert not any(set(subjects[train]) & set(subjects[test]) for train, test in seen)


@pytest.mark.parametrize("model", ["hankel-nn", "hankel-svm"])
@pytest.mark.parametrize(("given", "used"), [("none", "none"), ("auto", "clip")])
def test_no_centring_is_not_mistaken_for_the_default(faces, model, given, used):
    settings = build(model, select_targets(faces, "emotion"), {"centring": given}).get_params()
    assert [value for name, value in settings.items() if name.endswith("centring")] == [used]
