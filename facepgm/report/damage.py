"""Scores as regions are hidden or frames are lost."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from facepgm.report.figures import new_figure, shortened
from facepgm.report.style import MUTED, styled
from facepgm.study.results import MEAN, Results


@styled()
def damage_plot(results: Results, arms: Sequence[str], damages: Sequence[str]) -> Figure:
    """Mean accuracy, with its interval, of arms made by `study.damage.damaged`."""
    table = results.results
    rows = table[(table["target"] == MEAN) & (table["metric"] == "accuracy")].set_index("arm")
    scores = 100 * rows[["value", "low", "high"]]
    figure, axes = new_figure(7.2, 1.2 + 0.45 * len(damages))
    for arm, shift in zip(arms, np.linspace(-0.25, 0.25, len(arms)), strict=True):
        value, low, high = scores.reindex([f"{arm}, {name}" for name in damages]).to_numpy().T
        places = np.arange(len(damages)) + shift
        (dots,) = axes.plot(value, places, "o", markersize=4, label=shortened(arm))
        axes.hlines(places, low, high, color=dots.get_color(), linewidth=1)
    if "majority" in scores.index:
        axes.axvline(scores.at["majority", "value"], color=MUTED, linestyle=":", label="majority")
    axes.set_yticks(range(len(damages)), map(shortened, damages))
    axes.invert_yaxis()
    axes.set_xlabel("Mean accuracy (%)")
    figure.legend(loc="outside upper center", ncols=len(arms) + 1)
    return figure
