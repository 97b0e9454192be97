import re
import shutil
import subprocess
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

import facepgm as fp
from facepgm.interop.networkx import to_networkx
from facepgm.report.drawing.diagram import Box
from tests.report import networks


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).findall(".//{*}text")]


def inside(points, node):
    """Which points lie in the node's rounded rectangle."""
    beyond = np.abs(points - node.centre) - (np.array([node.width, node.height]) / 2 - node.radius)
    return np.hypot(*np.maximum(beyond, 0).T) < node.radius - 0.2


def assert_clear(diagram):
    boxes = map(Box.of, diagram.nodes)
    for a, b in combinations(boxes, 2):
        assert a.right < b.left or b.right < a.left or a.bottom < b.top or b.bottom < a.top
    for edge in diagram.edges:
        assert not any(inside(edge.path[1:], node).any() for node in diagram.nodes)
        for point, node in ((edge.path[0], edge.source), (edge.path[-1], edge.target)):
            assert (np.abs(point - node.centre) < np.array([node.width, node.height]) / 2 + 2).all()


UNROLLED = [networks.state_dbn_regions, networks.streams, networks.combinations]


@pytest.mark.parametrize(
    ("make", "unroll"), [(make, None) for make in networks.GALLERY] + [(m, 3) for m in UNROLLED]
)
def test_no_edge_runs_through_a_node(make, unroll):
    assert_clear(make().draw(unroll=unroll).diagram)


@pytest.mark.parametrize("seed", [1, 2, 4, 6])
def test_the_picture_has_exactly_the_edges_of_the_graph(seed):
    net, frames = networks.tangled(seed), 1 + seed % 4
    diagram = net.draw(unroll=frames, plates=False).diagram

    def place(node):
        return node.name, int(node.note.split()[-1]) - 1 if node.note else None

    drawn = [(place(edge.source), place(edge.target)) for edge in diagram.edges]
    assert sorted(drawn, key=str) == sorted(to_networkx(net, frames).edges, key=str)
    assert_clear(diagram)


def test_kinds_of_node_are_told_apart():
    def looks(**options):
        return {
            n.name: (n.round, n.shaded) for n in networks.gmm_hmm().draw(**options).diagram.nodes
        }

    assert looks() == {"S": (False, False), "M": (False, False), "V": (True, True)}
    assert looks(observed=["S"])["S"] == (False, True)
    assert looks(observed=["S"])["V"] == (True, False)


@pytest.mark.parametrize(
    ("regions", "name", "caption"),
    [
        (["1", "2", "3", "4", "5"], "Vᵢ", "i = 1 … 5"),
        (["a_brow", "b_brow", "c_brow", "d_brow"], "Vᵢ", "4 copies: i = a_brow … d_brow"),
        (["AU1", "AU2", "AU4", "AU9"], "Vᵢ", "i = AU1, AU2, AU4, AU9"),
    ],
)
def test_copies_become_a_plate(regions, name, caption):
    diagram = networks.state_dbn(regions).draw().diagram
    assert {node.name for node in diagram.nodes} == {"AU", "S", "Mᵢ", name}
    assert [plate.caption.text for plate in diagram.plates] == [caption]


def test_two_chains_with_their_own_labels_become_a_plate():
    net = fp.Network()
    emotion = net.discrete("emotion", 7, static=True)
    for au in ("AU4", "AU12"):
        net.discrete(au, 2, given=[emotion], static=True)
        net.discrete(f"S {au}", 3, given=[au, fp.previous(f"S {au}")])
    assert [plate.caption.text for plate in net.draw().diagram.plates] == ["i = 4, 12"]


def test_a_part_that_differs_stays_outside_the_plate():
    net = networks.state_dbn("abcde")
    net.gaussian("V f", 2, given=["S", net.discrete("M f", 4, given=["S"])])
    diagram = net.draw().diagram
    assert {node.name for node in diagram.nodes} == {"AU", "S", "Mᵢ", "Vᵢ", "M f", "V f"}
    assert diagram.plates[0].caption.text.startswith("5 copies")


@pytest.mark.parametrize(
    ("suffix", "start"),
    [("svg", b"<?xml"), ("PNG", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")],
)
def test_files_need_no_program_and_never_vary(tmp_path, monkeypatch, suffix, start):
    monkeypatch.setenv("PATH", "")
    paths = [tmp_path / "new" / f"{name}.{suffix}" for name in "ab"]
    for path in paths:
        networks.coupled().draw(path)
    assert paths[0].read_bytes().startswith(start)
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_names_stay_text_in_a_notebook_and_in_svg():
    assert set(networks.ODD_NAMES[:3]) <= set(texts(networks.odd_names()._repr_svg_()))


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_names_stay_text_in_graphviz():
    source = networks.odd_names().draw().dot.encode()
    svg = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, check=True).stdout
    assert set(networks.ODD_NAMES) <= set(texts(svg))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": "net.jpg"}, "must end in"),
        ({"observed": ["v"]}, "did you mean 'V'"),
        ({"unroll": 0}, "unroll must be"),
        ({"unroll": 10**9}, "too many to draw"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(fp.ModelError, match=re.escape(message)):
        networks.gmm_hmm().draw(**options)


def two_chains():
    net = fp.Network()
    au = net.discrete("AU", networks.BINARY, static=True)
    net.discrete("S", ["rest", "apex"], given=[fp.previous("S"), au])
    moves = [[[0.9, 0.1], [0.6, 0.4]], [[0.001, 0.999], [0.25, 0.75]]]
    return fp.Model(net, {"AU": fp.Table([0.5, 0.5]), "S": fp.Table(moves, [[1, 0], [0.3, 0.7]])})


def test_a_state_diagram_shows_the_given_class():
    diagram = two_chains().draw_states("S", given={"AU": "present"}).diagram
    assert {(e.source.name, e.target.name): e.label for e in diagram.edges} == {
        ("rest", "rest"): "0.60", ("rest", "apex"): "0.40",
        ("apex", "rest"): "0.25", ("apex", "apex"): "0.75",
    }  # fmt: skip
    assert [node.details for node in diagram.nodes] == [("start 0.30",), ("start 0.70",)]
    assert_clear(diagram)


def test_a_state_diagram_says_what_it_leaves_out_and_never_rounds_to_certainty():
    shown = texts(two_chains().draw_states("S").svg)
    assert {"AU = absent", "AU = present", "0.999"} <= set(shown)
    assert "Transitions below 0.005 are not drawn." in shown


def test_only_a_chain_has_a_state_diagram():
    with pytest.raises(fp.ModelError, match="no discrete chain"):
        two_chains().draw_states("AU")
    with pytest.raises(fp.ModelError, match="has no state 'yes'"):
        two_chains().draw_states("S", given={"AU": "yes"})
