"""Plots of scores and of training, and the face with its regions."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.ticker import EngFormatter, MaxNLocator
from scipy.spatial import ConvexHull
from sklearn.metrics import roc_curve

from facepgm.arrays import Floats
from facepgm.face.schemes import IBUG_68, Scheme
from facepgm.report.figures import PAGE_WIDTH, panels, room_for, shortened
from facepgm.report.sentences import PERCENTAGES, heading
from facepgm.report.style import BLUE, INK, MUTED, PALETTE, RULE, SHADE, WASH, styled

_FALSE_RATES = np.r_[np.linspace(0, 0.2, 81), np.linspace(0.21, 1, 80)]


@styled()
def effects_plot(effects: pd.DataFrame, metrics: Sequence[str]) -> Figure:
    """A row for each contrast and a panel for each metric; a filled dot's interval excludes 0."""
    keys = ["factor", "first", "second"]
    contrasts = pd.MultiIndex.from_frame(effects[keys].drop_duplicates())
    labels = [(shortened(f, 44), f"{shortened(a)} → {shortened(b)}") for f, a, b in contrasts]
    left = max(room_for([a for a, _ in labels]) * 1.15, room_for([b for _, b in labels], 8)) + 0.25
    width = max(1.3, (PAGE_WIDTH - left) / len(metrics) - 0.3)
    size = (min(width, 3.0), 0.42 * len(labels))
    figure, axes = panels(len(metrics), len(metrics), size, (left, 0.35, 0.2, 0.35))
    rows = np.arange(len(labels))
    for panel, metric in zip(axes, metrics, strict=True):
        table = effects[effects["metric"] == metric].drop_duplicates(keys).set_index(keys)
        scale = 100 if metric in PERCENTAGES else 1
        value, low, high = (
            table.reindex(contrasts)[["value", "low", "high"]].to_numpy(float).T * scale
        )
        clear = (low > 0) | (high < 0)
        panel.barh(rows[::2], 1, 1, color=WASH, transform=panel.get_yaxis_transform(), zorder=0)
        panel.axvline(0, color=MUTED, lw=0.8)
        panel.hlines(rows, low, high, color=BLUE, lw=1.6)
        panel.scatter(value, rows, 20, np.where(clear, BLUE, "white"), edgecolors=BLUE, zorder=3)
        ends = [*value, *low, *high, -0.002 * scale, 0.002 * scale]
        margin = 0.1 * (np.nanmax(ends) - np.nanmin(ends))
        panel.set_xlim(np.nanmin(ends) - margin, np.nanmax(ends) + margin)
        panel.set(ylim=(len(rows) - 0.5, -0.5), yticks=[])
        panel.set_title(heading(metric, "points").replace("Balanced accuracy", "Balanced"), y=1)
        panel.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        panel.spines["left"].set_visible(False)
    beside: dict[str, Any] = {"transform": axes[0].get_yaxis_transform(), "ha": "right"}
    for row, (factor, arms) in enumerate(labels):
        axes[0].text(-0.06, row - 0.04, factor, weight="bold", **beside)
        axes[0].text(-0.06, row + 0.3, arms, size=8, color=MUTED, **beside)
    return figure


def roc_curves(predictions: pd.DataFrame) -> dict[str, Floats]:
    """For each target with both classes, the true-positive rate at fixed false-positive rates."""
    curves = {}
    for target, rows in predictions.dropna(subset="score").groupby("target", sort=False):
        truth = rows["truth"].to_numpy(int)
        if 0 < truth.sum() < len(truth):
            false, true, _ = roc_curve(truth, rows["score"].to_numpy(float))
            curves[target] = np.interp(_FALSE_RATES, false, true)
    return curves


@styled()
def roc_plot(curves: dict[str, dict[str, Floats]], best: str) -> Figure:
    """Each arm's mean curve and, with several targets, the best arm's curve for each."""
    names = [shortened(arm, 24) for arm in curves]
    several = len(curves[best]) > 1
    legend = room_for(names) + 0.75
    figure, axes = panels(
        1 + several, 2, (3.0, 3.0), (0.65, 0.35, 0.2 if several else legend, 0.55),
        (legend + 0.65, 0),
    )  # fmt: skip
    false = np.r_[0, _FALSE_RATES]
    lines = []
    look: dict[str, Any]
    for index, by_target in enumerate(curves.values()):
        # Dashes keep a curve in sight where it lies on the one before.
        look = {"color": PALETTE[index % len(PALETTE)], "ls": ("-", "--", ":")[index % 3]}
        lines += axes[0].plot(false, np.r_[0, np.mean(list(by_target.values()), 0)], **look)
    axes[0].legend(lines, names, loc="center left", bbox_to_anchor=(1.01, 0.5))
    if several:
        axes[0].set_title(f"Mean over {len(curves[best])} targets", y=1)
        axes[1].set_title(f"Each target, for {shortened(best, 24)}", y=1)
        by_area = sorted(curves[best].items(), key=lambda c: np.trapezoid(c[1], _FALSE_RATES))
        named = []
        for rank, (_, curve) in enumerate(by_area):
            look = {"color": PALETTE[1 + rank], "zorder": 3} if rank < 5 else {"color": SHADE}
            named += axes[1].plot(false, np.r_[0, curve], lw=1.1, **look)
        hardest = [shortened(target, 18) for target, _ in by_area[:5]]
        title = "Hardest" if len(by_area) > 5 else None
        axes[1].legend(named[:5], hardest, loc="lower right", title=title, fontsize=8)
    for panel in axes:
        panel.plot([0, 1], [0, 1], color=RULE, lw=0.8, zorder=0)
        panel.set(xlim=(-0.01, 1), ylim=(0, 1.01), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        panel.set(xlabel="False positive rate", ylabel="True positive rate")
    return figure


@styled()
def confusion_plot(matrices: dict[str, pd.DataFrame]) -> Figure:
    """Counts with the truth in rows, shaded by their share of the row."""
    names = [shortened(name, 16) for name in next(iter(matrices.values())).index]
    count = len(names)
    widest = room_for([f"{matrix.to_numpy().max():,}" for matrix in matrices.values()], 8)
    cell = max(0.6 if count == 2 else 0.36, widest + 0.1)
    upright = room_for(names, 8) > cell
    beside, below = room_for(names, 8) + 0.15, room_for(names, 8) + 0.15 if upright else 0.3
    titles = [shortened(arm, 24) for arm in matrices]
    gap = max(0.3, room_for(titles) + 0.15 - count * cell)
    columns = max(1, int((PAGE_WIDTH - beside) / (count * cell + gap)))
    figure, axes = panels(
        len(matrices), columns, (count * cell,) * 2, (beside + 0.25, 0.35, gap, below + 0.25),
        (gap, below + 0.4),
    )  # fmt: skip
    for index, (panel, matrix) in enumerate(zip(axes, matrices.values(), strict=True)):
        counts = matrix.to_numpy()
        shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
        panel.pcolormesh(shares, cmap="Blues", vmin=-0.04, vmax=1.15, edgecolors="white", lw=1)
        panel.set_axis_off()
        panel.set(xlim=(0, count), ylim=(count, 0))
        panel.set_title(titles[index], y=1)
        for row, column in np.argwhere((counts > 0) | (count == 2)):
            ink = "white" if shares[row, column] > 0.6 else INK
            text = f"{counts[row, column]:,}"
            panel.text(column + 0.5, row + 0.5, text, size=8, color=ink, ha="center", va="center")
        for place, name in enumerate(names):
            look: dict[str, Any] = {"size": 8, "color": MUTED}
            turn = 90 * upright
            panel.text(place + 0.5, count + 0.1, name, ha="center", va="top", rotation=turn, **look)
            if index % columns == 0:
                panel.text(-0.1, place + 0.5, name, ha="right", va="center", **look)
    figure.supxlabel("Predicted", size=9)
    figure.supylabel("True", size=9, x=0.06 / figure.get_figwidth())
    return figure


@styled()
def training_plot(histories: pd.DataFrame) -> Figure:
    """A panel for each arm and a line for each EM run: its objective, less the starting value."""
    arms = histories.groupby("arm", sort=False)
    size = (1.7, 1.25) if len(arms) > 2 else (3.2, 2.0)
    figure, axes = panels(len(arms), 4, size, (0.85, 0.35, 0.2, 0.55), (0.6, 0.7))
    for panel, (arm, rows) in zip(axes, arms, strict=True):
        points = rows[["step", "objective"]].to_numpy(float)
        runs = rows.groupby(["target", "fold", "label"], sort=False, dropna=False).indices.values()
        lines = [points[run] - (0, points[run[0], 1]) for run in runs]
        alpha = max(0.3, len(lines) ** -0.4)
        panel.add_collection(LineCollection(lines, color=BLUE, lw=0.9, alpha=alpha))
        panel.autoscale()
        panel.set_title(shortened(arm, 24), y=1)
        panel.xaxis.set_major_locator(MaxNLocator(3, integer=True, steps=[1, 2, 5, 10]))
        panel.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        panel.yaxis.set_major_formatter(EngFormatter(sep=""))
    figure.supxlabel("EM step", size=9)
    figure.supylabel("Gain in the objective, nats", size=9, x=0.06 / figure.get_figwidth())
    return figure


@styled()
def frames_plot(recordings: dict[str, pd.DataFrame]) -> Figure:
    """A panel for each stretch of frames: the score as a line, over the true frames in grey."""
    size = (PAGE_WIDTH - 0.9, 0.75)
    figure, axes = panels(len(recordings), 1, size, (0.65, 0.3, 0.25, 0.5), (0, 0.6))
    for panel, (title, rows) in zip(axes, recordings.items(), strict=True):
        frames = np.arange(rows["frame"].min(), rows["frame"].max() + 1)
        truth, score = rows.set_index("frame")[["truth", "score"]].reindex(frames).to_numpy(float).T
        panel.fill_between(frames, truth, step="mid", color=SHADE, lw=0)
        panel.plot(frames, score, color=BLUE, lw=0.9)
        panel.set(xlim=(frames[0] - 0.5, frames[-1] + 0.5), ylim=(-0.03, 1.03), yticks=[0, 1])
        panel.set_ylabel("Score")
        panel.set_title(shortened(title, 100), loc="left", y=1)
    axes[-1].set_xlabel("Frame")
    return figure


OUTLINES: list[Sequence[int]] = [
    range(17), range(17, 22), range(22, 27), range(27, 31), range(31, 36),
    [*range(36, 42), 36], [*range(42, 48), 42], [*range(48, 60), 48],
]  # fmt: skip
_STROKES: dict[str, list[Sequence[int]]] = {
    "ibug-68": [*OUTLINES, range(60, 65)],
    "aam-66": [*OUTLINES, [48, 60, 61, 62, 54]],
    "kinect-100": [
        range(68, 87), [*range(8), 0], [*range(8, 16), 8], [*range(16, 26), 16],
        [*range(26, 36), 26], range(36, 48), [*range(48, 60), 48], range(60, 65),
    ],
}  # fmt: skip
_CIRCLE = 0.06 * np.exp(1j * np.linspace(0, 2 * np.pi, 24)).view(float).reshape(-1, 2)


@styled()
def face_plot(scheme: Scheme = IBUG_68, regions: Collection[str] | None = None) -> Figure:
    """The scheme's neutral face, with all its regions or only those named."""
    figure, (axes,) = panels(1, 1, (5.6, 3.6), (0.05,) * 4)
    axes.set(xlim=(-1.3, 2.97), ylim=(2.03, -0.72))
    axes.set_axis_off()
    for stroke in _STROKES.get(scheme.name, ()):
        axes.plot(*scheme.neutral[list(stroke)].T, color=RULE, lw=1.2, zorder=1)
    axes.scatter(scheme.neutral[:, 0], scheme.neutral[:, 1], s=4, color=MUTED, lw=0, zorder=2)
    kinds: dict[str, list[str]] = {}
    for region in scheme.regions:
        if regions is None or region in regions:
            kinds.setdefault(region.removeprefix("right_").removeprefix("left_"), []).append(region)
    heights = np.linspace(-0.52, 1.8, len(kinds))
    for index, (kind, members) in enumerate(kinds.items()):
        colour = PALETTE[index % len(PALETTE)]
        for region in members:
            points = scheme.neutral[scheme.regions[region]]
            halo = (points[:, None] + _CIRCLE).reshape(-1, 2)
            axes.add_patch(Polygon(halo[ConvexHull(halo).vertices], color=colour, alpha=0.3, lw=0))
            axes.scatter(points[:, 0], points[:, 1], s=9, color=colour, lw=0, zorder=3)
        axes.scatter(1.5, heights[index], s=60, color=colour, alpha=0.6, lw=0)
        label = kind.replace("_", " ") + "s (2)" * (len(members) > 1)
        axes.text(1.63, heights[index], label, color=INK, va="center")
    return figure
