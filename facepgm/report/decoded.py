"""A clip's data under the states that a model finds in it, as a plot."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from facepgm.arrays import Floats, Ints
from facepgm.errors import DataError, ModelError, suggestion
from facepgm.graph.network import Network
from facepgm.graph.variables import Discrete, Input
from facepgm.inference.batch import UNOBSERVED, Batch, ClipValues, encoded, is_one_clip, pack
from facepgm.inference.model import Model
from facepgm.inference.parts import Names, checked_names, columns_of
from facepgm.report.figures import PAGE_WIDTH, room_for, shortened, thinned
from facepgm.report.style import INK, MUTED, PALETTE, figure_bytes, save_figure, styled

_MOST_CURVES, _MOST_BANDS, _MOST_KEYS, _MOST_TICKS = 8, 12, 19, 8
_STRIPES = 4000
# Up to this many frames, each is a dot.
_FEW_FRAMES = 150
# In inches.
_CURVE, _BAND, _GAP = 0.9, 0.22, 0.1


class _Picture(Figure):
    """A notebook shows it even where pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return figure_bytes(self, "png")


class _Curve(NamedTuple):
    """`under` is the variable whose states shade it; `ticks` name the values of a discrete one."""

    variable: str
    label: str
    values: Floats
    under: str | None
    ticks: list[str] | None = None


@styled()
def decoded_plot(
    model: Model,
    clip: ClipValues,
    path: str | os.PathLike[str] | None,
    only: Iterable[str] | None,
    names: Names,
    times: ArrayLike | None,
) -> Figure:
    """A band for each hidden variable, and a panel for each number. See `Model.plot`."""
    if not is_one_clip(clip):
        raise DataError("plot takes one clip, such as clips[0]")
    network = model.network
    checked_names(network, names)
    batch = pack(network, clip)
    states, title = _decoded(model, clip, batch)
    curves = list(_curves(network, batch, _with_columns(clip, names), states))
    if only is not None:
        curves = _chosen(curves, [only] if isinstance(only, str) else list(only))
    if not (curves or states):
        raise ModelError("there is nothing to plot: the network has no per-frame variable")
    if len(curves) > _MOST_CURVES and only is None:
        title.append(f"the first {_MOST_CURVES} of {len(curves)} columns; choose others with only=")
        curves = curves[:_MOST_CURVES]
    bands = list(states)[:_MOST_BANDS]
    if len(bands) < len(states):
        title.append(f"the first {len(bands)} of {len(states)} hidden variables")
    at = _times(times, batch.bounds[-1])
    figure, grid = _panels(bands, curves)
    for axes, name in zip(grid, bands, strict=False):
        _band(axes, network, name, states[name], at)
    for axes, curve in zip(grid[len(bands) :], curves, strict=True):
        if curve.under:
            _stripes(axes, states[curve.under], _colours(network, curve.under), at, 0.2)
        _curve(axes, curve, at)
    if times is None:
        grid[-1].set_xlabel("Frame")
        grid[-1].xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    grid[0].set_title(shortened(" · ".join(title), 130), loc="left")
    if path is not None:
        save_figure(figure, path)
    return figure


def _decoded(model: Model, clip: ClipValues, batch: Batch) -> tuple[dict[str, Ints], list[str]]:
    """The best states of chains and other hidden causes, and a title with the static ones."""
    network, best = model.network, model.decode(clip)
    causes = {parent.name for each in network.variables for parent in each.axes}
    states = {}
    title = [network.name] * (network.name != "network")
    for each in (each for each in network.variables if isinstance(each, Discrete)):
        if each.static:
            title.append(f"{each.name} = {_labels(each)[encoded(each, [best[each.name]])[0]]}")
        elif each.name in best and each.name in causes:
            others = any(e.name != each.name and e.name in batch.columns for e in network.variables)
            if others or each.name not in batch.columns:
                states[each.name] = encoded(each, np.ravel(best[each.name]).tolist())
    return states, title


def _with_columns(clip: ClipValues, names: Names) -> Names:
    """A variable that is given as a DataFrame brings its own names."""
    return {n: list(v.columns) for n, v in clip.items() if hasattr(v, "columns")} | dict(names)


def _curves(
    network: Network, batch: Batch, names: Names, states: dict[str, Ints]
) -> Iterator[_Curve]:
    for each in (*network.variables, *network.inputs):
        column = (batch.columns | batch.inputs).get(each.name)
        if column is None or each.static or each.name in states:
            continue
        under = None if isinstance(each, Input) else _cause(network, each.name, states)
        if isinstance(each, Discrete):
            values = np.where(column == UNOBSERVED, np.nan, column)
            yield _Curve(each.name, each.name, values, under, _labels(each))
        else:
            for label, values in zip(
                columns_of(each, names), column.T[-each.dimension :], strict=True
            ):
                yield _Curve(each.name, label, values, under)


def _cause(network: Network, name: str, states: dict[str, Ints]) -> str | None:
    """The one decoded variable that lies nearest above it, if there is just one."""
    parents = {each.name for each in network[name].parents if not each.lagged}
    while parents and not parents & states.keys():
        parents = {p.name for each in parents for p in network[each].parents if not p.lagged}
    found = parents & states.keys()
    return found.pop() if len(found) == 1 else None


def _chosen(curves: list[_Curve], only: list[str]) -> list[_Curve]:
    known = [name for each in curves for name in (each.variable, each.label)]
    for name in only:
        if name not in known:
            raise ModelError(f"the clip has no {name!r} to plot: {suggestion(name, known)}")
    return [each for name in only for each in curves if name in (each.variable, each.label)]


def _times(times: ArrayLike | None, frames: int) -> Floats:
    problem = DataError(f"times must be {frames} rising numbers, one for each frame")
    if times is None:
        return np.arange(frames, dtype=np.float64)
    given = np.asarray(times)
    if given.dtype.kind not in "iuf" or given.shape != (frames,):
        raise problem
    if not (np.isfinite(given).all() and (given[1:] > given[:-1]).all()):
        raise problem
    return given.astype(np.float64)


def _labels(variable: Discrete) -> list[str]:
    return [shortened(each, 16) for each in variable.states]


def _panels(bands: list[str], curves: list[_Curve]) -> tuple[Figure, list[Axes]]:
    """Axes one above another, which share their time and are named on the left."""
    tall = max(_CURVE, 2 / max(len(curves), 1))
    heights = [_BAND] * len(bands) + [tall] * len(curves)
    size = PAGE_WIDTH, sum(heights) + _GAP * len(heights) + 0.8
    figure = _Picture(figsize=size, layout="constrained")
    figure.set_layout_engine("constrained", h_pad=0.03, hspace=0)
    grid = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, label in zip(grid, [*bands, *(each.label for each in curves)], strict=True):
        axes.set_ylabel(shortened(label, 20), rotation=0, ha="right", va="center")
    figure.align_ylabels(grid)
    return figure, list(grid)


def _colours(network: Network, name: str) -> Floats:
    size = network.shape(name)[-1]
    if size < len(PALETTE):
        return np.asarray(to_rgba_array(PALETTE[:size]))
    return np.asarray(colormaps["turbo"](np.linspace(0.05, 0.95, size)))


def _band(axes: Axes, network: Network, name: str, states: Ints, at: Floats) -> None:
    """The states in full colour, with a key to those that occur, the commonest if they are many."""
    variable, colours = network[name], _colours(network, name)
    assert isinstance(variable, Discrete)
    _stripes(axes, states, colours, at, 1.0)
    axes.set_yticks([])
    axes.tick_params(bottom=False)
    axes.spines[:].set_visible(False)
    labels, counts = _labels(variable), np.bincount(states)
    keys = np.sort(np.argsort(-counts)[: min(np.count_nonzero(counts), _MOST_KEYS)])
    more = int(np.count_nonzero(counts)) > len(keys)
    axes.legend(
        [Patch(color=colours[state], linewidth=0) for state in keys] + [Patch(alpha=0)] * more,
        [labels[state] for state in keys] + ["…"] * more,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=max(int(2.4 / (0.3 + room_for(labels[state] for state in keys))), 1),
        borderaxespad=0,
        handlelength=0.9,
        handletextpad=0.3,
        columnspacing=0.7,
    )


def _stripes(axes: Axes, states: Ints, colours: Floats, at: Floats, alpha: float) -> None:
    """Each frame reaches halfway to its neighbours. One image costs the same at any length."""
    step = np.diff(at).mean() if len(at) > 1 else 1.0
    left, right = at[0] - step / 2, at[-1] + step / 2
    places = left + (np.arange(_STRIPES) + 0.5) / _STRIPES * (right - left)
    shown = states[np.searchsorted((at[1:] + at[:-1]) / 2, places)]
    axes.imshow(
        colours[shown][None],
        aspect="auto",
        alpha=alpha,
        extent=(left, right, 0, 1),
        transform=axes.get_xaxis_transform(),
    )


def _curve(axes: Axes, curve: _Curve, at: Floats) -> None:
    values, lost = curve.values, np.isnan(np.pad(curve.values, 1, constant_values=np.nan))
    colour = INK if curve.under else MUTED
    if curve.ticks:
        axes.plot(at, values, ".", color=colour, markersize=3, rasterized=len(at) > _STRIPES)
        if len(curve.ticks) <= _MOST_TICKS:
            axes.set_yticks(range(len(curve.ticks)), curve.ticks)
        axes.set_ylim(-0.5, len(curve.ticks) - 0.5)
        return
    axes.plot(*thinned(at, values), color=colour, linewidth=0.8)
    # A line hides a value that has no neighbour.
    dots = (lost[:-2] & lost[2:] & (len(at) <= _STRIPES)) | (len(at) <= _FEW_FRAMES)
    axes.plot(at[dots], values[dots], ".", color=colour, markersize=3)
    if not np.isnan(values).all():
        low, high = np.nanmin(values), np.nanmax(values)
        margin = 0.07 * (high - low or abs(high) or 1)
        axes.set_ylim(low - margin, high + margin)
