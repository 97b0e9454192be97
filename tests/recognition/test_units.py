from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from facepgm.data import Clip, Corpus, simulate
from facepgm.data.clip import frame_times
from facepgm.errors import DataError, ModelError
from facepgm.face.facs import PAPER_AUS
from facepgm.recognition.catalogue import build
from facepgm.recognition.fitting import fit
from facepgm.recognition.targets import encode, select_targets

FACES = simulate(24, 7)
TRAIN, TEST = FACES.clips[:112], FACES.clips[112:]
UNITS = select_targets(FACES, "au")
QUICK = {"weight": 0.7}


def fitted(model, targets=UNITS, clips=TRAIN, options=QUICK):
    return fit(build(model, targets, options), clips, targets, jointly=True)


def accuracy(model, targets=UNITS, clips=TEST):
    truth = np.column_stack([encode(clips, target) for target in targets])
    return np.mean(model.predict([clip.unlabelled() for clip in clips]) == truth)


def there_and_back(clip):
    frames = np.concatenate([clip.landmarks, clip.landmarks[::-1]])
    return replace(clip, landmarks=frames, times=frame_times(len(frames)))


@pytest.fixture(scope="module")
def network():
    return fitted("au-network", options={})


def test_it_is_far_ahead_of_always_absent(network):
    absent = np.mean([clip.labels[unit] == 0 for clip in TEST for unit in PAPER_AUS])
    assert absent < 0.82 and accuracy(network) > 0.9


def test_phases_rise_from_neutral_to_apex_and_fall_back(network):
    surprise = next(clip for clip in TEST if clip.labels["AU27"])
    phases = network.explain(there_and_back(surprise)).phases
    assert len(phases) == 2 * len(surprise)
    assert list(phases[[0, len(surprise), -1]]) == ["neutral", "apex", "neutral"]


def test_clips_that_end_at_rest_are_recognised():
    model = fitted("au-network", clips=[there_and_back(clip) for clip in TRAIN])
    assert accuracy(model, clips=[there_and_back(clip) for clip in TEST]) > 0.89


def test_an_answer_does_not_depend_on_the_other_clips(network):
    alone, together = network.predict_proba(TEST[:1]), network.predict_proba(TEST)
    assert np.array(alone)[:, 0] == pytest.approx(np.array(together)[:, 0])


def test_a_clip_with_no_face_gets_the_training_shares(network):
    lost = replace(TEST[0], landmarks=np.nan * TEST[0].landmarks)
    shares = [np.mean([clip.labels[unit] for clip in TRAIN]) for unit in PAPER_AUS]
    evened = expit((1 - network.classifier.balance) * logit(shares))
    assert np.array(network.predict_proba([lost]))[:, 0, 1] == pytest.approx(evened, abs=0.04)


def test_a_still_picture_is_judged_by_its_shape(network):
    assert accuracy(network, clips=[clip.cut(len(clip) - 1, len(clip)) for clip in TEST]) > 0.85


@pytest.mark.parametrize("options", [{"streams": "halves"}, {"refinements": 2}, {"unseen": False}])
def test_variants_learn(options):
    assert accuracy(fitted("au-network", options=QUICK | options)) > 0.87


def test_partly_labelled_clips_are_used():
    rng = np.random.default_rng(0)
    partly = [
        replace(clip, labels={k: v for k, v in clip.labels.items() if rng.random() < 0.8})
        for clip in TRAIN
    ]
    assert accuracy(fitted("au-network", clips=partly)) > 0.87


def test_a_plain_table_in_any_units_gives_the_same_answers():
    def answers(units):
        rng, clips = np.random.default_rng(0), []
        for i in range(40):
            values = rng.normal(0, 0.3, (8, 3)) + np.outer(np.linspace(0, 1, 8), [i % 2, 0, 0])
            values[:, 2] = 7
            clips.append(Clip(str(i), range(8), values=values * units, labels={"nod": i % 2}))
        targets = select_targets(Corpus(clips), "nod")
        model = fitted("au-network", targets, clips[:20])
        assert accuracy(model, targets, clips[20:]) > 0.85
        return model.predict_proba(clips)[0]

    assert answers([1e-4, 1e5, 1]) == pytest.approx(answers([1, 1, 1]))


def test_the_expression_dbn_gives_the_emotion_with_its_units():
    emotion = select_targets(FACES, "emotion")
    model = fitted("expression-dbn", emotion)
    assert accuracy(model, emotion) > 0.75
    found = model.explain(next(c for c in TEST if c.labels["emotion"] == "happiness").unlabelled())
    assert found.chances["emotion"]["happiness"] > 0.5
    assert found.chances["AU12"]["present"] > 0.5 and "AU12" in found.units.split("+")


def test_the_expression_dbn_says_what_labels_it_lacks():
    clips = [replace(clip, labels={"emotion": clip.labels["emotion"]}) for clip in TRAIN]
    with pytest.raises(DataError, match="labelled with 'emotion' and with AUs"):
        fitted("expression-dbn", select_targets(FACES, "emotion"), clips)


def test_relations_are_learned_and_become_the_graph():
    brows = select_targets(FACES, "AU1,AU2,AU12")
    model = fitted("au-relations", brows)
    parents = {
        v.name: {p.name for p in v.parents} for v in model.classifier_.model_.network.variables
    }
    assert "AU1" in parents["AU2"] or "AU2" in parents["AU1"]
    assert accuracy(model, brows) > 0.85


@pytest.mark.parametrize(
    "options", [{"steps": 0}, {"weight": 0}, {"refinements": -1}, {"seed": -1}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(ModelError, match=next(iter(options))):
        build("au-network", UNITS, options)


def test_units_that_do_not_add_up_are_told_from_each_alone():
    """Either label alone moves the signal, and both together leave it at rest."""
    rng, clips = np.random.default_rng(0), []
    for index in range(160):
        first, second = index % 2, index // 2 % 2
        rise = np.linspace(0, 1, 10)[:, None] * [4 * (first != second), 4 * first]
        values, labels = rise + rng.normal(0, 0.2, (10, 2)), {"AU1": first, "AU4": second}
        clips.append(Clip(str(index), frame_times(10), values=values, labels=labels))
    targets = select_targets(Corpus(clips), ["AU1", "AU4"])
    assert accuracy(fitted("au-network", targets, clips[:120]), targets, clips[120:]) > 0.95
