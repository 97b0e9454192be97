"""The reports of the two Hankel tables."""

from collections.abc import Mapping

import pandas as pd

from facepgm.report.page import Report
from facepgm.report.plots import confusion_plot
from facepgm.report.studies import study_report
from facepgm.study.results import Results


def in_percent(table: pd.DataFrame) -> pd.DataFrame:
    """A table of percentages as text with one decimal, and nothing where there is no figure."""
    return table.map(lambda value: "" if pd.isna(value) else f"{value:.1f}")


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


def detection_report(results: Results, table: pd.DataFrame) -> Report:
    """The usual report, led by the rates of each detector."""
    report = study_report(results)
    caption = "In percent; mean is (TPR + TNR) / 2."
    if "published" in table:
        caption += " Published: that mean for Lo Presti and La Cascia on real UNBC-McMaster data."
    report.section("Detection rates").table("table2", table, caption, shown=in_percent(table))
    report.sections.insert(0, report.sections.pop())
    return report
