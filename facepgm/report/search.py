"""The report of a topology search: Table 3 and Figure 7 of Popa et al."""

import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from facepgm.report.figures import panels, shortened
from facepgm.report.page import Report
from facepgm.report.studies import study_report
from facepgm.report.style import styled
from facepgm.study.scores import MEAN
from facepgm.study.topology_search import Search


def search_report(search: Search) -> Report:
    """The standard report of the headline arms, led by the search itself."""
    report, best = study_report(search.headline()), search.best()
    simulated = "On simulated data: " * search.results.run["data"]["simulated"]
    static = search.results.summary()["accuracy"]["static"]
    report.answer = simulated + _answer(best.iloc[-1], len(search.settings), static)
    section = report.section(
        "The search",
        "A nested score is of settings chosen inside each training fold, so it tells what to "
        "expect on new people. An optimistic score is the best of all settings on the test folds, "
        "as the paper reports it; the choosing itself inflates it.",
    )
    report.sections.insert(0, report.sections.pop())
    caption = "Each target's most accurate setting on the test folds, beside the nested choice."
    section.table("best-settings", best, caption, shown=readable(best), footer=1)
    caption = "Accuracy on the test folds by number of states, with a line for each mixture size."
    section.figure("accuracy-by-size", size_plot(search.grid()), caption)
    section.table("grid", search.grid(), "Every setting.", folded=True)
    return report


def readable(best: pd.DataFrame) -> pd.DataFrame:
    """`Search.best()` with its accuracies in per cent, and without its other scores but F1."""
    table = best[["target", "states", "mixtures"]].astype("string").fillna("")
    for way in ("nested", "optimistic", "majority"):
        if f"{way}_accuracy" in best:
            table[f"{way} %"] = (100 * best[f"{way}_accuracy"]).map("{:.1f}".format)
    for way in ("nested", "optimistic"):
        if f"{way}_f1" in best:
            table[f"{way} F1"] = best[f"{way}_f1"].map("{:.2f}".format)
    return table


def size_plot(grid: pd.DataFrame) -> Figure:
    """A panel for the mean and one for each target."""
    targets = sorted(grid["target"].unique(), key=lambda name: (name != MEAN, len(name), name))
    sizes = sorted(grid["mixtures"].unique())
    with styled():
        figure, axes = panels(len(targets), 6, (1.12, 1.05), (0.7, 0.75, 0.1, 0.55), (0.42, 0.6))
        for target, panel in zip(targets, axes, strict=True):
            for rank, size in enumerate(sizes):
                line = grid[(grid["target"] == target) & (grid["mixtures"] == size)]
                colour = colormaps["viridis"](0.82 * rank / max(len(sizes) - 1, 1))
                accuracy = 100 * line["accuracy"]
                panel.plot(line["states"], accuracy, ".-", c=colour, lw=1, ms=3, label=str(size))
            panel.set_title(shortened(target, 16))
            panel.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            panel.yaxis.set_major_locator(MaxNLocator(3, integer=True))
        figure.supxlabel("States", size=9)
        figure.supylabel("Accuracy, %", size=9, x=0.06 / figure.get_figwidth())
        handles, labels = axes[0].get_legend_handles_labels()
        figure.legend(handles, labels, title="Mixtures", ncols=len(sizes), loc="upper center")
    return figure


def _answer(mean: pd.Series, settings: int, static: float) -> str:
    optimistic = (
        f"The best of {settings} settings on the test folds, which is optimistic, gives "
        f"{mean['optimistic_accuracy']:.1%}. The static baseline has {static:.1%} accuracy, and "
        f"always answering the commonest class {mean['majority_accuracy']:.1%}."
    )
    if pd.isna(mean.get("nested_accuracy")):
        return optimistic
    nested = f"{mean['nested_accuracy']:.1%}"
    return f"Sized inside the training folds, HMMs reach {nested} accuracy. {optimistic}"
