from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from facepgm.data import simulate
from facepgm.report import study_report, write_report
from facepgm.report.page import Table
from facepgm.report.plots import roc_curves
from facepgm.report.search import search_report
from facepgm.report.sentences import answer
from facepgm.study import Arm, Conditions, Contrast, cross_validate, evaluate
from facepgm.study.topology_search import search
from tests.report.test_page import ODD, Page

QUICK = {"iterations": 1, "mixtures": 1, "calibrate": False}
SMALL = {"folds": 2, "workers": 1}


@pytest.fixture(scope="module")
def corpus():
    return simulate(subjects=6, seed=0)


@pytest.fixture(scope="module")
def study(corpus):
    arms = [Arm("hmm", "hmm", QUICK), Arm(ODD, "state-dbn", QUICK), "majority"]
    contrasts = [Contrast("family", "hmm", ODD, "Two graphs.")]
    return cross_validate(corpus, arms, target=["AU1", "AU12"], contrasts=contrasts, **SMALL)


@pytest.fixture(scope="module")
def evaluation(corpus):
    return evaluate(corpus, "hmm", QUICK, target="emotion", **SMALL)


def tables(report):
    return {block.name: block for block in report.blocks() if isinstance(block, Table)}


def test_a_study_report_has_every_part(study, tmp_path):
    page = Page(write_report(study, tmp_path).read_text(encoding="utf-8"))
    figures = {path.stem for path in (tmp_path / "figures").glob("*.svg")}
    assert figures > {"effects", "roc", "confusion", "network-hmm", "training", "regions"}
    assert ODD in page.words
    assert "script" not in page.tags
    text = "".join(page.words)
    assert "On simulated data: The best of 2 models" in text
    assert "make the very same predictions" in text
    assert study.run["data"]["digest"] in text

    rows = study.predictions[study.predictions["arm"] == "hmm"]
    correct = (rows["truth"] == rows["predicted"]).groupby(rows["target"]).mean()
    written = pd.read_csv(tmp_path / "tables" / "accuracy-by-target.csv", index_col="target")
    assert np.allclose(written["hmm"], [*correct[["AU1", "AU12"]], correct.mean()])
    assert f"(accuracy {correct.mean():.1%}" in text


def test_confusion_has_the_truth_in_rows(evaluation):
    rows = evaluation.predictions[evaluation.predictions["arm"] == "hmm"]
    counts = (
        tables(study_report(evaluation))["confusion"].data.set_index(["arm", "true"]).loc["hmm"]
    )
    assert counts.to_numpy().sum() == len(rows)
    for (truth, predicted), count in rows.value_counts(["truth", "predicted"]).items():
        assert counts.loc[truth, predicted] == count


@pytest.mark.parametrize(
    ("score", "interval", "verdict"),
    [
        (0.9, (0.2, 0.6), "It is clearly ahead of the static baseline."),
        (0.3, (-0.3, -0.1), "It is clearly behind the static baseline."),
        (0.6, (-0.1, 0.3), "Its difference from the static baseline is within chance."),
        (0.3, (np.nan, np.nan), "So the static baseline scores highest."),
    ],
)
def test_the_answer_follows_the_results(evaluation, score, interval, verdict):
    scores = evaluation.results["arm"].map({"hmm": score, "static": 0.5, "order-free": 0.2})
    scores = scores.fillna(0.1)
    changed = replace(
        evaluation,
        results=evaluation.results.assign(value=scores, low=scores - 0.1),
        effects=evaluation.effects.assign(low=interval[0], high=interval[1]),
    )
    assert f"hmm reaches {score:.1%} balanced accuracy on emotion" in answer(changed)
    assert answer(changed).endswith(verdict)


def test_roc_curves():
    rows = pd.DataFrame({"target": "a", "truth": [0, 1, 0, 1], "score": [0.1, 0.4, 0.6, 0.9]})
    curve = roc_curves(pd.concat([rows, rows.assign(target="never", truth=0)]))
    assert list(curve) == ["a"]
    assert (curve["a"][0], curve["a"][80], curve["a"][-20]) == (0.5, 0.5, 1)


def test_a_search_report_marks_the_optimistic_score(corpus):
    grid = {"states": "1,2", "mixtures": "1", "nested": False, "target": "AU12"}
    found = search(corpus, Conditions(**QUICK), **grid, **SMALL)
    report = search_report(found)
    assert f"optimistic, gives {found.grid()['accuracy'].max():.1%}" in report.answer
    assert report.sections[0].title == "The search"
    assert "hmm 2x1" not in tables(report)["scores"].data["arm"].tolist()


def failing(target):
    from sklearn.svm import SVC

    return SVC()


def test_failed_fits_are_reported(corpus):
    results = cross_validate(corpus, [Arm("broken", failing), "majority"], target="AU1", **SMALL)
    report = study_report(results)
    assert "2 fits failed, in broken" in report.html()
    assert len(tables(report)["failures"].data) == 2
