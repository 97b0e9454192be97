"""What a picture is made of. Lengths are in points, and y grows downwards."""

import textwrap
import unicodedata
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

import numpy as np
from matplotlib import font_manager

from facepgm.arrays import Floats
from facepgm.report.style import INK, printable

NAME_SIZE = 12.0
DETAIL_SIZE = 7.5
LABEL_SIZE = 9.0
LINE = 1.25


def text_width(text: str, size: float) -> float:
    """The width in DejaVu Sans, which is wider than the fonts that a viewer may fall back on."""
    return size * sum(map(_advance, text))


@cache
def _advance(character: str) -> float:
    font = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    if unicodedata.east_asian_width(character) in "WF" or not font.get_char_index(ord(character)):
        return 1.2
    font.set_size(100, 72)
    return float(font.load_char(ord(character)).linearHoriAdvance / 65536 / 100)


def wrapped(text: str, width: int = 16) -> tuple[str, ...]:
    """Lines of about `width` characters, broken at spaces or after underscores where possible."""
    joint = "\x01"
    words = printable(text).replace(" ", f"{joint} ").replace("_", "_ ")
    lines = textwrap.wrap(words, width + 2)
    return tuple(line.replace(" ", "").replace(joint, " ").strip() for line in lines) or ("",)


@dataclass(eq=False)
class Node:
    """A box, or a circle that stretches to hold its name; (x, y) is its centre."""

    name: str
    details: tuple[str, ...] = ()
    round: bool = False
    shaded: bool = False
    bold: bool = False
    x: float = 0.0
    y: float = 0.0
    note: str = ""
    """What its place in the picture says (its slice or panel), for formats that lose the place."""

    def __post_init__(self) -> None:
        self.lines = wrapped(self.name)
        self.text_height = LINE * (len(self.lines) * NAME_SIZE + len(self.details) * DETAIL_SIZE)
        widest = max(
            [text_width(line, NAME_SIZE) for line in self.lines]
            + [text_width(detail, DETAIL_SIZE) for detail in self.details]
        )
        self.height = max(44.0, self.text_height + 20) if self.round else self.text_height + 14
        self.width = max(self.height, widest + (0.4 * self.height if self.round else 14))
        self.radius = self.height / 2 if self.round else 4.0

    @property
    def centre(self) -> Floats:
        return np.array([self.x, self.y])


@dataclass(eq=False)
class Edge:
    """An arrow; `path` is (points, 2), from outline to outline."""

    source: Node
    target: Node
    colour: str = INK
    width: float = 1.0
    label: str = ""
    path: Floats = field(default_factory=lambda: np.empty((0, 2)))
    label_at: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True)
class Label:
    """One line of free text, centred vertically on y."""

    text: str
    x: float
    y: float
    align: Literal["left", "center", "right"] = "center"

    @property
    def box(self) -> "Box":
        width = text_width(self.text, LABEL_SIZE)
        left = self.x - width * {"left": 0, "center": 0.5, "right": 1}[self.align]
        return Box(left, self.y - 0.6 * LABEL_SIZE, left + width, self.y + 0.6 * LABEL_SIZE)


@dataclass(frozen=True)
class Box:
    left: float
    top: float
    right: float
    bottom: float

    @staticmethod
    def of(node: Node) -> "Box":
        across, down = node.width / 2, node.height / 2
        return Box(node.x - across, node.y - down, node.x + across, node.y + down)

    @staticmethod
    def around(boxes: "list[Box]", margin: float = 0.0) -> "Box":
        return Box(
            min(box.left for box in boxes) - margin,
            min(box.top for box in boxes) - margin,
            max(box.right for box in boxes) + margin,
            max(box.bottom for box in boxes) + margin,
        )


@dataclass(frozen=True)
class Plate:
    """A frame around nodes that stand for several copies."""

    box: Box
    caption: Label
    nodes: tuple[Node, ...]


@dataclass
class Diagram:
    title: str
    nodes: list[Node]
    edges: list[Edge]
    labels: list[Label] = field(default_factory=list)
    slices: list[Box] = field(default_factory=list)
    plates: list[Plate] = field(default_factory=list)
    keys: list[Node] = field(default_factory=list)
    """The legend's samples: small nodes without text."""

    def extent(self, margin: float = 0.0) -> Box:
        boxes = [Box.of(node) for node in self.nodes + self.keys] + self.slices
        boxes += [plate.box for plate in self.plates] + [text.box for text in self.texts()]
        boxes += [Box(*edge.path.min(0), *edge.path.max(0)) for edge in self.edges]
        return Box.around(boxes, margin)

    def texts(self) -> list[Label]:
        """All text outside the nodes."""
        on_edges = [Label(edge.label, *edge.label_at) for edge in self.edges if edge.label]
        return self.labels + [plate.caption for plate in self.plates] + on_edges
