"""States as profiles, faces, a diagram and ribbons; and the evidence for their number."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from facepgm.arrays import Floats
from facepgm.data.resampling import nearest_frames
from facepgm.distributions.table import Table
from facepgm.face.deformation import ACTION_UNITS, deform
from facepgm.face.schemes import IBUG_68
from facepgm.graph.network import Network
from facepgm.graph.variables import previous
from facepgm.inference.model import Model
from facepgm.report.drawing import Drawing, draw_states
from facepgm.report.figures import PAGE_WIDTH, panels, room_for, shortened
from facepgm.report.plots import OUTLINES
from facepgm.report.style import BLUE, INK, MUTED, PALETTE, RULE, WASH, styled
from facepgm.study.states import States
from facepgm.study.states.analysis import unit_of
from facepgm.study.states.choice import RECURS

_COLOURS = (*PALETTE, *(to_hex(colormaps["tab20b"](index)) for index in range(20)))
# The schematic face shuts its eyes for a blink.
_DRAWN_AS = {"AU45": "AU43"}
_MOST_BARS, _MOST_NAMED, _RIBBON_PIXELS = 30, 150, 1500


def titles(found: States) -> list[str]:
    return [f"{number}: {shortened(name, 44)}" for number, name in enumerate(found.names, 1)]


def activations(profiles: pd.DataFrame) -> Floats | None:
    """(states, drawable units), scaled so that the strongest is whole; None if none is drawable."""
    units = profiles["column"].map(unit_of).replace(_DRAWN_AS)
    if not units.isin(ACTION_UNITS).any():
        return None
    rises = profiles.groupby(["state", units])["change"].max().unstack()
    rises = rises.reindex(columns=ACTION_UNITS, fill_value=0).to_numpy().clip(0)
    return np.asarray(rises / max(rises.max(), 1e-12))


@styled()
def profile_plot(found: States) -> Figure:
    """A row a state: its face, if the columns are action units, and its bars."""
    spreads = found.profiles.pivot(index="state", columns="column", values="spreads")
    shown = abs(spreads).max().nlargest(_MOST_BARS).index
    spreads = spreads[[name for name in found.profiles["column"].unique() if name in shown]]
    labels = [shortened(name.removesuffix("_r"), 18) for name in spreads]
    faces = activations(found.profiles)
    left, turned = 0.8 if faces is None else 2.5, room_for(labels) * len(labels) > 6.8
    below = 0.3 + 0.7 * room_for(labels) * turned
    size = (PAGE_WIDTH - left - 0.1, 1.35)
    figure, grid = panels(len(spreads), 1, size, (left, 0.4, 0.1, below + 0.1), (0, below + 0.35))
    low, high = min(spreads.min().min(), 0), max(spreads.max().max(), 0.5)
    for state, (axes, title) in enumerate(zip(grid, titles(found), strict=True)):
        axes.bar(range(len(labels)), spreads.iloc[state], color=_COLOURS[state])
        axes.axhline(0, color=RULE, linewidth=0.8)
        side = "right" if turned else "center"
        axes.set_xticks(range(len(labels)), labels, fontsize=8, rotation=40 * turned, ha=side)
        axes.set(
            xlim=(-0.7, max(len(labels), 6) - 0.3), ylim=(1.1 * low, 1.1 * high), ylabel="Change"
        )
        axes.set_title(title, loc="left", fontweight="bold", fontsize=10, y=1)
        if faces is not None:
            box = (-2.45 / size[0], -0.24, 1.85 / size[0], 1.44)
            _face(axes.inset_axes(box), faces[state], _COLOURS[state])
    return figure


def _face(axes: Axes, units: Floats, colour: str) -> None:
    lines = [*map(list, OUTLINES), [*range(60, 68), 60]]
    moved = deform(IBUG_68.neutral, units)
    axes.fill(*moved[60:68].T, color=colour, alpha=0.35, linewidth=0)
    for points, shade, width in (IBUG_68.neutral, RULE, 1.0), (moved, INK, 1.2):
        for line in lines:
            axes.plot(*points[line].T, color=shade, linewidth=width, solid_capstyle="round")
    top, bottom = IBUG_68.neutral[:, 1].min(), IBUG_68.neutral[:, 1].max()
    axes.set(aspect="equal", ylim=(bottom + 0.2, top - 0.2))
    axes.set_axis_off()


def move_diagram(found: States, threshold: float) -> Drawing:
    """Where each state leads when it ends, over all recordings."""
    count = len(found.names)
    moves = np.zeros((count, count))
    sources, targets, counts = found.transitions[["state", "to", "count"]].to_numpy().T
    np.add.at(moves, (sources - 1, targets - 1), counts)
    moves[np.diag_indices(count)] = ~moves.any(axis=1)
    net = Network()
    net.discrete("state", titles(found), given=[previous("state")])
    table = Table(moves / moves.sum(axis=1, keepdims=True), np.full(count, 1 / count))
    drawing = draw_states(Model(net, {"state": table}), "state", threshold=threshold)
    for node in drawing.diagram.nodes:
        node.details, node.bold = (), False
    return drawing


@styled()
def ribbon_plot(found: States) -> Figure:
    """A row a recording, by group where there are groups."""
    groups: Mapping[str, str] = found.grouping.groups if found.grouping else {}
    rows = sorted(found.recordings, key=lambda each: groups.get(each.clip.name, ""))
    longest = max(np.ptp(each.clip.times) + 1 / each.clip.rate for each in rows)
    moments = (np.arange(_RIBBON_PIXELS) + 0.5) * longest / _RIBBON_PIXELS
    image = np.zeros((len(rows), _RIBBON_PIXELS), int)
    for pixels, each in zip(image, rows, strict=True):
        times = each.clip.times - each.clip.times[0]
        nearest = nearest_frames(times, moments)
        pixels[:] = (1 + each.states[nearest]) * (
            abs(times[nearest] - moments) < 3 / each.clip.rate
        )
    named = len(rows) <= _MOST_NAMED
    labels = [
        shortened(name, 28) + f" ({shortened(groups.get(name), 16)})" * (name in groups)
        for name in (each.clip.name for each in rows[:_MOST_NAMED])
    ]
    left = room_for(labels, 7) + 0.25 if named else 0.3
    height = min(0.25 * len(rows), max(6, 0.115 * min(len(rows), _MOST_NAMED)))
    keys = [Patch(color=c, label=t) for c, t in zip(_COLOURS, titles(found), strict=False)]
    keys.append(Patch(color=RULE, label="lost frames"))
    across = max(int(PAGE_WIDTH // (room_for(titles(found)) + 0.8)), 1)
    top = 0.25 + 0.2 * -(-len(keys) // across)
    figure, (axes,) = panels(1, 1, (PAGE_WIDTH - left - 0.2, height), (left, top, 0.2, 0.5))
    colours = (255 * np.array([to_rgb(c) for c in ("white", RULE, *_COLOURS)])).astype(np.uint8)
    extent = (0, longest, len(rows) - 0.5, -0.5)
    axes.imshow(colours[image], extent=extent, aspect="auto", interpolation="none")
    axes.hlines(np.arange(len(rows) * named) + 0.5, 0, longest, color="white", linewidth=1.2)
    axes.set_yticks(range(len(rows) * named), labels * named, fontsize=7)
    axes.set(xlabel="Seconds from the start", ylim=extent[2:])
    figure.legend(handles=keys, loc="upper center", ncols=across)
    return figure


@styled()
def choice_plot(found: States) -> Figure:
    choice = found.choice
    figure, (gains, recurs) = panels(2, 2, (3.9, 1.9), (0.7, 0.35, 0.2, 0.5), (0.9, 0))
    gains.plot(choice["states"], choice["held_out"], "o-", color=BLUE)
    gains.set_title("Held-out gain over one state, nats a frame", loc="left")
    recurs.plot(choice["states"], choice["recurrence"], "o-", color=BLUE)
    recurs.axhline(RECURS, color=MUTED, linestyle="--", linewidth=0.8)
    recurs.set_title("Overlap of the least recurring state between halves", loc="left")
    recurs.set_ylim(-0.05, 1.05)
    for axes in gains, recurs:
        axes.set(xlabel="States", xticks=choice["states"])
        if len(found.names) > 1:
            axes.axvspan(len(found.names) - 0.3, len(found.names) + 0.3, color=WASH, zorder=0)
    return figure


@styled()
def group_plot(found: States, measures: Mapping[str, str]) -> Figure:
    """A panel for each measure, with a dot for each person and a line at each group's mean."""
    size = (PAGE_WIDTH - 1.0, 1.5)
    figure, grid = panels(len(measures), 1, size, (0.8, 0.5, 0.2, 0.5), (0, 0.4))
    groups: Sequence[tuple[str, pd.DataFrame]] = list(found.people.groupby("group"))
    width, rng, keys = 0.7 / len(groups), np.random.default_rng(0), []
    for index, (name, own) in enumerate(groups):
        colour, shift = _COLOURS[index % len(_COLOURS)], (index + 0.5) * width - 0.35
        keys.append(Patch(color=colour, label=shortened(name)))
        places = own["state"] + shift + rng.uniform(-0.25, 0.25, len(own)) * width
        for axes, (measure, heading) in zip(grid, measures.items(), strict=True):
            means = own.groupby("state")[measure].mean()
            axes.plot(places, own[measure], ".", color=colour, alpha=0.6, markeredgewidth=0)
            ends = (means.index + shift + side * width for side in (-0.42, 0.42))
            axes.hlines(means, *ends, color=colour)
            axes.set(ylabel=heading, xticks=means.index)
    grid[-1].set_xlabel("State")
    figure.legend(handles=keys, loc="upper right", ncols=len(keys))
    return figure
