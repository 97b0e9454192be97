"""True and decoded regimes of a switching system, under its output."""

from collections.abc import Mapping

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from facepgm.arrays import Floats, Ints
from facepgm.report.figures import PAGE_WIDTH
from facepgm.report.style import INK, PALETTE, styled


@styled()
def regimes_plot(output: Floats, regimes: Mapping[str, Ints]) -> Figure:
    """One (frames,) output, and a band coloured by regime for each (frames,) path."""
    figure = Figure(figsize=(PAGE_WIDTH, 1.8 + 0.3 * len(regimes)), layout="constrained")
    top, bands = figure.subplots(2, sharex=True, height_ratios=[1.2, 0.3 * len(regimes)])
    top.plot(output, color=INK, linewidth=0.8)
    top.set_ylabel("Output")
    paths = np.array(list(regimes.values()))
    colours = ListedColormap(PALETTE[: paths.max() + 1])
    bands.imshow(paths, cmap=colours, vmin=0, aspect="auto", interpolation="none")
    bands.hlines(np.arange(1, len(paths)) - 0.5, -0.5, len(output) - 0.5, "white", linewidth=4)
    bands.set_yticks(range(len(paths)), list(regimes))
    bands.set_xlabel("Frame")
    bands.grid(visible=False)
    return figure
