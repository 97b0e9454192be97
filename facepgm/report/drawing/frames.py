"""What surrounds a network's nodes: the slices' bands, the plates and the legend."""

from itertools import groupby

from facepgm.report.drawing.diagram import Box, Diagram, Label, Node, Plate
from facepgm.report.drawing.plates import Item
from facepgm.report.style import printable

PAD = 12.0
CAPTION = 16.0

Cast = dict[str, list[Node]]
"""The nodes of each variable: one per slice, or just one."""


def add_frames(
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


def plate_in_the_way(items: list[Item]) -> Item | None:
    """A plate of static leaves under one parent, where it would block that one's other edges."""
    parents = {parent for item in items for parent, _ in item.parents}
    for item in items:
        alone = item.plate and sum(other.plate == item.plate for other in items) == 1
        leaf = item.static and len(item.parents) == 1 and item.key not in parents
        if alone and leaf and not all(other.static for other in items):
            return item
    return None


def put_aside(diagram: Diagram, item: Item, cast: Cast, past_rail: bool) -> None:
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
