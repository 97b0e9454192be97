"""python studies/hankel_pain.py [DATA] --out DIR"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from facepgm import DataError
from facepgm.arrays import Floats
from facepgm.cli.scripts import Run, script
from facepgm.data import Corpus, simulate_pain
from facepgm.report import Report, study_report
from facepgm.report.page import in_percent
from facepgm.study import Arm, Results

WINDOW = 10
THRESHOLDS = (1, 11, 21, 31, 41)
# The paper's (TPR + TNR) / 2 on UNBC-McMaster, in percent, at each threshold.
PUBLISHED = {
    "hankel-nn L": (62.5, 64.5, 69.7, 74.9, 78.6),
    "hankel-nn D": (74.1, 77.3, 80.9, 84.6, 86.1),
    "hankel-svm L": (56.8, 55.3, 58.1, 58.1, 62.9),
    "hankel-svm D": (65.2, 66.9, 72.4, 72.2, 73.4),
}


def main(run: Run, folds: str = "loso", alignment: str = "all", centring: str = "running") -> None:
    """Table 2 of Lo Presti and La Cascia: pain in windows of 10 frames, at five thresholds.

    DATA is UNBC-McMaster; without it, simulated recordings of that size. A corpus without PSPI,
    such as GFE, is scored on its own frame labels.
    """
    run.will_write("table2.csv")
    corpus = run.corpus(lambda: simulate_pain(seed=run.seed))
    if "PSPI" in corpus.frame_label_names:
        corpus = with_pain_windows(corpus)
    detectors = arms(alignment=alignment, centring=centring)
    title = f"Hankel window detectors on {corpus.name}"
    # The paper's detectors answer by their own thresholds.
    settings = {"target": "frames", "folds": folds, "calibration_folds": 0}
    results = run.cross_validate(corpus, detectors, title=title, **settings)
    rates = table(results)
    run.table("table2", in_percent(rates), "Detection rates in percent")
    run.finish(results, report=detection_report(results, rates))


def with_pain_windows(corpus: Corpus, thresholds: Sequence[int] = THRESHOLDS) -> Corpus:
    """The corpus with a frame label for each ψ: 1 where the window's summed PSPI reaches it."""
    if "PSPI" not in corpus.frame_label_names:
        raise DataError(f"{corpus.name} has no frame label 'PSPI'")
    clips = []
    for clip in corpus.labelled("PSPI"):
        sums = window_sums(clip.frame_labels["PSPI"])
        labels = {_label(psi): np.heaviside(sums - psi, 1.0) for psi in thresholds}
        clips.append(replace(clip, frame_labels=labels))
    note = f"A frame's label tells whether PSPI, summed over {WINDOW} frames around it, reaches ψ."
    return replace(corpus, clips=clips, notes=[*corpus.notes, note])


def window_sums(scores: Floats, window: int = WINDOW) -> Floats:
    """(frames,) the sum over the window around each frame; NaN where it does not fit or has a gap.

    The windows are those that the detectors classify.
    """
    sums = np.full(len(scores), np.nan)
    if len(scores) >= window:
        whole = sliding_window_view(scores, window).sum(axis=1)
        sums[window // 2 : window // 2 + len(whole)] = whole
    return sums


def _label(threshold: int) -> str:
    return f"ψ={threshold}"


def arms(**options: object) -> list[Arm]:
    """The paper's four detectors with these further options, and the trivial baseline."""
    rows = ((row, *row.split()) for row in PUBLISHED)
    shared = {"window": WINDOW, **options}
    detectors = [Arm(row, model, {"descriptor": kind, **shared}) for row, model, kind in rows]
    return [*detectors, Arm("majority")]


def table(results: Results) -> pd.DataFrame:
    """In percent, for each arm and binary target: the four rates, the mean of TPR and TNR, the
    area under the ROC curve, and the published mean where the paper has one.
    """
    published = {
        (row, _label(psi)): figure
        for row, figures in PUBLISHED.items()
        for psi, figure in zip(THRESHOLDS, figures, strict=True)
    }
    scores = results.results.set_index(["arm", "target", "metric"])["value"]
    rows = {}
    for key, part in results.predictions.groupby(["arm", "target"], sort=False):
        if results.run["targets"][key[1]] in (["0", "1"], ("0", "1")) and np.isfinite(
            scores[*key, "balanced_accuracy"]
        ):
            false, true = 100 * part["predicted"].astype(int).groupby(part["truth"]).mean()
            rows[key] = {"TPR": true, "FNR": 100 - true, "FPR": false, "TNR": 100 - false} | {
                "mean": (true + 100 - false) / 2,
                "AUC": 100 * scores[*key, "auc"],
                "published": published.get(key, np.nan),
            }
    if not rows:
        raise DataError("the table needs a frame label of 0 and 1 on which no fit failed")
    found = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["model", "target"])
    return found.dropna(axis="columns", how="all")


def detection_report(results: Results, table: pd.DataFrame) -> Report:
    """The usual report, led by the rates of each detector."""
    report = study_report(results)
    caption = "In percent; mean is (TPR + TNR) / 2."
    if "published" in table:
        caption += " Published: that mean for Lo Presti and La Cascia on real UNBC-McMaster data."
    report.section("Detection rates").table("table2", table, caption, shown=in_percent(table))
    report.sections.insert(0, report.sections.pop())
    return report


if __name__ == "__main__":
    script(main)
