"""Pictures of networks and of their chains' states, with no system program needed."""

import os
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from facepgm.files import replacing
from facepgm.graph.network import Network
from facepgm.report.drawing.diagram import Diagram
from facepgm.report.drawing.networks import add_legend, network_diagram
from facepgm.report.drawing.render import as_dot, as_figure
from facepgm.report.drawing.states import coupling_diagram, state_diagram
from facepgm.report.style import figure_bytes, save_figure

if TYPE_CHECKING:  # the engine brings Numba, which a picture does not need
    from facepgm.inference.model import Model


class Drawing:
    """A finished picture. A notebook shows it; `save` writes it.

    diagram: its laid-out nodes and edges, as `draw` and `draw_states` make them.
    """

    def __init__(self, diagram: Diagram) -> None:
        self.diagram = diagram

    @cached_property
    def figure(self) -> Figure:
        return as_figure(self.diagram)

    @cached_property
    def svg(self) -> str:
        return figure_bytes(self.figure, "svg").decode()

    @property
    def dot(self) -> str:
        return as_dot(self.diagram)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write SVG, PNG, PDF or DOT, as the file's ending says."""
        if Path(path).suffix.lower() == ".dot":
            with replacing(path) as draft:
                draft.write_bytes(self.dot.encode())
        else:
            save_figure(self.figure, path)

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"<Drawing of {self.diagram.title}>"


def draw(
    source: "Network | Model",
    path: str | os.PathLike[str] | None = None,
    *,
    unroll: int | None = None,
    observed: Collection[str] | None = None,
    plates: bool = True,
    legend: bool = True,
) -> Drawing:
    """Draw two slices of a network.

    source: a network, or a model of one.
    path: also write it there, as .svg, .png, .pdf or .dot.
    unroll: draw this many first frames instead.
    observed: the variables to shade; by default, the continuous ones and the per-frame outputs.
    plates: draw four or more copies of a part once.
    legend: explain the shapes below the picture.
    """
    network = source if isinstance(source, Network) else source.network
    names = [observed] if isinstance(observed, str) else observed
    diagram = network_diagram(network, unroll, names, plates)
    if legend:
        add_legend(diagram)
    return _finished(diagram, path)


def draw_states(
    model: "Model",
    name: str,
    path: str | os.PathLike[str] | None = None,
    *,
    given: Mapping[str, str | int] | None = None,
    threshold: float = 0.005,
) -> Drawing:
    """Draw the states and transitions of the chain `name` in `model`.

    path: also write it there, as .svg, .png, .pdf or .dot.
    given: {parent: state}. There is a panel for each setting of the parents that it leaves open.
    threshold: transitions below it are left out.
    """
    return _finished(state_diagram(model, name, given or {}, threshold), path)


def draw_couplings(
    chains: Sequence[str],
    strengths: Mapping[tuple[str, str], float],
    path: str | os.PathLike[str] | None = None,
) -> Drawing:
    """Draw which chains follow which, as `learn_structure` finds it.

    chains: their names.
    strengths: {(from, to): nats a frame}.
    path: also write it there, as .svg, .png, .pdf or .dot.
    """
    return _finished(coupling_diagram(chains, strengths), path)


def _finished(diagram: Diagram, path: str | os.PathLike[str] | None) -> Drawing:
    drawing = Drawing(diagram)
    if path is not None:
        drawing.save(path)
    return drawing
