"""What a model of clips hands on to its classifier."""

import pytest
from sklearn.preprocessing import FunctionTransformer

from facepgm.classifiers.folds import inner_folds
from facepgm.data import simulate
from facepgm.recognition.catalogue import build, find
from facepgm.recognition.clips import features_of
from facepgm.recognition.contract import abilities
from facepgm.recognition.fitting import fit
from facepgm.recognition.targets import select_targets

FACES = simulate(6, 6)
# People take turns, so that blocks of time would not be folds by subject.
CLIPS = sorted(FACES, key=lambda clip: clip.name[::-1])


@pytest.mark.parametrize(
    ("model", "module", "options"),
    [
        ("hmm-nested", "hmm", {"state_choices": "1", "mixture_choices": "1"}),
        ("au-network", "joint", {"iterations": 1}),
        ("hankel-kernel", "hankel.svm", {}),
    ],
)
def test_inner_folds_keep_each_subject_on_one_side(model, module, options, monkeypatch):
    made = []

    def watched(*arguments, **keywords):
        made.extend(inner_folds(*arguments, **keywords))
        return made

    monkeypatch.setattr(f"facepgm.classifiers.{module}.inner_folds", watched)
    targets = select_targets(FACES, "AU25")
    fit(build(model, targets, options), CLIPS, targets, abilities(find(model)).jointly)
    assert len(made) > 1
    for train, test in made:
        assert not {CLIPS[i].subject for i in train} & {CLIPS[i].subject for i in test}


def test_features_made_by_lambdas_are_remembered_apart():
    short = FunctionTransformer(lambda clips: [clip.times[:2] for clip in clips])
    longer = FunctionTransformer(lambda clips: [clip.times[:3] for clip in clips])
    assert [len(features_of(each, CLIPS)[0]) for each in (short, longer)] == [2, 3]
    assert features_of(short, CLIPS)[0] is features_of(short, CLIPS)[0]
