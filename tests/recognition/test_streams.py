import numpy as np
import pytest

from facepgm.data import simulate
from facepgm.recognition.catalogue import build
from facepgm.recognition.fitting import fit
from facepgm.recognition.targets import encode, select_targets

FACES = simulate(16, 7)
TRAIN, TEST = FACES.clips[:84], FACES.clips[84:]
EMOTION = select_targets(FACES, "emotion")


def fitted(model, **options):
    return fit(build(model, EMOTION, options), TRAIN, EMOTION)


@pytest.mark.parametrize(
    "kind",
    ["stream", "coupled", "factorial", "minimum-duration", "explicit-duration"],
)
def test_each_tells_seven_emotions_apart(kind):
    assert fitted(f"{kind}-hmm").score(TEST, encode(TEST, EMOTION[0])) > 0.5


def test_autoregression_with_its_many_parameters_is_at_twice_chance():
    assert fitted("autoregressive-hmm").score(TEST, encode(TEST, EMOTION[0])) > 2 / 7


def test_refinement_fits_the_training_labels_better():
    truth = np.arange(len(TRAIN)), encode(TRAIN, EMOTION[0])
    before, after = (
        np.log(fitted("stream-hmm", refinements=steps).predict_proba(TRAIN)[truth]).sum()
        for steps in (0, 5)
    )
    assert after > before + 1


@pytest.mark.parametrize(
    ("kind", "across_frames"),
    [("stream", 1), ("coupled", 4), ("factorial", 2), ("autoregressive", 2)],
)
def test_each_name_builds_its_own_graph(kind, across_frames):
    network = build(f"{kind}-hmm", EMOTION).classifier.network
    assert (
        sum(parent.lagged for each in network.variables for parent in each.parents) == across_frames
    )
