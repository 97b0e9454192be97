"""python studies/hankel_emotion.py [DATA] --out DIR"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from facepgm.cli.scripts import Run, script
from facepgm.errors import check_count
from facepgm.report import Report
from facepgm.report.page import in_percent
from facepgm.report.plots import confusion_plot
from facepgm.study import Arm, Results

DESCRIPTORS = ("L", "D", "L+D")
# The paper's mean recall on CK+, in percent, for L, D and L+D.
PUBLISHED = {
    "hankel-nn": (85.3, 88.5, 89.1),
    "hankel-svm": (86.7, 88.4, 88.7),
    "hankel-dtw": (82.4, 85.0, 84.5),
    "hankel-vote": (87.7, 88.6, 89.0),
    "hankel-hmm": (84.2, 81.5, 82.1),
    "raw-dtw": (50.3, 56.4, 60.4),
    "raw-vote": (48.0, 51.1, 53.9),
    "raw-hmm": (42.5, 56.5, 52.8),
}
# These depend on their seed, and so are repeated.
RANDOM = ("hankel-svm", "hankel-hmm", "raw-hmm")
_REPEAT = ", repeat "


def main(run: Run, repeats: int = 10, folds: str = "loso") -> None:
    """Table 1 of Lo Presti and La Cascia, beside the published figures.

    DATA is CK+, or any corpus with the label "emotion"; without it, simulated faces.
    """
    run.will_write("table1.csv")
    settings = {"target": "emotion", "folds": folds, "title": "Emotions from Hankel dynamics"}
    results = run.cross_validate(run.corpus(), arms(repeats, run.seed), **settings)
    results.save(run.out)
    run.failed += len(results.failures)
    recalls = table(results)
    run.table("table1", in_percent(recalls), "Recall in percent")
    report = emotion_report(results, recalls, confusions(results))
    print(f"\n{report.answer}\nReport: {report.write(run.out)}")


def arms(repeats: int = 10, seed: int = 0) -> list[Arm]:
    """The paper's rows, `hankel-kernel` and the baselines; random models once for each repeat."""
    check_count("repeats", repeats)
    found = []
    for model in (*PUBLISHED, "hankel-kernel"):
        for descriptor in DESCRIPTORS:
            row, options = f"{model} {descriptor}", {"descriptor": descriptor}
            if model in RANDOM:
                found += [
                    Arm(f"{row}{_REPEAT}{turn + 1}", model, {**options, "seed": seed + turn})
                    for turn in range(repeats)
                ]
            else:
                found.append(Arm(row, model, options))
    return [*found, Arm("majority"), Arm("static")]


def confusions(results: Results) -> dict[str, pd.DataFrame]:
    """For each row of the table, counts with the truth in rows, summed over repeats."""
    return {row: sum(repeats[1:], repeats[0]) for row, repeats in _by_row(results).items()}


def table(results: Results) -> pd.DataFrame:
    """In percent: each class's recall, their mean and its standard deviation over repeats, the
    accuracy, and the published mean recall. An arm with a failed fit has no part in it.
    """
    published = {
        f"{model} {descriptor}": figure
        for model, figures in PUBLISHED.items()
        for descriptor, figure in zip(DESCRIPTORS, figures, strict=True)
    }
    rows = {}
    for row, repeats in _by_row(results).items():
        counts = np.array(repeats)
        right = 100 * counts.diagonal(axis1=1, axis2=2)
        recall = right / counts.sum(axis=2)
        rows[row] = dict(zip(repeats[0].index, recall.mean(axis=0), strict=True)) | {
            "mean recall": recall.mean(),
            "sd": recall.mean(axis=1).std(ddof=1) if len(repeats) > 1 else np.nan,
            "accuracy": right.sum() / counts.sum(),
            "published": published.get(row, np.nan),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def _by_row(results: Results) -> dict[str, list[pd.DataFrame]]:
    """The confusion matrix of each repeat of each row."""
    predictions = results.predictions[~results.predictions["arm"].isin(results.failures["arm"])]
    classes = sorted(predictions["truth"].unique())
    found: dict[str, list[pd.DataFrame]] = {}
    for arm, rows in predictions.groupby("arm", sort=False):
        counts = rows.groupby(["truth", "predicted"]).size().unstack(fill_value=0)
        matrix = counts.reindex(index=classes, columns=classes, fill_value=0)
        found.setdefault(arm.partition(_REPEAT)[0], []).append(matrix)
    return found


def emotion_report(
    results: Results, table: pd.DataFrame, confusions: Mapping[str, pd.DataFrame]
) -> Report:
    """Table 1, and the confusion matrix of each model on its first descriptor."""
    data, recall = results.run["data"], table["mean recall"]
    report = Report(
        results.run["title"],
        f"{recall.idxmax()} has the highest mean recall, {recall.max():.1f}%; always answering "
        f"the commonest class has {recall['majority']:.1f}%.",
        f"{data['clips']:,} clips of {data['name']}. {results.run['protocol']}",
    )
    if data["simulated"]:
        report.warnings.append("These faces are simulated; the published figures are for CK+.")
    if not results.failures.empty:
        report.warnings.append("Some fits failed, and their arms are left out: see failures.csv.")
    section = report.section("Scores")
    caption = (
        "In percent. Where a model is random, these are means over repeats, and sd is the standard "
        "deviation of the mean recall. Published: that of Lo Presti and La Cascia on CK+."
    )
    overall = ["published", "mean recall", "sd", "accuracy"]
    section.table("table1", table, caption, shown=in_percent(table[overall]))
    recalls = table.drop(columns=overall)
    section.table("recalls", recalls, "Each class's recall, in percent.", shown=in_percent(recalls))
    section = report.section("Where the errors fall")
    section.figure(
        "confusion",
        confusion_plot({row: counts for row, counts in confusions.items() if row.endswith(" L")}),
        "On descriptor L, with the truth in rows. Counts are summed over repeats.",
    )
    every = pd.concat(confusions, names=["model", "truth"])
    section.table("confusions", every, "The confusion matrices of all rows.", folded=True)
    for note in results.run["notes"]:
        section.text(note)
    return report


if __name__ == "__main__":
    script(main)
