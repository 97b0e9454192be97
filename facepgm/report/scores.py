"""The sections of a study's report that give its scores."""

import numpy as np
import pandas as pd

from facepgm.report import plots
from facepgm.report.page import Report, Section
from facepgm.report.sentences import OF_EVENTS, Summary, heading, number, with_interval

PUBLISHED_ACCURACY = {"hmm": 0.93, "hmm-fixed": 0.89, "state-dbn-fixed": 0.89, "causal-dbn": 0.85}
"""Popa et al.'s averages over the 17 AUs, under the arm that is nearest to each."""

_PUBLISHED_NOTE = (
    " Popa et al. published 93% for HMMs on all frames, 89% for HMMs and the state DBN on a fixed "
    "number of frames, and 85% for the causal DBN. They used optical flow on other Cohn-Kanade "
    "clips, and the best of many settings for each AU, so these are a guide, not a "
    "like-for-like test."
)
_MOST_PLOTTED = 10
_MOST_CLASSES_PLOTTED = 20


def add_scores(report: Report, summary: Summary) -> None:
    section = report.section("Scores")
    keys = [(metric, end) for metric in summary.metrics for end in ("", "_low", "_high")]
    seconds = summary.results.timings.groupby("arm")["train_seconds"].sum().reindex(summary.arms)
    data = pd.DataFrame(
        [[v for metric in summary.metrics for v in summary.mean(a, metric)] for a in summary.arms],
        pd.Index(summary.arms, name="arm"),
        ["".join(key) for key in keys],
    ).assign(train_seconds=seconds)
    shown = pd.DataFrame({"Arm": summary.arms})
    for metric in summary.metrics:
        shown[heading(metric)] = [
            with_interval(summary.mean(a, metric), metric) for a in data.index
        ]
    shown["Training,\N{NO-BREAK SPACE}s"] = [
        f"{value:,.1f}".replace("nan", "–") for value in seconds
    ]
    caption = "Pooled out-of-fold predictions" + ", averaged over targets" * (
        len(summary.classes) > 1
    )
    if summary.means["low"].notna().any():
        caption += ", with 95% bootstrap intervals over subjects"
    caption += ". Training time is summed over all fits."
    if not summary.binary:
        caption += (
            " Balanced accuracy is the mean of the classes' recalls, and F1 is their mean F1."
        )
    best = _highest(data[summary.metrics].T)
    section.table("scores", data, caption, shown=shown, bold={(a, m + 1) for m, a in best})
    if len(summary.classes) > 1:
        for metric in summary.metrics:
            _by_target(section, summary, metric)
    if metrics := [metric for metric in OF_EVENTS if metric in summary.defined]:
        _events(report.section("Events"), summary, metrics)


def _events(section: Section, summary: Summary, metrics: list[str]) -> None:
    shown = pd.DataFrame(
        {heading(m): [with_interval(summary.mean(a, m), m) for a in summary.arms] for m in metrics},
        pd.Index(summary.arms, name="Arm"),
    )
    caption = (
        "A predicted event matches a labelled one if they share more than half of their joint "
        "span. Errors are means over the matches. The time ratio is predicted over labelled "
        "time, and kappa is by frame."
    )
    section.table("events", summary.results.summary()[metrics], caption, shown=shown)
    if len(summary.classes) > 1 and "event_f1" in metrics:
        _by_target(section, summary, "event_f1")


def _highest(table: pd.DataFrame) -> set[tuple[int, int]]:
    """The (row, column) of each row's highest values, unless there is nothing to compare."""
    values = table.round(6)
    top = values.eq(values.max(axis=1), axis=0).to_numpy()
    return {(row, column) for row, column in np.argwhere(top).tolist() if not top[row].all()}


def _by_target(section: Section, summary: Summary, metric: str) -> None:
    rows = summary.results.results
    data = rows[rows["metric"] == metric].pivot(index="target", columns="arm", values="value")
    data = data.reindex(index=[*summary.classes, "mean"], columns=summary.arms)
    best = _highest(data)
    caption = f"{heading(metric)}, for each {'action unit' if summary.paper_aus else 'target'}."
    caption += " The highest in a row is bold." * bool(best)
    if summary.paper_aus and metric == "accuracy":
        caption += _PUBLISHED_NOTE
        if PUBLISHED_ACCURACY.keys() & set(summary.arms):
            data.loc["published"] = [PUBLISHED_ACCURACY.get(arm, np.nan) for arm in summary.arms]
    shown = data.map(number, metric=metric)
    positives = rows[(rows["metric"] == "positives") & (rows["target"] != "mean")]
    if not positives.empty:
        counts = positives.groupby("target")["value"].max().reindex(data.index)
        data.insert(0, "positives", counts, allow_duplicates=True)
        shown.insert(0, "Positives", [f"{n:,.0f}" if n == n else "" for n in counts], True)
    section.table(
        f"{metric}-by-target", data, caption, shown=shown.rename_axis("Target"),
        bold={(row, column + 1 + (not positives.empty)) for row, column in best},
        folded=metric != summary.headline, footer=len(data) - len(summary.classes),
    )  # fmt: skip


def add_effects(report: Report, summary: Summary) -> None:
    effects = summary.effects
    if effects.empty:
        return
    # A factor's repeats with other features stand beside it.
    effects = pd.concat([rows for _, rows in effects.groupby("factor", sort=False)])
    section = report.section(
        "Gain over the baselines" if summary.is_evaluation else "What each factor changes"
    )
    caption = "The second arm's score less the first's, on the same folds and clips."
    if effects["low"].notna().any():
        caption += (
            " Bars are paired 95% bootstrap intervals over subjects; a filled dot's excludes 0."
        )
    section.figure("effects", plots.effects_plot(effects, summary.metrics), caption)
    if idle := [a for a in summary.arms if summary.at_chance(a) and not summary.is_baseline(a)]:
        section.text(f"At chance, so that differences from them mean little: {', '.join(idle)}.")
    rows = []
    for (factor, first, second), group in effects.groupby(
        ["factor", "first", "second"], sort=False
    ):
        rows.append(
            {"Factor": factor, "From": first, "To": second}
            | {
                heading(row.metric, "points"): with_interval(
                    (row.value, row.low, row.high), row.metric, signed=True
                )
                for row in group.itertuples()
            }
        )
    noted = effects[effects["note"].fillna("") != ""].groupby("factor", sort=False)["note"]
    section.terms({factor: " ".join(notes.unique()) for factor, notes in noted})
    caption = "The same differences in numbers."
    section.table("effects", effects, caption, shown=pd.DataFrame(rows), folded=True)


def add_errors(report: Report, summary: Summary) -> None:
    section = report.section("Where the errors fall")
    by_arm = dict(iter(summary.results.predictions.groupby("arm", sort=False)))
    plotted = summary.leading(_MOST_PLOTTED)
    if summary.binary and plotted:
        best = next(arm for arm in summary.ranked if arm in plotted)
        curves = {arm: found for arm in plotted if (found := plots.roc_curves(by_arm[arm]))}
        if best in curves:
            caption = "ROC curves of the out-of-fold scores."
            section.figure("roc", plots.roc_plot(curves, best), caption)
        _confusion(section, summary, by_arm, None)
        if summary.per_frame:
            _stretches(section, by_arm[best], best)
    elif plotted:
        for target in summary.classes:
            _confusion(section, summary, by_arm, target)


def _confusion(
    section: Section, summary: Summary, by_arm: dict[str, pd.DataFrame], target: str | None
) -> None:
    """For one target, or summed over all where they are binary."""
    classes = summary.classes[target] if target else ("0", "1")
    names = pd.Index(classes if target else ("absent", "present"))
    matrices = {}
    for arm in summary.ranked:
        rows = by_arm[arm] if target is None else by_arm[arm][by_arm[arm]["target"] == target]
        counts = rows.groupby(["truth", "predicted"]).size().rename(index=str).unstack(fill_value=0)
        counts = counts.reindex(index=list(classes), columns=list(classes), fill_value=0)
        matrices[arm] = counts.set_axis(names.rename("true")).set_axis(names, axis=1)
    unit = "frames" if summary.per_frame else "clips"
    several = len(summary.classes) > 1
    scope = (f" for {target}" if target else ", summed over targets") * several
    caption, name = f"Confusion counts of {unit}{scope}.", f"-{target or ''}" * several
    if target:
        recalls = pd.DataFrame({a: np.diag(m) / m.sum(axis=1) for a, m in matrices.items()})
        recalls = recalls.reindex(columns=[arm for arm in summary.arms if arm in matrices])
        section.table(
            f"recall{name}", recalls.rename_axis("class"), f"Recall of each class{scope}, %.",
            shown=recalls.map(number, metric="accuracy").rename_axis("Class"),
            bold={(row, column + 1) for row, column in _highest(recalls)},
        )  # fmt: skip
    if len(classes) <= _MOST_CLASSES_PLOTTED:
        plotted = summary.leading(_MOST_PLOTTED if len(classes) <= 3 else 3)
        figure = plots.confusion_plot({arm: matrices[arm] for arm in plotted})
        chosen = f" Shown: the best {len(plotted)} arms." * (len(plotted) < len(summary.ranked) - 1)
        section.figure(
            f"confusion{name}", figure, f"{caption} Shade is the share of a row.{chosen}"
        )
    table = pd.concat(matrices, names=["arm"])
    section.table(f"confusion{name}", table, f"{caption} Columns are predictions.", folded=True)


def _stretches(section: Section, predictions: pd.DataFrame, arm: str) -> None:
    recordings = {}
    for target, rows in list(predictions.groupby("target", sort=False))[:5]:
        clip = rows["clip"].iloc[rows["truth"].to_numpy(int).argmax()]
        recordings[f"{target}, in {clip}"] = rows[rows["clip"] == clip].head(600)
    caption = (
        f"The score of {arm} over the frames that are truly positive (shaded): up to 600 frames "
        "of the first recording that has any."
    )
    section.figure("frames", plots.frames_plot(recordings), caption)
