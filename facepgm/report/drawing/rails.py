"""Edges from a static variable into many slices, bundled so that every slice looks the same."""

from collections.abc import Iterator, Sequence

import numpy as np

from facepgm.arrays import Floats
from facepgm.report.drawing.diagram import Box, Edge, Node
from facepgm.report.drawing.routes import CLEARANCE, Obstacles, clutter, polyline, trimmed

LANE = 10.0
"""How far outside its slice a lane runs."""
_RAIL = 15.0
_APPROACH = 14.0


def lay_rails(
    fans: Sequence[Sequence[Edge]],
    bands: Sequence[Box],
    nodes: Sequence[Node],
    laid: Sequence[Edge],
) -> None:
    """Run a rail above the slices, a lane down beside each, and a spur to each child.

    `fans` holds, for each child, its edge in every slice. A fan that finds no way gets no paths.
    """
    # Two slices share the lane between them, or each has one on its outer side.
    layouts = [(1, -1), (-1, 1)] if len(bands) == 2 else [(-1,) * len(bands), (1,) * len(bands)]
    tries = [_laid(fans, bands, sides, nodes, laid) for sides in layouts]
    for edge, path in min(tries, key=lambda found: found[0])[1].items():
        edge.path = path


def _laid(
    fans: Sequence[Sequence[Edge]],
    bands: Sequence[Box],
    sides: Sequence[int],
    nodes: Sequence[Node],
    laid: Sequence[Edge],
) -> tuple[float, dict[Edge, Floats]]:
    total = 0.0
    paths: dict[Edge, Floats] = {}
    price = clutter([edge.path for edge in laid])
    for fan in fans:
        by_slice = []
        for edge, band, side in zip(fan, bands, sides, strict=True):
            others = Obstacles([node for node in nodes if node not in (edge.source, edge.target)])
            lane = band.right + LANE if side > 0 else band.left - LANE
            ways = [trimmed(polyline(way), edge) for way in _ways(edge, lane, nodes)]
            blocked = [others.distance(way).min() < CLEARANCE for way in ways]
            costs = [price(way) + 20 * rank for rank, way in enumerate(ways)]
            by_slice.append((ways, np.where(blocked, np.inf, costs)))
        summed = np.round(sum(costs for _, costs in by_slice), 4)
        total += min(summed.min(), 1e6)
        if np.isfinite(summed.min()):
            best = int(summed.argmin())
            paths |= {edge: ways[best] for edge, (ways, _) in zip(fan, by_slice, strict=True)}
    return total, paths


def _ways(edge: Edge, lane: float, nodes: Sequence[Node]) -> Iterator[Floats]:
    """Corners of the ways into a child: from the rail, from its side, or over its shoulder."""
    source, target = edge.source, edge.target
    rail = source.y + source.height / 2 + _RAIL
    start = [(source.x, source.y), (source.x, rail)]
    end = (target.x, target.y)
    if not any(source.y < node.y < target.y for node in nodes):
        yield np.array([*start, (target.x, rail), end])
        return
    yield np.array([*start, (lane, rail), (lane, target.y), end])
    above = target.y - max(n.height for n in nodes if n.y == target.y) / 2 - _APPROACH
    for reach in (0.5, 0.9):
        aside = min(reach * target.width, abs(lane - target.x))
        shoulder = target.x + np.sign(lane - target.x) * aside
        yield np.array([*start, (lane, rail), (lane, above), (shoulder, above), end])
