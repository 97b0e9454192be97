"""Empty figures in the report's style, sized in inches so that no layout pass is needed."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from facepgm.arrays import Floats
from facepgm.report.drawing.diagram import text_width
from facepgm.report.style import printable, styled

PAGE_WIDTH = 9.6
_MOST_POINTS = 2000


def new_figure(width: float = 6.4, height: float = 3.6) -> tuple[Figure, Axes]:
    """A figure with one pair of axes, which fits its labels by itself and needs no pyplot.

    width, height: in inches.
    """
    with styled():
        figure = Figure(figsize=(width, height), layout="constrained")
        return figure, figure.subplots()


def panels(
    count: int,
    columns: int,
    size: tuple[float, float],
    margins: tuple[float, float, float, float],
    gaps: tuple[float, float] = (0.3, 0.6),
) -> tuple[Figure, list[Axes]]:
    """A grid of axes of one `size`, within margins (left, top, right, bottom)."""
    columns = min(columns, count)
    rows = -(-count // columns)
    (across, down), (left, top, right, bottom) = size, margins
    width = left + columns * (across + gaps[0]) - gaps[0] + right
    height = top + rows * (down + gaps[1]) - gaps[1] + bottom
    figure = Figure(figsize=(width, height))
    axes = []
    for index in range(count):
        row, column = divmod(index, columns)
        x, y = left + column * (across + gaps[0]), height - top - down - row * (down + gaps[1])
        axes.append(figure.add_axes((x / width, y / height, across / width, down / height)))
    return figure, axes


def shortened(text: object, most: int = 30) -> str:
    """A label for a plot; the tables hold the full name."""
    full = printable(text)
    return full if len(full) <= most else f"{full[: most - 9]}…{full[-8:]}"


def room_for(labels: Iterable[str], size: float = 9) -> float:
    """The inches that the widest line of these labels takes."""
    return max(text_width(line, size) for label in labels for line in label.split("\n")) / 72


def thinned(times: Floats, values: Floats) -> tuple[Floats, Floats]:
    """A long curve as the least and greatest value of each stretch, so that no peak is lost."""
    if len(times) <= 2 * _MOST_POINTS:
        return times, values
    starts = np.arange(_MOST_POINTS) * len(times) // _MOST_POINTS
    extremes = [extreme.reduceat(values, starts) for extreme in (np.fmin, np.fmax)]
    return times[starts].repeat(2), np.column_stack(extremes).ravel()
