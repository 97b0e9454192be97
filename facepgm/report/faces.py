"""A schematic face with the regions whose motion is measured."""

from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from scipy.spatial import ConvexHull

from facepgm.face.schemes import IBUG_68, Scheme
from facepgm.report.figures import panels
from facepgm.report.style import INK, MUTED, PALETTE, RULE, styled

_OUTLINES: list[Sequence[int]] = [
    range(17), range(17, 22), range(22, 27), range(27, 31), range(31, 36),
    [*range(36, 42), 36], [*range(42, 48), 42], [*range(48, 60), 48],
]  # fmt: skip
_STROKES: dict[str, list[Sequence[int]]] = {
    "ibug-68": [*_OUTLINES, range(60, 65)],
    "aam-66": [*_OUTLINES, [48, 60, 61, 62, 54]],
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
