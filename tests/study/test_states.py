from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats
from sklearn.metrics import adjusted_rand_score

import facepgm as fp
from facepgm.cli import main
from facepgm.data import Clip, Corpus, resample, simulate_states
from facepgm.face.deformation import ACTION_UNITS, deform, random_face
from facepgm.report.states import states_report
from facepgm.study.states.groups import Grouping, group_tests, grouping
from facepgm.study.states.measures import Labelled, person_tables


@pytest.fixture(scope="module")
def found():
    """Three states, with another frame rate, lost frames, a pause and a constant column."""
    clips = list(simulate_states(3, subjects=12, seconds=20, longer=4, seed=1))
    clips[0] = resample(clips[0], 60)
    values = clips[1].values.copy()
    values[100:110] = values[200:300] = np.nan
    clips[1] = replace(clips[1], values=values, name="<b>lost</b>")
    columns = (*clips[0].columns, "age")
    clips = [
        replace(clip, values=np.c_[clip.values, np.where(clip.lost, np.nan, age)], columns=columns)
        for age, clip in enumerate(clips)
    ]
    return fp.find_states(clips, states="2-4", by="Group")


def test_planted_states_and_a_longer_dwell_are_found(found):
    truth = np.concatenate([clip.frame_labels["state"] for clip in found.corpus])
    lost = np.concatenate([clip.lost for clip in found.corpus])
    assert (found.frames["state"].isna() == lost).all()
    path = found.frames["state"][~lost].to_numpy(int)
    assert len(found.names) == 3
    assert found.stable
    assert adjusted_rand_score(truth[~lost], path) > 0.95
    assert found.names[path[truth[~lost] == 0][0] - 1] == "rest"
    longer = np.bincount(path[truth[~lost] == 1]).argmax()
    dwell = found.tests.query("measure == 'dwell' and p <= 0.05")
    assert dwell["state"].tolist() == [longer]
    assert (dwell["low"] > 0).all()
    assert found.notes == ["Left out, as constant within each subject: age."]


def test_one_still_face_hides_no_state():
    first, *others = simulate_states(3, subjects=10, seconds=25, seed=2)
    found = fp.find_states([replace(first, values=0.03 * first.values), *others], states=3)
    assert found.stable and any(first.subject in note for note in found.notes)
    commonest = found.people.query("subject == @first.subject").nlargest(1, "occupancy")
    assert found.names[commonest["state"].item() - 1] == "rest"


def test_examples_lie_in_their_state(found):
    assert len(found.examples) == 15
    for each in found.examples.itertuples():
        own = found.frames[found.frames["clip"] == each.clip]
        inside = own["time"].between(each.start - 0.001, each.end - 0.001)
        assert set(own["state"][inside].dropna()) == {each.state}


def test_the_saved_recogniser_gives_the_same_states(found, tmp_path):
    found.save(tmp_path)
    again = fp.Recogniser.load(tmp_path / "states.fpgm").predict(found.corpus)
    expected = found.frames["state"].astype("string").fillna("lost")
    assert again["predicted"].tolist() == expected.tolist()


def test_the_report_shows_every_part_and_keeps_names_as_text(found):
    report = states_report(found)
    names = {getattr(block, "name", None) for block in report.blocks()}
    assert {"profiles", "examples", "groups", "differences", "diagram", "ribbons"} <= names
    assert report.answer.startswith("3 states recur")
    assert "<b>lost" not in report.html()


def noise(memory, shape):
    rng = np.random.default_rng(0)
    fresh = rng.normal(size=(8, 400, 3)) + rng.normal(size=(8, 400, 1))
    values = shape(signal.lfilter([1], [1, -memory], fresh, axis=1))
    return [Clip(f"c{n}", np.arange(400) / 30, values=each) for n, each in enumerate(values)]


@pytest.mark.parametrize(
    ("clips", "verdict"),
    [
        (noise(0.9, lambda x: x.clip(0)), "noise gives as much"),
        (noise(0, np.exp), "a state does not last"),
    ],
)
def test_noise_has_no_states_though_its_halves_agree(clips, verdict):
    found = fp.find_states(clips, states="2-3")
    assert found.choice["verdict"][0] == verdict
    assert set(found.frames["state"]) == {1}
    assert states_report(found).answer.startswith("No stable states exist")


def test_visits_bridge_lost_frames_but_no_pause():
    times = np.r_[np.arange(10), 100 + np.arange(4)] / 10
    states = np.array([1, 1, 0, 1, 2, 2, 1, 1, 2, 2, 2, 2, 1, 1])
    clip = Clip("c", times, values=np.where(states, 1.0, np.nan)[:, None])
    people, moves = person_tables(Labelled(clip, states, times, times).visits, 3)
    assert people["seconds"].tolist() == pytest.approx([0.8, 0.6, 0])
    assert people["visits"].tolist() == [3, 3, 0]
    assert people["dwell"].tolist() == pytest.approx([0.4, 0.3, np.nan], nan_ok=True)
    assert people["visits_per_minute"].tolist() == pytest.approx([120 / 1.4, 120 / 1.4, 0])
    assert moves["count"].tolist() == [2, 0, 2, 0, 0, 0]


def compared(values, paired):
    """values: (2 groups, subjects, states) occupancies."""
    group, subject, state = np.indices(values.shape).reshape(3, -1)
    who = {"group": np.array(["a", "b"])[group], "subject": subject + 100 * group * (not paired)}
    people = pd.DataFrame(who | {"state": state + 1, "occupancy": values.ravel()})
    people = people.assign(dwell=1.0, visits_per_minute=np.nan)
    moves = people.assign(to=1, share=1.0)
    return group_tests(people, moves, Grouping("g", {}, paired, [("a", "b")], []), 0)


@pytest.mark.parametrize("paired", [False, True])
def test_one_test_agrees_with_scipy(paired):
    rng = np.random.default_rng(1)
    a, b = values = rng.normal(size=(2, 7)) + rng.normal(size=7) + [[0], [1]]
    (row,) = compared(values[..., None], paired).itertuples()
    kind = "samples" if paired else "independent"
    exact = stats.permutation_test((b, a), lambda x, y: x.mean() - y.mean(), permutation_type=kind)
    t = stats.ttest_rel(b, a) if paired else stats.ttest_ind(b, a, equal_var=False)
    assert row.p == pytest.approx(exact.pvalue, abs=0.015)
    assert (row.low, row.high) == pytest.approx(t.confidence_interval())
    assert row.effect_low < row.effect < row.effect_high
    assert row.effect == pytest.approx(t.statistic * np.sqrt((2 - paired) / 7), rel=0.14)


@pytest.mark.parametrize("paired", [False, True])
def test_many_compared_nothing_seldom_find_anything(paired):
    values = np.random.default_rng(2).exponential(size=(20, 2, 8, 20))
    smallest = pd.DataFrame(compared(each, paired)[["p", "p_uncorrected"]].min() for each in values)
    assert (smallest["p"] <= 0.05).sum() <= 3
    assert (smallest["p_uncorrected"] <= 0.05).sum() >= 8


def labelled(text, **more):
    """A word for each subject, and in it a letter for each recording."""
    return Corpus([
        Clip(f"{s}.{n}", [0, 1], f"s{s}", values=[[0], [0]], labels={"g": letter}, **more)
        for s, word in enumerate(text.split())
        for n, letter in enumerate(word)
    ])  # fmt: skip


def test_conditions_within_subjects_are_paired():
    assert not grouping(labelled("aa a a a b b b bb"), "g").paired
    design = grouping(labelled("ab ab ab ab ab ba a"), "g")
    assert design.paired
    assert "Only the 6 subjects" in design.notes[0]


@pytest.mark.parametrize(
    ("corpus", "options", "message"),
    [
        (labelled("a a a a b b b"), {"by": "g"}, "too few subjects .* 'b' for 3"),
        (labelled("ab ab ab ab ab"), {"by": "g"}, "too few subjects for a paired test: 5"),
        (labelled("a a a ab b b b b"), {"by": "g"}, r"varies within 1 of 8 subjects \(s3"),
        (labelled("a", frame_labels={"f": [0, 1]}), {"by": "f"}, "'f' varies within 0.0"),
        (labelled("a a a a"), {"by": "g"}, "nothing to compare"),
        (labelled("a b"), {"by": "h"}, "no label 'h'"),
        (noise(0, abs), {"by": "g"}, "manifest"),
        (labelled("a b"), {}, "4 frames are too few"),
        ([*labelled("a"), Clip("f", [0], landmarks=np.ones((1, 68, 2)))], {}, "give one kind"),
        (noise(0, np.zeros_like), {}, "every column is constant"),
        (noise(0, abs), {"states": "2-99"}, "2 to 30 states"),
        (noise(0, abs), {"network": lambda states, dimension: 3}, "must return a Network"),
    ],
)
def test_what_cannot_be_answered_is_named(corpus, options, message):
    with pytest.raises(fp.FacePGMError, match=message):
        fp.find_states(corpus, **options)


def test_landmarks_are_read_through_the_built_in_units(tmp_path):
    rng, truth = np.random.default_rng(0), np.arange(300) // 30 % 2
    smile = np.isin(ACTION_UNITS, ["AU6", "AU12"]) * truth[:, None]
    faces = [
        100 * deform(random_face(rng), smile) + rng.normal(200, 0.2, (300, 68, 2)) for _ in "abcd"
    ]
    clips = [Clip(n, np.arange(300) / 30, landmarks=f) for n, f in zip("abcd", faces, strict=True)]
    found = fp.find_states([*clips, clips[0].cut(0, 1, "picture")], states=2)
    assert [each.item for each in found.corpus.left_out] == ["picture"]
    assert "AU12" in found.names[found.frames["state"][45] - 1]
    assert adjusted_rand_score(found.frames["state"], np.tile(truth, 4)) > 0.8
    found.save(tmp_path)
    again = fp.Recogniser.load(tmp_path / "states.fpgm").predict(clips[0])
    assert again["predicted"].astype(int).tolist() == found.frames["state"][:300].tolist()


def test_a_network_of_another_family_is_judged_on_raw_values():
    def gamma(states, dimension):
        net = fp.Network()
        net.discrete("S", states, given=[fp.previous("S")])
        net.gamma("V", dimension, given=["S"], zeros=True)
        return net

    (clip,) = simulate_states(2, subjects=1, seconds=20)
    for network in gamma, gamma(2, 17):
        found = fp.find_states(clip, states=2, network=network, raw=True)
        assert found.stable
        assert adjusted_rand_score(found.frames["state"], clip.frame_labels["state"]) > 0.9
        assert "fewer than 4 subjects" in found.notes[0]


OWN = """
import facepgm as fp

def two(states, dimension):
    net = fp.Network()
    net.discrete("Mood", states, given=[fp.previous("Mood")])
    net.gaussian("Upper", 7, given=["Mood"], tied=True)
    net.gaussian("Lower", dimension - 7, given=["Mood"], tied=True)
    return net
"""


def test_the_command_takes_a_network_and_prefers_intensities(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(OWN)
    (tmp_path / "data").mkdir()
    for clip in simulate_states(2, subjects=4, seconds=10):
        table = pd.DataFrame(clip.values, columns=clip.columns)
        table.assign(timestamp=clip.times, pose_Tx=1).to_csv(f"data/{clip.name}.csv", index=False)
    assert main(["states", "data", "--states", "2", "--model", "own.py:two", "--out", "out"]) == 0
    assert "17 columns" in capsys.readouterr().out
    assert "Upper" in fp.Recogniser.load("out/states.fpgm").models["state"].network
    frames = pd.read_csv("out/frames.csv")
    assert list(frames)[:5] == ["clip", "subject", "frame", "time", "state"]
    assert adjusted_rand_score(frames["state"][-300:], clip.frame_labels["state"]) > 0.9
    assert main(["predict", "out/states.fpgm", "data/s01.csv", "--events", "--plot", "p.svg"]) == 0
    assert len(capsys.readouterr().out.splitlines()) > 3
