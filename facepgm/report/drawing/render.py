"""A diagram as a matplotlib figure, or as Graphviz source."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from facepgm.report.drawing.diagram import (
    DETAIL_SIZE,
    LABEL_SIZE,
    LINE,
    NAME_SIZE,
    Box,
    Diagram,
    Edge,
    Label,
    Node,
)
from facepgm.report.style import BLUE, INK, MUTED, SHADE, WASH, printable, styled

_DOT_SPREAD = 1.8
"""Graphviz's nodes are larger than ours."""


class _Canvas:
    """A figure without axes, on which later things cover earlier ones."""

    def __init__(self, extent: Box) -> None:
        width, height = extent.right - extent.left, extent.bottom - extent.top
        self.figure = Figure(figsize=(width / 72, height / 72))
        scale = Affine2D().translate(-extent.left, -extent.bottom).scale(1 / width, -1 / height)
        self.common: dict[str, Any] = {"transform": scale + self.figure.transFigure, "zorder": 1}

    def box(self, box: Box, radius: float, **look: Any) -> None:
        size = box.right - box.left, box.bottom - box.top
        # A padded core has true arcs for corners, so that a square one is a circle.
        core = (box.left + radius, box.top + radius), size[0] - 2 * radius, size[1] - 2 * radius
        self.figure.add_artist(PathPatch(_rounded(*core, radius), **look, **self.common))

    def text(self, label: Label, size: float, colour: str) -> None:
        self.figure.text(
            label.x, label.y + 0.35 * size, label.text, size=size, color=colour, ha=label.align,
            transform=self.common["transform"], zorder=2,
        )  # fmt: skip

    def arrow(self, edge: Edge) -> None:
        tip, head = edge.path[-1], 5.5 + 1.5 * edge.width
        away = np.hypot(*(edge.path - tip).T)
        last = int(np.flatnonzero(away >= min(head, away.max()))[-1])
        back = (edge.path[last] - tip) / away[last]
        base, side = tip + head * back, 0.36 * head * np.array([back[1], -back[0]])
        shaft = Path(np.vstack([edge.path[: last + 1], base - 0.5 * back]))
        self.figure.add_artist(
            PathPatch(shaft, fill=False, color=edge.colour, lw=edge.width, **self.common)
        )
        points = [tip, base + side, base - side]
        self.figure.add_artist(Polygon(points, color=edge.colour, lw=0, **self.common))

    def node(self, node: Node) -> None:
        fill, width = SHADE if node.shaded else "white", 2.0 if node.bold else 1.1
        self.box(Box.of(node), node.radius, fc=fill, ec=INK, lw=width)
        y = node.y - node.text_height / 2
        lines = [(line, NAME_SIZE, INK) for line in node.lines if line]
        for line, size, colour in lines + [(d, DETAIL_SIZE, MUTED) for d in node.details]:
            self.text(Label(line, node.x, y + LINE * size / 2), size, colour)
            y += LINE * size


def _rounded(corner: tuple[float, float], width: float, height: float, radius: float) -> Path:
    offsets = np.array([(width, height), (0, height), (0, 0), (width, 0)]) + corner
    arcs = [Path.arc(90 * n, 90 * n + 90) for n in range(4)]
    vertices = np.vstack(
        [radius * np.asarray(arc.vertices) + offsets[n] for n, arc in enumerate(arcs)]
    )
    codes = np.concatenate([np.asarray(arc.codes) for arc in arcs])
    codes[1:][codes[1:] == Path.MOVETO] = Path.LINETO
    return Path(np.vstack([vertices, vertices[0]]), [*codes, Path.CLOSEPOLY])


def as_figure(diagram: Diagram) -> Figure:
    with styled():
        canvas = _Canvas(diagram.extent(margin=8))
        for band in diagram.slices:
            canvas.box(band, 8, fc=WASH, lw=0)
        for plate in diagram.plates:
            canvas.box(plate.box, 6, fill=False, ec=MUTED, lw=0.8)
        for edge in diagram.edges:
            canvas.arrow(edge)
        for node in diagram.nodes + diagram.keys:
            canvas.node(node)
        for edge in diagram.edges:
            if edge.label:
                label = Label(edge.label, *edge.label_at)
                canvas.box(Box.around([label.box], 1.5), 3, fc="white", lw=0)
                canvas.text(label, LABEL_SIZE, INK)
        for label in diagram.labels + [plate.caption for plate in diagram.plates]:
            canvas.text(label, LABEL_SIZE, MUTED)
    return canvas.figure


def as_dot(diagram: Diagram) -> str:
    """For `dot` to lay out anew, or for `neato -n` to draw at the same places."""
    ids = {node: f"n{index}" for index, node in enumerate(diagram.nodes)}
    lines = [f"digraph {_quoted(diagram.title)} {{", '  splines=true; fontname="Helvetica";']
    lines += [f'  {kind} [fontname="Helvetica"];' for kind in ("node", "edge")]
    if not any(edge.label for edge in diagram.edges):
        lines.append("  newrank=true;")
        for y in sorted({node.y for node in diagram.nodes}):
            lines.append(f"  {{rank=same; {'; '.join(ids[n] for n in ids if n.y == y)}}}")
    else:
        lines.append("  rankdir=LR;")
    for node, name in ids.items():
        x, y = node.centre * (_DOT_SPREAD, -_DOT_SPREAD)
        label = _quoted(node.name, *node.details, *[node.note] * bool(node.note))
        lines.append(
            f"  {name} [label={label}, shape={'ellipse' if node.round else 'box'}, style=filled, "
            f'fillcolor="{SHADE if node.shaded else "white"}", pos="{x:.0f},{y:.0f}"];'
        )
    for index, plate in enumerate(diagram.plates):
        members = "; ".join(ids[node] for node in plate.nodes)
        caption = _quoted(plate.caption.text)
        lines.append(f"  subgraph cluster_{index} {{label={caption}; labelloc=b; {members}}}")
    for edge in diagram.edges:
        look = f'color="{edge.colour}"' + f", label={_quoted(edge.label)}" * bool(edge.label)
        if edge.colour == BLUE and not edge.label and edge.source.y != edge.target.y:
            look += ", constraint=false"
        lines.append(f"  {ids[edge.source]} -> {ids[edge.target]} [{look}];")
    return "\n".join([*lines, "}\n"])


def _quoted(*lines: str) -> str:
    # Graphviz reads backslash codes and HTML entities even in a quoted string.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'
