"""Diagrams with a number on each arrow: a chain's moves, and the couplings between chains."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from facepgm.arrays import Floats
from facepgm.distributions.table import Table
from facepgm.errors import ModelError, suggestion
from facepgm.graph.variables import Discrete
from facepgm.report.drawing.diagram import Box, Diagram, Edge, Label, Node, wrapped
from facepgm.report.drawing.routes import Obstacles, curve, route, trimmed
from facepgm.report.style import BLUE, printable

if TYPE_CHECKING:
    from facepgm.inference.model import Model

MOST_PANELS = 16
MOST_EDGES = 150


def state_diagram(
    model: "Model", name: str, given: Mapping[str, str | int], threshold: float
) -> Diagram:
    """One panel for each setting of the chain's other parents that `given` leaves open."""
    variable, table = model.network[name], model[name]
    own = [parent.name == name for parent in variable.parents]
    if not (isinstance(variable, Discrete) and isinstance(table, Table) and any(own)):
        raise ModelError(f"{name!r} has no state diagram: it is no discrete chain")
    others = [parent for parent in variable.parents if parent.name != name]
    for key in given.keys() - {parent.name for parent in others}:
        hint = suggestion(key, [parent.name for parent in others]) if others else "it has none"
        raise ModelError(f"{key!r} is not one of the other parents of {name!r}; {hint}")
    choices = [_settings(model, parent.name, given) for parent in others]
    if (count := np.prod([len(choice) for choice in choices], dtype=float)) > MOST_PANELS:
        raise ModelError(
            f"{name!r} has {count:.0f} state diagrams, one for each setting of its parents; "
            f"choose some, as in given={{{others[0].name!r}: 0}}"
        )
    diagram = Diagram(f"states of {name}", [], [])
    hidden = False
    for setting in product(*choices):
        at = tuple(index for index, _ in setting)
        transitions = np.moveaxis(table.probabilities, own.index(True), -2)[at]
        now = tuple(index for index, p in zip(at, others, strict=True) if not p.lagged)
        assert table.start is not None
        ends = None if table.end is None else np.moveaxis(table.end, own.index(True), -1)[at]
        panel = _panel(
            list(map(str, variable.states)), transitions, table.start[now], ends, threshold
        )
        heading = ", ".join(
            f"{parent.name}{'(t − 1)' * parent.lagged} = {label}"
            for parent, (_, label) in zip(others, setting, strict=True)
        )
        _stack(diagram, panel, heading)
        hidden |= bool(((transitions > 0) & (transitions < threshold)).any())
    if variable.inputs:
        extent, held = diagram.extent(), " and ".join(variable.inputs)
        diagram.labels.append(
            Label(printable(f"With {held} at 0."), extent.left, extent.bottom + 18, "left")
        )
    if hidden:
        extent = diagram.extent()
        note = f"Transitions below {threshold:g} are not drawn."
        diagram.labels.append(Label(note, extent.left, extent.bottom + 18, "left"))
    return diagram


def coupling_diagram(chains: Sequence[str], strengths: Mapping[tuple[str, str], float]) -> Diagram:
    """A node for each chain, and an arrow to each that follows its past."""
    nodes = {name: Node(name) for name in chains}
    strongest = max([1e-12, *strengths.values()])
    edges = [
        Edge(nodes[source], nodes[target], BLUE, 0.7 + 1.8 * each / strongest, f"{each:.2g}")
        for (source, target), each in strengths.items()
    ]
    diagram = _laid_out(list(nodes.values()), edges, in_a_row=len(nodes) < 2 or not edges)
    diagram.title, extent = "couplings", diagram.extent()
    note = "Nats a frame that each lagged edge adds" if edges else "No chain follows another"
    diagram.labels.append(Label(note, (extent.left + extent.right) / 2, extent.bottom + 20))
    return diagram


def _settings(model: "Model", name: str, given: Mapping[str, str | int]) -> list[tuple[int, str]]:
    variable = model.network[name]
    assert isinstance(variable, Discrete)
    settings = list(enumerate(map(str, variable.states)))
    return [settings[variable.index(given[name])]] if name in given else settings


def _rounded(probability: float) -> str:
    """Two decimals, or more where those would round to a certain 0 or 1."""
    nearest = min(probability, 1 - probability)
    if nearest < 1e-6:
        return f"{probability:.0e}" if 0 < probability < 0.5 else f"{probability:.2f}"
    return f"{probability:.{max(2, int(np.ceil(-np.log10(nearest))))}f}"


def _panel(
    names: list[str], transitions: Floats, start: Floats, end: Floats | None, threshold: float
) -> Diagram:
    shown = (transitions >= threshold) & (transitions > 0)
    if shown.sum() > MOST_EDGES:
        raise ModelError(
            f"{shown.sum()} transitions are too many to draw (the limit is {MOST_EDGES}); "
            "raise the threshold"
        )
    marks = {"start": start} if end is None else {"start": start, "end": end}
    nodes = []
    for state, name in enumerate(names):
        likely = [word for word, p in marks.items() if p[state] >= threshold and p[state] > 0]
        details = tuple(f"{word} {_rounded(marks[word][state])}" for word in likely)
        nodes.append(Node(name, details, round=True, bold="start" in likely))
    size = max(node.height for node in nodes) + 6
    for node in nodes:
        node.width, node.height, node.radius = max(node.width, size), size, size / 2
    edges = [
        Edge(nodes[i], nodes[j], BLUE, 0.7 + 1.5 * transitions[i, j], _rounded(transitions[i, j]))
        for i, j in np.argwhere(shown)
    ]
    return _laid_out(nodes, edges, in_a_row=len(nodes) <= 2 or not np.tril(shown, -1).any())


def _laid_out(nodes: list[Node], edges: list[Edge], in_a_row: bool) -> Diagram:
    crowding = 0 if in_a_row else max(0, len(edges) - 12)
    spacing = max(node.width for node in nodes) + 58 + 3 * min(crowding, 40)
    while True:
        (_row if in_a_row else _ring)(nodes, edges, spacing)
        if _place_labels(nodes, edges):
            return Diagram("", nodes, edges)
        spacing *= 1.2


def _row(nodes: list[Node], edges: list[Edge], spacing: float) -> None:
    """Left to right: loops above, and skips in ever deeper arcs below."""
    for index, node in enumerate(nodes):
        node.x = index * spacing
    steps = {edge: abs(nodes.index(edge.target) - nodes.index(edge.source)) for edge in edges}
    route([edge for edge in edges if steps[edge] == 1], nodes)
    for edge, step in steps.items():
        if step == 0:
            _loop(edge, np.array([0.0, -1.0]))
        elif step > 1:
            start, end = edge.source.centre, edge.target.centre
            drop = np.array([0, edge.source.height * 0.8 + spacing * 0.25 * (step - 1)])
            inward = np.array([spacing * 0.9 / step, 0])
            edge.path = trimmed(curve(start, start + drop + inward, end + drop - inward, end), edge)


def _ring(nodes: list[Node], edges: list[Edge], spacing: float) -> None:
    """Clockwise from the upper left, with the loops outside."""
    count = len(nodes)
    radius = spacing * 1.15 / (2 * np.sin(np.pi / count))
    for index, node in enumerate(nodes):
        angle = np.pi * (2 * index - 1) / count
        node.x, node.y = radius * np.sin(angle), -radius * np.cos(angle)
    for edge in edges:
        if edge.source is edge.target:
            _loop(edge, edge.source.centre / radius)
    route([edge for edge in edges if edge.source is not edge.target], nodes)


def _loop(edge: Edge, outward: Floats) -> None:
    node = edge.source
    # On a stretched node, the loop hangs from the rounded end that faces outward.
    hub = node.centre + np.array([round(outward[0]) * (node.width - node.height) / 2, 0])
    reach = outward * (node.radius + 26) * 4 / 3
    aside = np.array([-reach[1], reach[0]]) * 0.62
    edge.path = trimmed(curve(hub, hub + reach - aside, hub + reach + aside, hub), edge)


def _place_labels(nodes: list[Node], edges: list[Edge]) -> bool:
    """Put each label on its own edge, off the others where it can; False if there is no room."""
    placed: list[Box] = []
    for edge in edges:
        others = np.vstack([e.path for e in edges if e is not edge] or [np.full((1, 2), 1e9)])
        spots: list[tuple[int, int, Floats, Box]] = []
        for share in sorted(np.linspace(0.2, 0.8, 25), key=lambda share: abs(share - 0.48)):
            spot = edge.path[round(share * (len(edge.path) - 1))]
            if edge.source is edge.target:
                apex = edge.path[len(edge.path) // 2]
                outward = (apex - edge.source.centre) / np.hypot(*(apex - edge.source.centre))
                spot = apex + outward * (Label(edge.label, 0, 0).box.right + 4, 9)
            box = Box.around([Label(edge.label, *spot).box], 1.5)
            outline = np.array(
                list(product(np.linspace(box.left, box.right, 7), (box.top, spot[1], box.bottom)))
            )
            if Obstacles(nodes, placed).distance(outline).min() > 1:
                touched = int((Obstacles([], [box]).distance(others) < 0).sum())
                spots.append((touched, len(spots), spot, box))
                if not touched:
                    break
        if not spots:
            return False
        _, _, spot, box = min(spots)
        edge.label_at = (spot[0], spot[1])
        placed.append(box)
    return True


def _stack(diagram: Diagram, panel: Diagram, heading: str) -> None:
    """Add a panel below those that are there."""
    top = diagram.extent().bottom + 26 if diagram.nodes else 0.0
    for line in wrapped(heading, 70) if heading else ():
        diagram.labels.append(Label(line, 0, top, "left"))
        top += 13
    extent = panel.extent()
    right, down = -extent.left, top - extent.top
    for node in panel.nodes:
        node.x, node.y, node.note = node.x + right, node.y + down, heading
    for edge in panel.edges:
        edge.path = edge.path + np.array([right, down])
        edge.label_at = (edge.label_at[0] + right, edge.label_at[1] + down)
    diagram.nodes += panel.nodes
    diagram.edges += panel.edges
