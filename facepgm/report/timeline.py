"""Probabilities and events through a recording, as a plot."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from facepgm.arrays import Bools, Floats
from facepgm.data.summary import counted
from facepgm.errors import DataError
from facepgm.face.facs import LOOKS
from facepgm.recognition.timelines import Timeline
from facepgm.report.figures import PAGE_WIDTH, panels, shortened, thinned
from facepgm.report.style import INK, PALETTE, RULE, styled

_MOST_PANELS, _MOST_TALL = 60, 6
# Bands below the curve, as (bottom, height).
_EVENTS, _LABELS = (-0.2, 0.13), (-0.37, 0.13)


@styled()
def timeline_plot(timelines: Sequence[Timeline], truth: Sequence[Floats] | None = None) -> Figure:
    """A panel for each timeline: its probabilities, and below them its events.

    timelines: from `Recogniser.timelines`. Many yes-or-no labels of one clip get a low row each.
    truth: (frames,) labels for each; those above 0 are drawn as a further band.
    """
    if not 0 < len(timelines) <= _MOST_PANELS:
        raise DataError(f"a plot holds 1 to {_MOST_PANELS} timelines, not {len(timelines)}")
    alike = {(timeline.clip, len(timeline.classes)) for timeline in timelines}
    low = len(timelines) > _MOST_TALL and alike == {(timelines[0].clip, 2)}
    left, height, gap = (2.0, 0.32, 0.06) if low else (0.75, 1.0, 0.55)
    size = (PAGE_WIDTH - left - 0.25, height)
    figure, grid = panels(len(timelines), 1, size, (left, 0.7, 0.25, 0.5), (0.0, gap))
    for index, (axes, timeline) in enumerate(zip(grid, timelines, strict=True)):
        _panel(axes, timeline)
        (_name_row if low else _name_panel)(axes, timeline)
        if truth is not None:
            _band(axes, _spans(timeline, truth[index] > 0), _LABELS, INK)
        axes.set_ylim((_EVENTS if truth is None else _LABELS)[0] - 0.05, 1.05)
    if low:
        about = f"Probability from 0 to 1 in {shortened(timelines[0].clip, 50)}"
        grid[0].set_title(about, loc="left")
        grid[-1].tick_params(bottom=True, labelbottom=True)
    grid[-1].set_xlabel("Seconds")
    phased = any(timeline.phases is not None for timeline in timelines)
    keys: list[Artist] = [Patch(color=PALETTE[0], alpha=0.35, linewidth=0, label="event")]
    keys.append(Patch(color=PALETTE[0], linewidth=0, label="its apex" if phased else "its peak"))
    if truth is not None:
        keys.append(Patch(color=INK, linewidth=0, label="labelled"))
    if any(timeline.lost.any() for timeline in timelines):
        keys.append(Patch(color=RULE, linewidth=0, label="lost frames"))
    figure.legend(handles=keys, loc="upper right", ncols=len(keys))
    return figure


def _panel(axes: Axes, timeline: Timeline) -> None:
    curves, names = timeline.probabilities[:, 1:].T, timeline.classes[1:]
    if len(names) > len(PALETTE):
        curves, names = curves.sum(axis=0, keepdims=True), ("any",)
    lines = []
    for curve, name, colour in zip(curves, names, PALETTE, strict=False):
        seen = np.where(timeline.lost, np.nan, curve)
        lines += axes.plot(*thinned(timeline.times, seen), color=colour, linewidth=0.9)
        own = [event for event in timeline.events if len(names) == 1 or event.label == name]
        _band(axes, [(event.onset, event.offset) for event in own], _EVENTS, colour, 0.35)
        _band(axes, [(event.apex_start, event.apex_end) for event in own], _EVENTS, colour)
    _band(axes, _spans(timeline, timeline.lost), (0.0, 1.0), RULE)
    if len(timeline.classes) > 2:
        labels = [shortened(name, 20) for name in names]
        axes.legend(lines, labels, loc="lower right", bbox_to_anchor=(1, 0.95), ncols=len(names))
    axes.set_xlim(timeline.times[0], timeline.ends[-1])


def _name_row(axes: Axes, timeline: Timeline) -> None:
    name = f"{shortened(timeline.target, 24)} {LOOKS.get(timeline.target, '')}".strip()
    axes.set_yticks([0.5], [name])
    axes.tick_params(left=False, bottom=False, labelbottom=False)


def _name_panel(axes: Axes, timeline: Timeline) -> None:
    about = f"{shortened(timeline.target)} in {shortened(timeline.clip, 50)}"
    axes.set_title(f"{about}: {counted(len(timeline.events), 'event')}", loc="left")
    axes.set(yticks=[0, 0.5, 1], ylabel="Probability")


def _band(
    axes: Axes,
    spans: list[tuple[float, float]],
    place: tuple[float, float],
    colour: str,
    alpha: float = 1.0,
) -> None:
    bars = [(start, end - start) for start, end in spans]
    # The outline keeps an event that is narrower than a pixel in sight.
    axes.broken_barh(bars, place, color=colour, alpha=alpha, linewidth=0.3, snap=False)


def _spans(timeline: Timeline, marked: Bools) -> list[tuple[float, float]]:
    return [(a, b) for a, b in timeline.seconds(timeline.runs_of(marked.astype(np.intp)))]
