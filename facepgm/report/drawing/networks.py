"""The picture of a network: its slices side by side, under its static variables."""

from collections.abc import Collection
from numbers import Integral

import numpy as np

from facepgm.errors import ModelError, suggestion
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete
from facepgm.report.drawing.columns import Placement
from facepgm.report.drawing.diagram import Box, Diagram, Edge, Node
from facepgm.report.drawing.frames import (
    CAPTION,
    PAD,
    Cast,
    add_frames,
    plate_in_the_way,
    put_aside,
)
from facepgm.report.drawing.plates import Item, fold
from facepgm.report.drawing.rails import LANE, lay_rails
from facepgm.report.drawing.routes import route
from facepgm.report.drawing.rows import arrange
from facepgm.report.style import BLUE, INK, MUTED

MOST_NODES = 400
_ROW_GAP = 32.0


def network_diagram(
    network: Network, unroll: int | None, observed: Collection[str] | None, plates: bool
) -> Diagram:
    items = _items(network, observed)
    items = fold(items) if plates else items
    lags = max((lag for item in items for _, lag in item.parents), default=0)
    slices = max(2, lags + 1) if unroll is None else unroll
    if not isinstance(slices, Integral) or slices < 1:
        raise ModelError(f"unroll must be a whole number of frames from 1, not {unroll!r}")
    if (count := sum(1 if item.static else slices for item in items)) > MOST_NODES:
        raise ModelError(f"{count} nodes are too many to draw; the limit is {MOST_NODES}")
    cast = {item.key: [_node(item) for _ in range(1 if item.static else slices)] for item in items}
    edges = [edge for item in items for edge in _edges(item, cast, slices)]
    fans = _bundled(items, cast, edges, slices)
    aside = plate_in_the_way(items)
    rows = arrange([item for item in items if item is not aside])
    plain = [edge for edge in edges if not any(edge in fan for fan in fans)]
    _place(rows, cast, [edge for edge in plain if not aside or edge.target not in cast[aside.key]])
    diagram = Diagram(network.name or "network", [n for ns in cast.values() for n in ns], edges)
    if unroll is None:
        headings = [f"t − {back}" for back in range(slices - 1, 0, -1)] + ["t"]
    else:
        headings = [f"t = {frame + 1}" for frame in range(slices)]
    add_frames(diagram, rows, cast, headings, overhang=8 + LANE * bool(fans))
    if aside:
        put_aside(diagram, aside, cast, past_rail=bool(fans))
    texts = [text.box for text in diagram.texts()]
    if fans:
        route(plain, diagram.nodes, texts)
        lay_rails(fans, diagram.slices, diagram.nodes, plain)
    route(edges, diagram.nodes, texts)
    return diagram


def _items(network: Network, observed: Collection[str] | None) -> list[Item]:
    variables = network.variables
    names = [variable.name for variable in variables]
    if not names:
        raise ModelError("the network has no variables to draw")
    parents = [parent.name for variable in variables for parent in variable.parents]
    if observed is None:
        outputs = {v.name for v in variables if not v.static and v.parents} - set(parents)
        observed = outputs | {v.name for v in variables if isinstance(v, Continuous)}
    for name in [*observed, *parents]:
        if name not in names:
            raise ModelError(f"the network has no variable {name!r}; {suggestion(name, names)}")
    return [
        Item(
            key=variable.name,
            name=variable.name,
            discrete=isinstance(variable, Discrete),
            static=variable.static,
            observed=variable.name in observed,
            sizes=(variable.size if isinstance(variable, Discrete) else variable.dimension,),
            parents=_parents(variable),
        )
        for variable in variables
    ]


def _parents(variable: Discrete | Continuous) -> tuple[tuple[str, int], ...]:
    links = [(parent.name, int(parent.lagged)) for parent in variable.parents]
    if (variable.name, 1) in links and isinstance(variable, Continuous):
        links += [(variable.name, lag) for lag in range(2, variable.order + 1)]
    return tuple(links)


def _node(item: Item) -> Node:
    size = "–".join(map(str, dict.fromkeys((item.sizes[0], item.sizes[-1]))))
    detail = f"{size} state{'s' * (size != '1')}" if item.discrete else f"dim {size}"
    return Node(item.name, (detail,), round=not item.discrete, shaded=item.observed)


def _edges(item: Item, cast: Cast, slices: int) -> list[Edge]:
    edges = []
    for parent, lag in item.parents:
        for frame, node in list(enumerate(cast[item.key]))[lag:]:
            if len(cast[parent]) < slices:
                edges.append(Edge(cast[parent][0], node, INK if item.static else MUTED))
            else:
                source = cast[parent][frame - lag]
                edges.append(Edge(source, node, BLUE if lag else INK, 1.4 if lag else 1.0))
    return edges


def _bundled(items: list[Item], cast: Cast, edges: list[Edge], slices: int) -> list[list[Edge]]:
    """Each child's edges from the one static variable that feeds the slices, if they are many."""
    fans: dict[tuple[Node, str], list[Edge]] = {}
    timed = {node: item.key for item in items if not item.static for node in cast[item.key]}
    for edge in edges:
        if edge.source not in timed and edge.target in timed:
            fans.setdefault((edge.source, timed[edge.target]), []).append(edge)
    sources = {source for source, _ in fans}
    chains = sum(any(lag for _, lag in item.parents) for item in items)
    crowded = slices > 1 and len(fans) > (3 if slices == 2 and chains < 2 else 1)
    return list(fans.values()) if crowded and len(sources) == 1 else []


def _place(rows: list[list[Item]], cast: Cast, edges: list[Edge]) -> None:
    y = 0.0
    for above, row in zip([rows[0], *rows], rows, strict=False):
        height = max(cast[item.key][0].height for item in row)
        y += _ROW_GAP + 3 * min(max(len(row), len(above)) - 1, 12)
        if above[0].plate != row[0].plate:
            y += (CAPTION + PAD) * bool(above[0].plate) + PAD * bool(row[0].plate)
        elif above[0].static != row[0].static:
            y += PAD
        for item in row:
            for node in cast[item.key]:
                node.y = y + height / 2
        y += height
    items = [item for row in rows for item in row]
    firsts = [cast[item.key][0] for item in items]
    nodes = {node: index for index, node in enumerate(n for i in items for n in cast[i.key])}
    placement = Placement(
        y=np.array([node.y for node in firsts]),
        half_width=np.array([node.width / 2 for node in firsts]),
        half_height=np.array([node.height / 2 for node in firsts]),
        static=np.array([item.static for item in items]),
        variable=np.array([n for n, item in enumerate(items) for _ in cast[item.key]]),
        slice=np.array([frame for item in items for frame in range(len(cast[item.key]))]),
        edges=np.array([(nodes[e.source], nodes[e.target]) for e in edges], int).reshape(-1, 2),
    )
    for node, x in zip(nodes, placement.solve(), strict=True):
        node.x = float(x)
    if any(item.plate and item.plate.restates for item in items):
        _centre([cast[item.key][0] for item in items if item.static and not item.plate])


def _centre(nodes: list[Node]) -> None:
    box = Box.around(list(map(Box.of, nodes)))
    for node in nodes:
        node.x -= (box.left + box.right) / 2
