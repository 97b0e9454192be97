"""The picture of a network: its slices side by side, under its static variables."""

from collections.abc import Collection
from itertools import groupby

import numpy as np

from facepgm.errors import ModelError, check_count, suggestion
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete
from facepgm.report.drawing.diagram import Box, Diagram, Edge, Label, Node, Plate
from facepgm.report.drawing.placement import Placement, arrange
from facepgm.report.drawing.plates import Item, fold
from facepgm.report.drawing.routes import LANE, lay_rails, route
from facepgm.report.style import BLUE, INK, MUTED, printable

PAD = 12.0
CAPTION = 16.0

Cast = dict[str, list[Node]]
"""The nodes of each variable: one per slice, or just one."""

MOST_NODES = 400
_ROW_GAP = 32.0


def network_diagram(
    network: Network, unroll: int | None, observed: Collection[str] | None, plates: bool
) -> Diagram:
    """The network laid out, without a legend. The parameters are those of `draw`."""
    items = _items(network, observed)
    items = fold(items) if plates else items
    lags = max((lag for item in items for _, lag in item.parents), default=0)
    slices = max(2, lags + 1) if unroll is None else unroll
    check_count("unroll", slices)
    if (count := sum(1 if item.static else slices for item in items)) > MOST_NODES:
        raise ModelError(f"{count} nodes are too many to draw; the limit is {MOST_NODES}")
    cast = {item.key: [_node(item) for _ in range(1 if item.static else slices)] for item in items}
    edges = [edge for item in items for edge in _edges(item, cast, slices)]
    fans = _bundled(items, cast, edges, slices)
    aside = _plate_in_the_way(items)
    rows = arrange([item for item in items if item is not aside])
    plain = [edge for edge in edges if not any(edge in fan for fan in fans)]
    _place(rows, cast, [edge for edge in plain if not aside or edge.target not in cast[aside.key]])
    diagram = Diagram(network.name or "network", [n for ns in cast.values() for n in ns], edges)
    if unroll is None:
        headings = [f"t − {back}" for back in range(slices - 1, 0, -1)] + ["t"]
    else:
        headings = [f"t = {frame + 1}" for frame in range(slices)]
    _add_frames(diagram, rows, cast, headings, overhang=8 + LANE * bool(fans))
    if aside:
        _put_aside(diagram, aside, cast, past_rail=bool(fans))
    texts = [text.box for text in diagram.texts()]
    if fans:
        route(plain, diagram.nodes, texts)
        lay_rails(fans, diagram.slices, diagram.nodes, plain)
    route(edges, diagram.nodes, texts)
    return diagram


def _items(network: Network, observed: Collection[str] | None) -> list[Item]:
    variables = network.variables
    names = [variable.name for variable in (*network.inputs, *variables)]
    if not names:
        raise ModelError("the network has no variables to draw")
    parents = [parent.name for variable in variables for parent in variable.parents]
    if observed is None:
        outputs = {v.name for v in variables if not v.static and v.parents} - set(parents)
        observed = outputs | {v.name for v in variables if isinstance(v, Continuous)}
    for name in [*observed, *parents]:
        if name not in names:
            raise ModelError(f"the network has no variable {name!r}; {suggestion(name, names)}")
    inputs = [
        Item(
            key=e.name,
            name=e.name,
            discrete=False,
            static=e.static,
            observed=True,
            sizes=(e.dimension,),
            parents=(),
            kind="input",
        )
        for e in network.inputs
    ]
    return inputs + [
        Item(
            key=variable.name,
            name=variable.name,
            discrete=isinstance(variable, Discrete),
            static=variable.static,
            observed=variable.name in observed,
            sizes=(variable.size if isinstance(variable, Discrete) else variable.dimension,),
            parents=_parents(variable),
            kind="" if isinstance(variable, Discrete) else variable.family.caption,
        )
        for variable in variables
    ]


def _parents(variable: Discrete | Continuous) -> tuple[tuple[str, int], ...]:
    links = [(parent.name, int(parent.lagged)) for parent in variable.parents]
    if (variable.name, 1) in links and isinstance(variable, Continuous):
        links += [(variable.name, lag) for lag in range(2, variable.order + 1)]
    return (*links, *((name, 0) for name in variable.inputs))


def _node(item: Item) -> Node:
    size = "–".join(map(str, dict.fromkeys((item.sizes[0], item.sizes[-1]))))
    detail = f"{size} state{'s' * (size != '1')}" if item.discrete else f"dim {size}"
    return Node(
        item.name,
        (item.kind, detail) if item.kind else (detail,),
        round=not item.discrete,
        shaded=item.observed,
    )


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


def _add_frames(
    diagram: Diagram, rows: list[list[Item]], cast: Cast, headings: list[str], overhang: float
) -> None:
    """Add the slices' bands, and the plates, which reach `overhang` past them."""
    items = [item for row in rows for item in row]
    timed = [cast[item.key] for item in items if not item.static]
    bands = [Box.around(list(map(Box.of, nodes)), PAD) for nodes in zip(*timed, strict=True)]
    for row in rows:
        _step_out([cast[item.key][0] for item in row if item.static], bands)
    for repeat, members in groupby(items, lambda item: item.plate):
        if repeat:
            nodes = tuple(node for item in members for node in cast[item.key])
            box = Box.around(list(map(Box.of, nodes)), PAD - 3)
            text = printable(repeat.caption) + ", as above" * repeat.restates
            half = Label(text, 0, 0).box.right + 8
            middle = (box.left + box.right) / 2
            left = min(box.left, middle - half, *(band.left - overhang for band in bands))
            right = max(box.right, middle + half, *(band.right + overhang for band in bands))
            box = Box(left, box.top, right, box.bottom + CAPTION)
            diagram.plates.append(
                Plate(box, Label(text, right - 8, box.bottom - 10, "right"), nodes)
            )
    for frame, (band, heading) in enumerate(zip(bands, headings, strict=False)):
        for copies in timed:
            copies[frame].note = heading
        top = min([band.top] + [p.box.top - 6 for p in diagram.plates if p.box.top > band.top - 6])
        bottom = max([band.bottom - 6] + [plate.box.bottom + 2 for plate in diagram.plates]) + 20
        diagram.slices.append(Box(band.left, top, band.right, bottom))
        diagram.labels.append(Label(heading, (band.left + band.right) / 2, bottom - 10))


def _step_out(static: list[Node], bands: list[Box]) -> None:
    """Move a row of static nodes to the left of the slices, if it is level with them."""
    if static and bands and static[0].y > bands[0].top:
        shift = bands[0].left - 2 * PAD - max(Box.of(node).right for node in static)
        for node in static:
            node.x += shift


def _plate_in_the_way(items: list[Item]) -> Item | None:
    """A plate of static leaves under one parent, where it would block that one's other edges."""
    parents = {parent for item in items for parent, _ in item.parents}
    for item in items:
        alone = item.plate and sum(other.plate == item.plate for other in items) == 1
        leaf = item.static and len(item.parents) == 1 and item.key not in parents
        if alone and leaf and not all(other.static for other in items):
            return item
    return None


def _put_aside(diagram: Diagram, item: Item, cast: Cast, past_rail: bool) -> None:
    assert item.plate
    (node,), (parent,) = cast[item.key], cast[item.parents[0][0]]
    text = printable(item.plate.caption)
    half = max(Label(text, 0, 0).box.right + 8, node.width / 2 + PAD)
    taken = [Box.of(other) for other in diagram.nodes if other is not node] + diagram.slices
    taken += [plate.box for plate in diagram.plates]
    top, bottom = parent.y - node.height / 2 - PAD + 3, parent.y + node.height / 2 + CAPTION + 6
    level = [box for box in taken if past_rail or (box.bottom > top and box.top < bottom)]
    left = max(box.right for box in level) + 3 * PAD
    node.x, node.y = left + half, parent.y
    caption = Label(text, left + 2 * half - 8, bottom - 10, "right")
    diagram.plates.append(Plate(Box(left, top, left + 2 * half, bottom), caption, (node,)))


def add_legend(diagram: Diagram) -> None:
    """A line under the picture that explains the shapes which occur in it."""
    extent = diagram.extent()
    kinds = [("discrete", False, False), ("continuous", True, False)]
    kinds = [kind for kind in kinds if any(node.round == kind[1] for node in diagram.nodes)]
    if any(node.shaded for node in diagram.nodes):
        kinds.append(("observed", any(n.round and n.shaded for n in diagram.nodes), True))
    if len(kinds) == 1:
        return
    widths = [Label(text, 0, 0, "left").box.right + 26 for text, _, _ in kinds]
    x, y = (extent.left + extent.right - sum(widths) + 12) / 2, extent.bottom + 16
    for (text, round_, shaded), width in zip(kinds, widths, strict=True):
        key = Node("", round=round_, shaded=shaded, x=x + 5, y=y)
        key.width, key.height, key.radius = 10, 10, 5 if round_ else 1.5
        diagram.keys.append(key)
        diagram.labels.append(Label(text, x + 14, y, "left"))
        x += width
