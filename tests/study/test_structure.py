from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import facepgm as fp
from facepgm.cli import main
from facepgm.data import Clip, Corpus
from facepgm.data.simulation.chains import coupled_chains, simulate_chains
from facepgm.report.structure import structure_answer
from facepgm.study import Conditions, compare, compare_structures
from facepgm.study.contenders import ARMS
from facepgm.study.samples import Sample
from tests.study.corpora import QUICK, faces

SMALL = {"states": 2, "folds": 2, "workers": 1}
TRUTH = coupled_chains([(0, 1)], chains=3, states=2, dimension=2, odds=9)
MINE = """
import facepgm as fp

def Network(streams):
    net = fp.Network()
    for name, width in streams.items():
        net.gaussian(name, width, net.discrete(f"S {name}", 2, fp.previous(f"S {name}")))
    return net
"""


@cache
def chains(frames=800):
    return simulate_chains(TRUTH, subjects=12, frames=frames)


@cache
def curves():
    return compare_structures(chains(), sizes=[200, 3000], **SMALL)


def two_halves(classes, dimension):
    net = fp.Network()
    label = net.discrete("AU", classes, static=True)
    for name, width in (("A", dimension // 2), ("B", dimension - dimension // 2)):
        state = net.discrete(f"S{name}", 2, [label, fp.previous(f"S{name}")])
        net.gaussian(name, width, [label, state])
    return net


def test_on_a_true_dbn_the_learned_one_wins_and_nears_the_truth():
    found = curves()
    last = found.curves.query("frames == 3000").set_index("arm")
    clips = [{f"V{i}": c.values[:, 2 * i : 2 * i + 2] for i in range(3)} for c in chains()]
    truth = TRUTH.log_likelihood(clips).sum() / chains().frames
    assert last.loc["learned-dbn", "log_likelihood"] == pytest.approx(truth, abs=0.02)
    assert last.loc["learned-dbn", "low"] < truth < last.loc["learned-dbn", "high"]
    assert last["parameters"].to_dict() == dict(zip(ARMS, [27, 33, 35, 51, 159, 44], strict=True))
    assert list(found.usual_edges()) == [("V0", "V1")]
    answer = structure_answer(found)
    assert "beats its flat HMM throughout, from 200 to 3,000" in answer and "V0 → V1" in answer


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_found_in_noise_even_if_it_is_skewed_and_correlated(seed):
    rng = np.random.default_rng(seed)
    noise = rng.exponential(size=(10, 100, 3)) @ rng.normal(size=(3, 3))
    clips = [Clip(str(i), np.arange(100) / 30, str(i), values=own) for i, own in enumerate(noise)]
    found = compare_structures(Corpus(clips), sizes=[400], **SMALL)
    assert structure_answer(found).startswith("No structure in time") and found.edges.empty


def test_the_answer_gives_the_amount_at_which_the_curves_cross():
    effects = curves().effects.copy()
    effects.loc[effects["first"] == "flat-hmm", ["value", "low", "high"]] = [
        [1, 0.5, 2],
        [-1, -2, -0.5],
    ]
    answer = structure_answer(replace(curves(), effects=effects))
    assert "below about 770 training frames: it clearly wins at 200, and loses at 3,000" in answer


def test_no_subject_is_tested_where_it_trains_or_chooses_a_prior():
    sample = Sample.of(chains(), None, 3, seed=0)
    for train, validation, test in sample.sides(0):
        assert sorted([*train, *validation, *test]) == list(range(len(sample.owner)))
        assert not set(sample.owner[test]) & set(sample.owner[[*train, *validation]])


def test_one_recording_with_gaps_is_cut_into_stretches():
    values = np.array(chains()[0].values)
    values[100:300], values[::7, 0] = np.nan, np.nan
    alone = Corpus([replace(chains()[0], values=values)])
    found = compare_structures(alone, sizes=[200], **SMALL)
    assert found.curves.notna().all().all() and "stretches" in found.run["protocol"]


def test_without_labels_the_command_runs_it_alone_with_your_network(tmp_path, capsys):
    (tmp_path / "data").mkdir()
    for clip in chains(50):
        table = pd.DataFrame(clip.values, columns=clip.columns)
        table.to_csv(tmp_path / "data" / f"{clip.name}.csv", index=False)
    (tmp_path / "My net.py").write_text(MINE)
    words = ["compare", tmp_path / "data", "--arms", f"{tmp_path}/My net.py:Network"]
    words += ["--streams", "<a>=V0*;b=V1_0,V1_1", "--states", "2", "--folds", "2", "--workers", "1"]
    for _ in range(2):
        assert main([*words, "--out", tmp_path / "out"]) == 0
    printed = capsys.readouterr()
    assert "4 of 4 fits are kept" in printed.err and "its own flat HMM" in printed.out
    gains = pd.read_csv(tmp_path / "out/structure.csv").set_index("arm")["gain"]
    assert list(gains.index) == [*ARMS, "My net.py:Network-dbn", "My net.py:Network-flat-hmm"]
    assert gains.iloc[-2] == pytest.approx(gains["independent-dbn"])
    assert gains.iloc[-1] == pytest.approx(gains["flat-hmm"])
    assert "<a>" not in (tmp_path / "out/report.html").read_text()


def test_a_network_with_classes_joins_both_parts():
    found = compare(faces(), QUICK, arms=two_halves, target="AU12", folds=2, workers=1)
    own = {"two_halves-dbn", "two_halves-flat-hmm"}
    assert found.failures.empty and set(found.effects["factor"]) == {"flattening"}
    assert own < set(found.summary().index) and own < set(found.structure.summary().index)


def test_what_cannot_run_is_refused_if_asked_for_and_else_noted():
    with pytest.raises(fp.ModelError, match=r"Coupled chains-dbn: .*'V0': 4.* the streams hold"):
        compare(chains(), arms=coupled_chains().network)
    with pytest.raises(fp.ModelError, match="343 joint states"):
        compare(chains(), Conditions(states=7))
    few = Corpus([clip.cut(len(clip) - 3, len(clip)) for clip in faces()])
    found = compare(few, QUICK, arms=["static", "structure"], target="AU12", folds=2, workers=1)
    assert found.structure is None and "structure study was left out" in found.run["notes"][-1]
