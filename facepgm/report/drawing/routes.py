"""Paths for edges: straight if clear, else the gentlest clear curve, or along a shared rail."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, product

import numpy as np
from matplotlib.bezier import BezierSegment
from scipy.spatial import KDTree

from facepgm.arrays import Floats
from facepgm.report.drawing.diagram import Box, Edge, Node

CLEARANCE = 5.0
_STEP = 4.0
_BOWS = (10, 18, 26, 36, 48, 62, 80, 105, 140, 200)
_LEANS = ((1.0, 1.0), (1.5, 0.4), (0.4, 1.5))

LANE = 10.0
"""How far outside its slice a lane runs."""
_RAIL = 15.0
_APPROACH = 14.0


class Obstacles:
    """Rounded rectangles, to measure the distance of many points from at once."""

    def __init__(self, nodes: Sequence[Node], boxes: Sequence[Box] = ()) -> None:
        shapes = [(n.x, n.y, n.width / 2, n.height / 2, n.radius) for n in nodes] + [
            ((b.left + b.right) / 2, (b.top + b.bottom) / 2, (b.right - b.left) / 2,
             (b.bottom - b.top) / 2, 0.0)
            for b in boxes
        ]  # fmt: skip
        self.shapes = np.array(shapes).reshape(-1, 5)

    def distance(self, points: Floats) -> Floats:
        """(points, 2) -> (points,): to the nearest outline, negative inside a shape."""
        low, high = points.min(0) - 4 * CLEARANCE, points.max(0) + 4 * CLEARANCE
        centres, halves = self.shapes[:, :2], self.shapes[:, 2:4]
        near = self.shapes[((centres + halves > low) & (centres - halves < high)).all(1)]
        x = np.abs(points[:, :1] - near[:, 0]) - near[:, 2] + near[:, 4]
        y = np.abs(points[:, 1:] - near[:, 1]) - near[:, 3] + near[:, 4]
        outside = np.hypot(np.maximum(x, 0), np.maximum(y, 0))
        signed = outside + np.minimum(np.maximum(x, y), 0) - near[:, 4]
        return np.asarray(signed.min(axis=1, initial=4 * CLEARANCE))


def route(edges: Sequence[Edge], nodes: Sequence[Node], texts: Sequence[Box] = ()) -> None:
    """Give each edge that has no path one that clears every other node and every text."""
    pairs = {(edge.source, edge.target) for edge in edges}
    choices = {}
    for edge in [edge for edge in edges if not len(edge.path)]:
        others = Obstacles([n for n in nodes if n not in (edge.source, edge.target)], texts)
        # Opposite edges each keep to their own side.
        direct = bowed(edge, 16.0 if (edge.target, edge.source) in pairs else 0.0)
        if others.distance(direct).min() >= CLEARANCE:
            edge.path = trimmed(direct, edge)
        else:
            choices[edge] = _priced(_curves(edge), edge, others, CLEARANCE) or _priced(
                _detours(edge, nodes, texts), edge, others, 1.0
            )
    # Short edges choose first; then each chooses again, now that it can see all the others.
    for edge in sorted(choices, key=lambda edge: round(choices[edge][0][0], 3)) * 2:
        price = clutter([other.path for other in edges if other is not edge and len(other.path)])
        costs = [round(cost + price(path), 4) for cost, path in choices[edge]]
        edge.path = choices[edge][int(np.argmin(costs))][1]


def _priced(
    paths: Iterator[Floats], edge: Edge, others: Obstacles, room: float
) -> list[tuple[float, Floats]]:
    """The paths that keep this much room; a path costs its length, and more near a node."""
    rooms = ((float(others.distance(path).min()), path) for path in paths)
    return [
        (length(path) + 2 * max(0.0, 12 - least), trimmed(path, edge))
        for least, path in rooms
        if least >= room
    ]


def clutter(paths: Sequence[Floats]) -> Callable[[Floats], float]:
    """The price of running across or along these paths, and of ending on one's arrowhead."""
    far = np.full((1, 2), 1e9)
    points, heads = KDTree(np.vstack([far, *paths])), KDTree([*far, *(p[-1] for p in paths)])

    def price(path: Floats) -> float:
        nearness = np.maximum(1 - points.query(path, distance_upper_bound=6)[0] / 6, 0)
        return float(9 * nearness.sum() + 6 * max(0, 10 - heads.query(path[-1])[0]))

    return price


def bowed(edge: Edge, bow: float, lean: tuple[float, float] = (1.0, 1.0)) -> Floats:
    """A curve from centre to centre that swings `bow` to its left, more at one end if it leans."""
    start, end = edge.source.centre, edge.target.centre
    along = end - start
    left = np.array([along[1], -along[0]]) / np.hypot(*along) * bow
    return curve(start, start + along / 4 + lean[0] * left, end - along / 4 + lean[1] * left, end)


def curve(*controls: Floats) -> Floats:
    points = np.array(controls)
    return np.asarray(BezierSegment(points)(np.linspace(0, 1, int(length(points) / _STEP) + 4)))


def length(path: Floats) -> float:
    return float(np.hypot(*np.diff(path, axis=0).T).sum())


def trimmed(path: Floats, edge: Edge) -> Floats:
    """The part of a path from the source's outline to just short of the target's."""
    path = _outside(path, edge.source, 0.0)
    return _outside(path[::-1], edge.target, 1.0)[::-1]


def _outside(path: Floats, node: Node, gap: float) -> Floats:
    distance = Obstacles([node]).distance(path) - gap
    first = int(np.argmax(distance > 0))
    share = distance[first - 1] / (distance[first - 1] - distance[first])
    return np.vstack([path[first - 1] + share * (path[first] - path[first - 1]), path[first:]])


def _curves(edge: Edge) -> Iterator[Floats]:
    span = np.hypot(*(edge.target.centre - edge.source.centre))
    for bow, side, lean in product(_BOWS, (-1, 1), _LEANS):
        if bow < 0.7 * span:
            yield bowed(edge, side * bow, lean)


def _detours(edge: Edge, nodes: Sequence[Node], texts: Sequence[Box]) -> Iterator[Floats]:
    """Paths along the gaps between rows and down a free lane; the margins are always free."""
    source, target = edge.source, edge.target
    boxes = [Box.of(node) for node in nodes] + list(texts)
    down = 1 if target.y > source.y else -1

    def gap(node: Node, direction: int) -> float:
        return node.y + direction * (max(n.height for n in nodes if n.y == node.y) / 2 + 13)

    leave, arrive = gap(source, down), gap(target, -down if target.y != source.y else down)
    low, high = sorted((leave, arrive))
    between = [box for box in boxes if box.bottom > low and box.top < high]
    sides = {box.left - room for box in between for room in (12, 20, 28)}
    sides |= {box.right + room for box in between for room in (12, 20, 28)} | {source.x, target.x}
    free = [x for x in sides if not any(box.left - 9 < x < box.right + 9 for box in between)]
    for lane in sorted(free, key=lambda x: (abs(x - source.x) + abs(x - target.x), x))[:12]:
        corners = [(source.x, leave), (lane, leave), (lane, arrive), (target.x, arrive)]
        yield polyline(np.array([source.centre, *corners, target.centre]))


def polyline(corners: Floats) -> Floats:
    """Straight runs between these points, with rounded bends."""
    corners = corners[np.r_[True, np.abs(np.diff(corners, axis=0)).sum(1) > 1e-6]]
    pieces = []
    for start, end in pairwise(corners):
        cut = (end - start) * min(0.5, 14 / np.hypot(*(end - start)))
        pieces.append((start, start + cut, end - cut))
    bends = [curve(before[2], after[0], after[1]) for before, after in pairwise(pieces)]
    runs = [curve(corners[0], pieces[0][1])]
    for piece, bend in zip(pieces, [*bends, curve(pieces[-1][2], corners[-1])], strict=True):
        runs += [curve(piece[1], piece[2]), bend]
    return np.vstack(runs)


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
